"""An MLP or a phase encoder as one piece."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from photonas.engines.fused import dense_kernels as kernels
from photonas.engines.fused import norm
from photonas.engines.fused.flat import padded
from photonas.engines.fused.piece import Piece, addresses, norm_addresses, records
from photonas.errors import PhotonasError
from photonas.networks.encoder import PhaseEncoder
from photonas.networks.network import MLP, Scales, Sine, Waves

ACTIVATIONS: dict[type, int] = {
    nn.ReLU: kernels.RELU,
    nn.SiLU: kernels.SILU,
    nn.GELU: kernels.GELU,
    nn.Tanh: kernels.TANH,
    Sine: kernels.SINE,
}
SIZED = nn.Linear, Scales, Waves, nn.BatchNorm1d
"""A chain must start with one of these, which say how many numbers they take."""
ACTIVATION = object
ORDER = nn.Linear, nn.BatchNorm1d, ACTIVATION, nn.Dropout
"""The steps of one of the kernels' layers."""
SQUASHES = {
    "sigmoid": kernels.PHASE_SIGMOID,
    "tanh": kernels.PHASE_TANH,
    "clamp": kernels.PHASE_CLAMP,
}


class Dense(Piece):
    @staticmethod
    def accepts(module: nn.Module) -> bool:
        if type(module) is MLP:
            return len(module) > 0 and type(module[0]) in SIZED and all(map(_is_exact, module))
        return type(module) is PhaseEncoder

    def plan(self, modules: Sequence[Any], salt: int) -> None:
        chains, rows = [_layers(module) for module in modules], self.context.capacity
        self.width = max(chain[-1]["outputs"] for chain in chains)
        self._inputs = max(chain[0]["inputs"] for chain in chains)
        widest = padded(
            max(max(one["inputs"], one["outputs"]) for chain in chains for one in chain)
        )
        common = self.reserve(scratch=2 * widest * padded(rows), zeros=widest + rows)
        common["ramp"] = self.hold(np.arange(widest + rows, dtype=np.int32))
        common["to_grad"] = self.context.to_grad
        for member, chain in enumerate(chains):
            chain[0]["first"] = chain[-1]["last"] = True
            size = rows * padded(chain[0]["inputs"])
            source = self.reserve(x=size, x_grad=size)
            for number, layer in enumerate(chain):
                stride = padded(layer["outputs"])
                size = rows * stride
                layer |= self.reserve(
                    y=size, y_grad=size, slope=size, normed=size, inverse_std=stride
                )
                layer |= common | source
                layer |= {"member": member, "stride": stride, "x_stride": padded(layer["inputs"])}
                layer["key"] = self.context.seeds[member] ^ (salt << 8 | number)
                source = {"x": layer["y"], "x_grad": layer["y_grad"]}
        self._layers = records(kernels.LAYER, [layer for chain in chains for layer in chain])

    def forward(self, x: Tensor, out: Tensor) -> None:
        c = self.context
        rows, width = x.shape
        if width != self._inputs:
            raise PhotonasError(f"A layer of {self._inputs} inputs was given {width}.")
        kernels.forward(
            self._layers,
            x.data_ptr(),
            width,
            rows == c.rows,
            out.data_ptr(),
            self.width,
            c.rows,
            c.training,
            c.step,
        )

    def backward(self, x: Tensor, out_grad: Tensor, x_grad: Tensor | None) -> None:
        target = 0 if x_grad is None else x_grad.data_ptr()
        kernels.backward(
            self._layers, out_grad.data_ptr(), self.width, target, self._inputs, self.context.rows
        )


def _layers(stage: MLP | PhaseEncoder) -> list[dict[str, Any]]:
    """Group the modules into the kernels' layers: weights, BatchNorm, activation, dropout."""
    if isinstance(stage, PhaseEncoder):
        size = len(stage.scale)
        shape = {"kind": kernels.DIAGONAL, "inputs": size, "outputs": size}
        weights = addresses(weight=stage.scale, bias=stage.bias)
        return [shape | weights | {"activation": SQUASHES[stage.squash]}]
    layers: list[dict[str, Any]] = []
    module: Any
    last = len(ORDER)
    for module in stage:
        place = ORDER.index(type(module) if type(module) in ORDER else ACTIVATION)
        if isinstance(module, Scales):
            place, sizes = 0, dict.fromkeys(("inputs", "outputs"), len(module.weight))
            layers.append({"kind": kernels.DIAGONAL} | sizes | addresses(weight=module.weight))
        elif isinstance(module, Waves):
            size, weights = len(module.weight), addresses(weight=module.weight, bias=module.bias)
            layers.append({"kind": kernels.REPEAT, "inputs": module.features, "outputs": size})
            layers.append({"kind": kernels.DIAGONAL, "inputs": size, "outputs": size} | weights)
            layers[-1]["activation"] = kernels.SINE
        elif isinstance(module, nn.Linear):
            sizes = {"inputs": module.in_features, "outputs": module.out_features}
            weights = addresses(weight=module.weight, bias=module.bias)
            layers.append({"kind": kernels.LINEAR} | sizes | weights)
        elif place <= last:  # the layer at hand has passed this step
            size = layers[-1]["outputs"] if layers else module.num_features
            layers.append({"kind": kernels.IDENTITY, "inputs": size, "outputs": size})
        if isinstance(module, nn.BatchNorm1d):
            layers[-1] |= norm_addresses(module)
        elif isinstance(module, nn.Dropout):
            layers[-1]["dropout"] = module.p
        elif type(module) in ACTIVATIONS:
            layers[-1]["activation"] = ACTIVATIONS[type(module)]
        last = place
    return layers


def _is_exact(module: Any) -> bool:
    """Whether the kernels compute this very module, with all its options."""
    if type(module) is nn.BatchNorm1d:
        options = module.eps, module.momentum, module.affine, module.track_running_stats
        return options == (norm.EPSILON, norm.MOMENTUM, True, True)
    if type(module) is nn.Linear:
        return module.bias is not None
    if type(module) in (Scales, Waves):
        return True
    if type(module) is nn.Dropout:
        return module.p < 1
    return type(module) in ACTIVATIONS and getattr(module, "approximate", "none") == "none"
