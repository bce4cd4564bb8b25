"""A network's parts as plain data: its one description.

The torch modules, the cost, the report's diagram and the exported source are all made from these.
Only `build` imports torch.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Any, Protocol

from photonas.contracts import EncoderFactory
from photonas.errors import InputError
from photonas.networks.own_circuit import OwnCircuit
from photonas.optics.circuit import IDEAL, Circuit, Noise
from photonas.optics.mesh import MeshCircuit
from photonas.wording import counted

if TYPE_CHECKING:
    from torch import nn

ACTIVATIONS = {"relu": "ReLU", "silu": "SiLU", "gelu": "GELU", "tanh": "Tanh", "sine": "Sine"}
OUR_LAYERS = "Sine", "Scales", "Waves"


class Part(Protocol):
    @property
    def outputs(self) -> int:
        """How many numbers it hands on for a sample."""

    def cost(self) -> int:
        """Roughly how long one sample's forward pass takes, counted in real multiply-adds."""

    def lines(self) -> list[str]:
        """What the report says of it."""

    def build(self) -> nn.Module:
        """A new module, with random weights."""


@dataclass(frozen=True, init=False)
class Layer:
    """A class of `torch.nn` or of `network.py`, and its arguments."""

    kind: str
    arguments: tuple[Any, ...]

    def __init__(self, kind: str, *arguments: Any) -> None:
        vars(self).update(kind=kind, arguments=arguments)

    def build(self) -> nn.Module:
        from torch import nn

        from photonas.networks import network

        return getattr(network if self.kind in OUR_LAYERS else nn, self.kind)(*self.arguments)

    def parameters(self) -> int:
        if self.kind.startswith("BatchNorm"):
            return 2 * self.arguments[0]
        if self.kind == "Scales":
            return self.arguments[0]
        if self.kind == "Waves":
            return 2 * self.arguments[0] * self.arguments[1]
        if self.kind in ("Linear", "Conv2d"):
            inputs, outputs, side = (*self.arguments, 1)[:3]
            return (inputs * side**2 + 1) * outputs
        return 0

    def source(self) -> str:
        home = "" if self.kind in OUR_LAYERS else "nn."
        return f"{home}{self.kind}({', '.join(map(repr, self.arguments))})"


@dataclass(frozen=True)
class Dense:
    layers: Sequence[Layer]

    @property
    def outputs(self) -> int:
        sized = [
            layer for layer in self.layers if layer.kind in ("Linear", "BatchNorm1d", "Scales")
        ]
        return sized[-1].arguments[-1]

    def cost(self) -> int:
        """Twice the products, since small layers are bound by memory."""
        return sum(2 * inputs * outputs for inputs, outputs in self._arguments("Linear"))

    def lines(self) -> list[str]:
        hidden, width = [], 0
        for layer in self.layers:
            if layer.kind == "Linear":
                width = layer.arguments[1]
            elif layer.kind in ACTIVATIONS.values():
                hidden.append(f"{counted(width, 'unit')}, {layer.kind}")
        lines = ["a scale for each feature" for _ in self._arguments("Scales")]
        lines += [f"{counted(n, 'sine')} of each feature" for _, n, _ in self._arguments("Waves")]
        for text, alike in groupby(hidden):
            count = len(list(alike))
            lines.append(text if count == 1 else f"{count} × {text}")
        if self._arguments("BatchNorm1d"):
            lines.append("BatchNorm")
        lines += sorted({f"dropout {share:g}" for (share,) in self._arguments("Dropout") if share})
        return lines

    def build(self) -> nn.Module:
        from photonas.networks.network import MLP

        return MLP(*(layer.build() for layer in self.layers))

    def _arguments(self, kind: str) -> list[tuple[Any, ...]]:
        return [layer.arguments for layer in self.layers if layer.kind == kind]


