"""The user's own circuit, given as a function that returns a MerLin layer."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from photonas.errors import InputError


@dataclass(frozen=True)
class OwnCircuit:
    """`make` is None in a run that was opened without the function."""

    make: Callable[[], Any] | None = field(compare=False, repr=False)
    seed: int
    inputs: int
    modes: int
    photons: int
    outputs: int
    probe: list[float] | None = field(compare=False, repr=False)

    @classmethod
    def of(cls, make: Callable[[], Any], seed: int) -> OwnCircuit:
        import torch

        from photonas.networks.probes import module_probe, same

        layer = _seeded_layer(make, seed)
        with torch.no_grad():
            outputs = layer(torch.zeros(2, layer.input_size))
        if not isinstance(outputs, torch.Tensor) or outputs.is_complex() or not layer.input_size:
            raise InputError(
                "The layer that `circuit` returns must take phases, and give real numbers such as "
                "probabilities."
            )
        probe = module_probe(layer, layer.input_size)
        if not same(probe, module_probe(_seeded_layer(make, seed), layer.input_size)):
            raise InputError(
                "`circuit` returns another circuit at each call. Give its random generator a seed."
            )
        sizes = layer.input_size, layer.circuit.m, layer.n_photons, outputs.shape[1]
        return cls(make, seed, *sizes, probe)

    def build(self) -> Any:
        if self.make is None:
            raise InputError(
                "This run's circuit is your own, and a run stores no code. "
                "Open it from Python, with photonas.load(path, circuit=...)."
            )
        return _seeded_layer(self.make, self.seed)


def _seeded_layer(make: Callable[[], Any], seed: int) -> Any:
    """A function that draws a random unitary must draw the same one in every process."""
    import merlin
    import torch

    from photonas.draws import own_draws

    layer, states = None, (random.getstate(), np.random.get_state())
    if callable(make) and not isinstance(make, torch.nn.Module):
        try:
            random.seed(seed)
            np.random.seed(seed)
            with own_draws(seed):
                layer = make()
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
    if not isinstance(layer, merlin.QuantumLayer):
        raise InputError("`circuit` must be a function that returns a new merlin.QuantumLayer.")
    return layer
