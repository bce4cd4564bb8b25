"""Models that compare a sample with stored ones: by a circuit's fidelity, or by their distance."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from photonas.contracts import CircuitDescription, Rows
from photonas.errors import InputError
from photonas.families.family import Candidate, Problem, Stage, Weights, space_of
from photonas.families.fixed import FixedFeatures, FixedGenes, source_options, through
from photonas.families.photonic import checked_state, for_the_device
from photonas.families.reservoir import SCALES, BetweenUnitaries, LightGenes, inputs_options
from photonas.optics import spaces
from photonas.optics.circuit import Circuit
from photonas.space import Genome, SearchSpace
from photonas.wording import counted

if TYPE_CHECKING:
    from torch import nn

MOST_ROWS = 15_000
"""The matrix of all pairs of so many rows takes 1.8 GB."""
SHARED_GENES = {"source": "data", "scale": "data", "penalty": "readout", "landmarks": "readout"}
Landmarks = Annotated[int, Field(ge=1, le=MOST_ROWS)] | None


class Comparing(FixedFeatures):
    """Into a support vector machine or, with `landmarks` to compare with, a linear model."""

    @classmethod
    def budgets(cls, problem: Problem) -> Mapping[str, Any]:
        proxy_rows = max(min(problem.rows * 7 // 10, 2000), 1)
        sizes = {"proxy_rows": proxy_rows, "validation_rows": 2000, "finalist_rows": 4000}
        return {**super().budgets(problem), **sizes}

    @abstractmethod
    def similarity(self) -> nn.Module:
        """From two tables of phases to the kernel of each pair."""

    @property
    def width(self) -> int:
        return min(self.genes.landmarks or self.rows, self.rows)

    def check(self, workers: int) -> None:
        if self.width > MOST_ROWS:
            raise InputError(
                f"A kernel holds at most {MOST_ROWS:,} training rows, and there are {self.rows:,}. "
                "Use fewer, or compare with only some of them: landmarks = [1000] in `space`."
            )
        super().check(workers)

    def middle(self, weights: Weights) -> nn.Module:
        from photonas.networks.network import Comparisons

        return Comparisons(self.similarity(), weights["circuit.stored"])

    def fit_readout(
        self, phases: NDArray, X: NDArray, rows: Rows, seed: int, stored: Weights | None = None
    ) -> Weights:
        if self.genes.landmarks:
            chosen = np.random.default_rng(self.genes.draw).permutation(len(rows))[: self.width]
            stored = {"circuit.stored": phases[chosen]}
            return {**stored, **super().fit_readout(phases, X, rows, seed, stored)}
        pairs = through(self.middle({"circuit.stored": phases}), phases, seed).astype(float)
        if self.noise.shots or self.noise.phase_error:  # a device measures each pair once
            pairs = np.triu(pairs) + np.triu(pairs, 1).T
        weight, bias = self.task.kernel_readout(
            pairs, rows.y, self.genes.penalty, self.metric, rows.weights
        )
        support = weight.any(0) if weight.any() else np.arange(len(rows)) == 0
        learnt = {"head.0.weight": weight[:, support], "head.0.bias": bias}
        return {"circuit.stored": phases[support], **{n: a.astype("f4") for n, a in learnt.items()}}

    def comparison_stage(self, title: str) -> Stage:
        if self.genes.landmarks:
            return Stage(title, [counted(self.width, "landmark")], self.width)
        return Stage(title, ["support vectors"])


class KernelGenes(LightGenes):
    landmarks: Landmarks = None


class Kernel(BetweenUnitaries, Comparing):
    design_genes = "modes", "photons", "input_state", "uploads", "reference", "draw"
    more_genes: ClassVar = {
        **dict.fromkeys(design_genes, "light"),
        **SHARED_GENES,
        "shots": "readout",
    }
    size_genes = "modes", "photons", "shots", "landmarks"

    def __init__(self, genome: Genome, problem: Problem) -> None:
        super().__init__(genome, problem)
        self.genes = KernelGenes.parse(problem.family_genes(genome))
        self.check_source()
        if not self.own_circuit:
            checked_state(self.genes, "fock")
        elif not self.own_circuit.design:
            raise InputError(f"A kernel cannot be made of this circuit. {self.own_circuit.unread}")

    @classmethod
    def space(cls, problem: Problem) -> SearchSpace:
        options: dict[str, Sequence[Any]] = {
            "modes": [4, 6, 8, 12, 16],
            "photons": [1, 2, 3],
            "input_state": ["spread"],
            "uploads": [1, 2, 3, 4],
            **_shared_options(problem),
        }
        return space_of(cls, problem, for_the_device(options, problem))

    @property
    def circuit(self) -> Circuit:
        """The whole state counts, whatever the user's layer measures."""
        design = self.own_circuit.design if self.own_circuit else self.own_design()
        assert design
        return design.whole_state()

    def own_design(self) -> Circuit:
        return self.optics_in("fock")

    def control(self) -> tuple[type[Candidate], Genome]:
        return Rbf, {"landmarks": self.genes.landmarks}

    def describe_circuit(self, survival: float = 1.0) -> CircuitDescription:
        """The photons return to their own modes, which threshold detectors can see."""
        return replace(super().describe_circuit(), counts_photons=False, circuits=self.width)

    def describe_fitted(self, weights: Weights, survival: float) -> CircuitDescription:
        """A support vector machine keeps only some of the rows."""
        return replace(self.describe_circuit(), circuits=len(weights["circuit.stored"]))

    def similarity(self) -> nn.Module:
        from photonas.draws import own_draws
        from photonas.networks.parts import Optics
        from photonas.optics.fidelity import FidelityKernel

        with own_draws(0):
            layer = Optics(self.circuit, trained=False, own=self.own_circuit).build()
        return FidelityKernel(layer, self.circuit_noise)

    def middle_stages(self) -> list[Stage]:
        c = self.circuit
        lines = [counted(c.modes, "mode"), counted(c.photons, "photon")]
        optics = Stage("Photonic circuit", lines, c.outcomes, "photonic")
        return [optics, self.comparison_stage("Fidelity with")]

    def cost(self) -> int:
        c = self.circuit
        return min(self.width, 2000) * (100 + 4 * spaces.state_count("fock", c.modes, c.photons))


