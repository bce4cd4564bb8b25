"""A fixed random circuit as a source of features, and its control: random Fourier features."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from photonas.data import limits
from photonas.engines.genes import Shots
from photonas.families.family import Candidate, Problem, Stage, Weights, space_of
from photonas.families.fixed import FixedFeatures, FixedGenes, source_options
from photonas.families.phases import MOST_COMPONENTS
from photonas.families.photonic import Photonic, checked_state, for_the_device
from photonas.networks.parts import Dense, Layer
from photonas.optics import layouts, spaces
from photonas.optics.circuit import MAX_PHOTONS, Circuit
from photonas.space import Genome, SearchSpace
from photonas.wording import counted

if TYPE_CHECKING:
    from torch import nn

READOUT_GENES = {"source": "data", "scale": "data", "draw": "data"}
READOUT_GENES |= {"raw": "readout", "penalty": "readout"}
SCALES = (0.5, 1.0, 2.0, math.pi, 2 * math.pi)
PENALTIES = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)


class LightGenes(FixedGenes):
    modes: int = Field(12, ge=2, le=256)
    photons: int = Field(3, ge=1, le=MAX_PHOTONS)
    input_state: layouts.InputState = "spread"
    uploads: int = Field(1, ge=1, le=32)
    reference: bool = True
    shots: Shots = None


class ReservoirGenes(LightGenes):
    space: Literal["unbunched", "fock"] = "unbunched"
    raw: bool = False


class BetweenUnitaries(Photonic, FixedFeatures):
    """The phases stand between copies of one random unitary."""

    trains_circuit = False

    @property
    def inputs(self) -> int:
        if self.own_circuit:
            return self.own_circuit.inputs
        fed = self.genes.modes - 1 if self.genes.reference else self.genes.modes
        return min(fed * self.genes.uploads, self.features)

    def optics_in(self, space: spaces.Space) -> Circuit:
        genes = self.genes
        state = checked_state(genes, space)
        circuit = layouts.between_unitaries(
            state, genes.uploads, self.inputs, genes.reference, genes.draw
        )
        return layouts.measured(circuit, space, "probabilities")


class Reservoir(BetweenUnitaries):
    design_genes = "modes", "photons", "input_state", "space", "uploads", "reference", "draw"
    more_genes: ClassVar = {
        **dict.fromkeys(design_genes, "light"),
        **READOUT_GENES,
        "shots": "readout",
    }
    size_genes = "modes", "photons", "space", "shots", "raw"

    def __init__(self, genome: Genome, problem: Problem) -> None:
        super().__init__(genome, problem)
        self.require_real_outputs()
        self.genes = ReservoirGenes.parse(problem.family_genes(genome))
        self.with_raw = self.genes.raw
        self.check_source()
        if not self.own_circuit:
            checked_state(self.genes, self.genes.space)

    @classmethod
    def space(cls, problem: Problem) -> SearchSpace:
        room = limits.NUMBERS // problem.rows - math.prod(problem.shape.sample)
        modes = [m for m in (4, 6, 8, 10, 12, 16, 20) if m == 4 or math.comb(m + 2, 3) <= room]
        options: dict[str, Sequence[Any]] = {
            "modes": modes,
            "photons": [1, 2, 3] if problem.small else [2, 3],
            "input_state": ["spread"],
            "space": ["unbunched", "fock"],
            "uploads": [1, 2, 3],
            **_readout_options(problem),
        }
        return space_of(cls, problem, for_the_device(options, problem))

    @property
    def width(self) -> int:
        if self.own_circuit:
            return self.own_circuit.outputs
        return spaces.state_count(self.genes.space, self.genes.modes, self.genes.photons)

    def own_design(self) -> Circuit:
        return self.optics_in(self.genes.space)

    def control(self) -> tuple[type[Candidate], Genome]:
        return Fourier, {"width": self.width}

    def middle(self, weights: Weights) -> nn.Module:
        from photonas.draws import own_draws

        with own_draws(0):
            return self.optics().build()

    def middle_stages(self) -> list[Stage]:
        return [self.optics_stage()]

    def cost(self) -> int:
        return self.optics().cost() + 20 * self.parameters()


class FourierGenes(FixedGenes):
    inputs: int = Field(12, ge=1, le=1024)
    width: int = Field(220, ge=1, le=10**6)
    raw: bool = False


class Fourier(FixedFeatures):
    """`width` sines of random combinations of the phases (Rahimi and Recht, 2007)."""

    more_genes: ClassVar = {"inputs": "data", "width": "width", **READOUT_GENES}
    size_genes = "width", "raw"

    def __init__(self, genome: Genome, problem: Problem) -> None:
        super().__init__(genome, problem)
        self.genes = FourierGenes.parse(genome)
        inputs = self.features if self.genes.source == "features" else self.genes.inputs
        self.genes = self.genes.model_copy(update={"inputs": min(inputs, self.features)})
        self.with_raw = self.genes.raw

    @classmethod
    def space(cls, problem: Problem) -> SearchSpace:
        options: dict[str, Sequence[Any]] = {
            **_readout_options(problem),
            "inputs": inputs_options(problem),
            "width": [4, 16, 64, 256, 1024] if problem.small else [64, 256, 1024],
            "scale": [*SCALES, 4 * math.pi, 8 * math.pi],
        }
        return space_of(cls, problem, options)

    @property
    def inputs(self) -> int:
        return self.genes.inputs

    @property
    def width(self) -> int:
        return self.genes.width

    def middle(self, weights: Weights) -> nn.Module:
        import torch

        from photonas.draws import own_draws

        with own_draws(0):
            module: Any = Dense([Layer("Linear", self.inputs, self.width), Layer("Sine")]).build()
        draws = np.random.RandomState(self.genes.draw)
        module.requires_grad_(False)
        module[0].weight.copy_(torch.tensor(draws.standard_normal((self.width, self.inputs))))
        module[0].bias.copy_(torch.tensor(draws.uniform(0, 2 * math.pi, self.width)))
        return module

    def middle_stages(self) -> list[Stage]:
        return [Stage("Fourier features", [counted(self.width, "random sine")], self.width)]

    def cost(self) -> int:
        return 20 * self.parameters()


def inputs_options(problem: Problem) -> list[int]:
    """How many principal components a control may take."""
    counts = (2, 4, 8, 12, 16, 20, 24, MOST_COMPONENTS, 2 * MOST_COMPONENTS)
    return sorted({min(count, math.prod(problem.shape.sample)) for count in counts})


def _readout_options(problem: Problem) -> dict[str, Sequence[Any]]:
    return {
        "source": source_options(problem),
        "scale": SCALES,
        "raw": [False, True],
        "penalty": PENALTIES,
    }