@dataclass(frozen=True)
class Convolutions:
    """`blocks` that each halve the image and double the `channels`, then an average pool.

    Each block has `depth` convolutions but the first, whose image is the largest and gets one.
    """

    sample: tuple[int, ...]
    blocks: int
    depth: int
    channels: int
    pool_size: int

    @property
    def widths(self) -> list[int]:
        return [self.channels << block for block in range(self.blocks)]

    @property
    def grid(self) -> tuple[int, int]:
        rows, columns = (min(self.pool_size, side >> self.blocks) for side in self.sample[:2])
        return rows, columns

    @property
    def units(self) -> list[list[Layer]]:
        """Each convolution, with the layers between it and the next."""
        units, before = [], self.sample[2]
        for block, width in enumerate(self.widths):
            for _ in range(self.depth if block else 1):
                conv = Layer("Conv2d", before, width, 3, 1, 1)  # 3 × 3; stride and padding are 1
                units.append([conv, Layer("ReLU"), Layer("BatchNorm2d", width)])
                before = width
            units[-1].append(Layer("MaxPool2d", 2))
        return units

    @property
    def layers(self) -> list[Layer]:
        """The same computation in torch's own layers, on images with their channels first."""
        pool = Layer("AdaptiveAvgPool2d", self.grid)
        return [*(layer for unit in self.units for layer in unit), pool]

    @property
    def outputs(self) -> int:
        return self.grid[0] * self.grid[1] * self.widths[-1]

    def cost(self) -> int:
        """The other layers of a unit take about as long as 20 products for each value."""
        pixels, total = self.sample[0] * self.sample[1], 0
        for layer in self.layers:
            if layer.kind == "Conv2d":
                before, after = layer.arguments[:2]
                total += pixels * after * (9 * before + 20)
            elif layer.kind == "MaxPool2d":
                pixels //= 4
        return total

    def lines(self) -> list[str]:
        widths = [str(width) for width in self.widths]
        if len(widths) > 3:
            widths = [widths[0], "…", widths[-1]]
        lines = [f"{', '.join(widths)} channels"]
        if self.depth > 1:
            lines.append(f"{len(self.units)} layers")
        return [*lines, f"pooled to {self.grid[0]} × {self.grid[1]}"]

    def build(self) -> nn.Module:
        from torch import nn

        from photonas.networks.network import ImageFeatures

        units = (nn.Sequential(*(layer.build() for layer in unit)) for unit in self.units)
        return ImageFeatures(self.sample, units, self.grid)


@dataclass(frozen=True)
class Encoding:
    """From features to as many phases. `make` is None where its plugin is absent."""

    name: str
    make: EncoderFactory | None = field(compare=False)
    outputs: int
    scale_init: float
    bias: bool
    trained: bool = True

    def cost(self) -> int:
        return self.outputs

    def lines(self) -> list[str]:
        lines = [self.name, f"scale from {self.scale_init:g}"]
        return [*lines, "with a bias"] if self.bias else lines

    def build(self) -> nn.Module:
        if self.make is None:
            raise InputError(
                f"Unknown encoder {self.name!r}. Install its plugin, or pass that in plugins=."
            )
        module = self.make(self.outputs, self.scale_init, self.bias)
        return module if self.trained else module.requires_grad_(False)


@dataclass(frozen=True)
class Optics:
    """A circuit, on our simulator or on MerLin. If it is the user's `own`, it starts as theirs."""

    circuit: Circuit | MeshCircuit
    noise: Noise = IDEAL
    on_merlin: bool = False
    trained: bool = True
    own: OwnCircuit | None = None

    @property
    def outputs(self) -> int:
        return self.circuit.outputs

    def cost(self) -> int:
        return 6 * self.circuit.multiply_adds(self.noise)

    def lines(self) -> list[str]:
        c = self.circuit
        sizes = {"mode": c.modes, "photon": c.photons, "outcome": c.outcomes}
        return ["your own"] * bool(self.own) + [counted(n, name) for name, n in sizes.items()]

    def build(self) -> nn.Module:
        import torch

        from photonas.networks.sampled import SampledExpectations
        from photonas.optics.layer import PhotonicLayer

        if self.noise.shots and self.circuit.measurement == "mode_expectations":
            module: Any = SampledExpectations.of(self.circuit.general(), self.noise)
        else:
            module = PhotonicLayer.from_circuit(self.circuit, self.noise)
        if own := self.own:
            for tensor, values, trained in zip(
                module.weights, own.weights, own.trained, strict=True
            ):
                tensor.data = torch.tensor(values)
                tensor.requires_grad_(trained)
        elif self.on_merlin:
            from photonas.draws import own_draws
            from photonas.optics.reference import MerlinLayer

            with own_draws(0):  # so that the later parts start as they do on our simulator
                module = MerlinLayer(module)
        return module if self.trained else module.requires_grad_(False)


@dataclass(frozen=True)
class OwnOptics:
    """A user's layer that only MerLin can run, with its outputs summed into `outputs` groups."""

    circuit: OwnCircuit
    outputs: int
    trained: bool = True

    def cost(self) -> int:
        """MerLin's calls take far longer than its arithmetic."""
        return 100_000 + 100 * self.circuit.photons * self.circuit.outputs

    def lines(self) -> list[str]:
        c = self.circuit
        return ["your own", counted(c.modes, "mode"), counted(c.photons, "photon")]

    def build(self) -> nn.Module:
        import merlin
        from torch import nn

        layer = self.circuit.build_on_merlin()
        module = nn.Sequential(layer, merlin.ModGrouping(layer.output_size, self.outputs))
        return module if self.trained else module.requires_grad_(False)


@dataclass(frozen=True)
class Logarithm:
    """A head with no weights."""

    outputs: int

    def cost(self) -> int:
        return self.outputs

    def lines(self) -> list[str]:
        return ["logarithm"]

    def build(self) -> nn.Module:
        from photonas.networks.network import LogProbabilities

        return LogProbabilities(self.outputs)


def layers_of(parts: Mapping[str, Part]) -> dict[str, Sequence[Layer]]:
    """Those of each part that is made of plain layers."""
    return {name: p.layers for name, p in parts.items() if isinstance(p, Dense | Convolutions)}
