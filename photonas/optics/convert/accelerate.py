"""Swap the MerLin layers of a model for twins on our simulator."""

import merlin
from torch import nn

from photonas.errors import InputError
from photonas.optics.convert.from_merlin import is_simple
from photonas.optics.convert.twin import AcceleratedLayer, AcceleratedSimple


def accelerate(model: nn.Module) -> nn.Module:
    """Replace every `merlin.QuantumLayer` in a model by a faster twin, in place.

    The `Parameter` objects and the `state_dict` keys stay the same, so optimisers and checkpoints
    keep working.

    Returns:
        The model, or if that is itself a `QuantumLayer`, its twin.

    Raises:
        InputError: A layer cannot be reproduced. The model is left as it was.
    """
    if not isinstance(model, nn.Module):
        raise InputError(f"accelerate takes a torch module, not a {type(model).__name__}.")
    twins: dict[int, AcceleratedLayer] = {}
    for name, module in model.named_modules():
        if isinstance(module, merlin.QuantumLayer):
            try:
                twins[id(module)] = AcceleratedLayer(module)
            except InputError as error:
                which = f"the layer {name!r}" if name else "the layer"
                raise InputError(f"Cannot accelerate {which}. {error}") from None
    for module in list(model.modules()):
        for name, child in module._modules.items():
            if id(child) in twins:
                module._modules[name] = twins[id(child)]
        if is_simple(module) and isinstance(module.quantum_layer, AcceleratedLayer):
            AcceleratedSimple.convert(module)
    return twins.get(id(model), model)
