"""A plain network that may have sines: the control of the family `circuit`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from photonas.families.family import Problem, Stage, space_of
from photonas.families.small import Small, SmallGenes, training_options
from photonas.networks.parts import ACTIVATIONS, Dense, Layer, Part
from photonas.space import Genome, SearchSpace

if TYPE_CHECKING:
    from torch import nn

WIDTHS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 19, 24, 32, 48, 64, 96, 128, 256)


class NetworkGenes(SmallGenes):
    width: int = Field(16, ge=1, le=8192)
    depth: int = Field(1, ge=1, le=32)
    activation: Literal["sine", "relu", "silu", "gelu", "tanh"] = "sine"


class Network(Small):
    """`depth` hidden layers of `width` units. With sines, its outputs are Fourier series too."""

    more_genes: ClassVar = {
        **Small.more_genes,
        **dict.fromkeys(("width", "depth"), "shape"),
        **dict.fromkeys(("source", "activation", "scale"), "data"),
    }

    def __init__(self, genome: Genome, problem: Problem) -> None:
        super().__init__(genome, problem)
        self.genes = NetworkGenes.parse(genome)

    @classmethod
    def space(cls, problem: Problem) -> SearchSpace:
        least = problem.shape.components + 1 + problem.task.outputs
        widths = [w for w in WIDTHS if w == 1 or w * least <= (problem.max_parameters or math.inf)]
        options: dict[str, Sequence[Any]] = {
            "width": widths if problem.small and len(widths) == len(WIDTHS) else widths[-12:],
            "depth": [1, 2, 3],
            "activation": ["sine", "silu", "relu", "tanh"],
            "scale": [0.3, 1.0, 2.0, 3.0, 5.0, 8.0],
        }
        return space_of(cls, problem, options | training_options(problem))

    def _hidden(self, inputs: int) -> list[Layer]:
        return [
            Layer("Linear", inputs, self.genes.width),
            Layer(ACTIVATIONS[self.genes.activation]),
        ]

    def first(self) -> Dense:
        return Dense(self._hidden(self.features))

    def later(self) -> dict[str, Part]:
        hidden = self._hidden(self.genes.width) * (self.genes.depth - 1)
        return {"head": Dense([*hidden, Layer("Linear", self.genes.width, self.task.outputs)])}

    def build(self) -> nn.Module:
        from torch import nn

        network: Any = super().build()
        if self.genes.activation == "sine":
            nn.init.uniform_((network.project or network.components)[0].bias, -math.pi, math.pi)
        return network

    def parameters(self) -> int:
        return sum(each.parameters() for part in self.classical_layers().values() for each in part)

    def stages(self) -> list[list[Stage]]:
        hidden = Dense(self._hidden(self.features) * self.genes.depth)
        return [
            *self.source_stages(),
            [Stage("Hidden layers", hidden.lines(), self.genes.width)],
            [Stage("Linear readout", [self.task.answer])],
        ]