class RbfGenes(FixedGenes):
    inputs: int = Field(12, ge=1, le=1024)
    landmarks: Landmarks = None


class Rbf(Comparing):
    """exp(−|x − y|²) of the same phases: the kernel's control."""

    more_genes: ClassVar = {"inputs": "data", **SHARED_GENES}
    size_genes = ("landmarks",)

    def __init__(self, genome: Genome, problem: Problem) -> None:
        super().__init__(genome, problem)
        self.genes = RbfGenes.parse(genome)
        inputs = self.features if self.genes.source == "features" else self.genes.inputs
        self.genes = self.genes.model_copy(update={"inputs": min(inputs, self.features)})

    @classmethod
    def space(cls, problem: Problem) -> SearchSpace:
        own: dict[str, Sequence[Any]] = {
            "inputs": inputs_options(problem),
            "scale": [0.25, *SCALES, 4 * math.pi],
        }
        return space_of(cls, problem, _shared_options(problem) | own)

    @property
    def inputs(self) -> int:
        return self.genes.inputs

    def similarity(self) -> nn.Module:
        from photonas.networks.network import Gaussian

        return Gaussian()

    def middle_stages(self) -> list[Stage]:
        return [self.comparison_stage("Gaussian kernel")]

    def cost(self) -> int:
        return min(self.width, 2000) * 100


def _shared_options(problem: Problem) -> dict[str, Sequence[Any]]:
    """A device's time and a model's size both grow with the rows that are compared with."""
    few = [count for count in (2, 4, 8, 16, 32, 64, 256) if count < problem.rows]
    limited = problem.small or not problem.qpu.ideal
    return {
        "source": source_options(problem),
        "scale": SCALES,
        "penalty": [0.01, 0.1, 1.0, 10.0],
        "landmarks": few + [None] * (problem.rows <= MOST_ROWS) if limited else [None],
    }
