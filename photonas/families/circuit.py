"""The circuit is the model: at most a linear map comes before it, and a linear readout after."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from photonas.engines.genes import Shots
from photonas.errors import Mismatch
from photonas.families.family import Candidate, Problem, Stage, space_of
from photonas.families.network import Network
from photonas.families.photonic import Photonic, checked_state, for_the_device
from photonas.families.small import TINY, Small, SmallGenes, training_options
from photonas.networks.parts import Dense, Layer, Part
from photonas.optics import layouts, spaces
from photonas.optics.circuit import MAX_PHOTONS, Circuit, Grouping
from photonas.space import Genome, SearchSpace

if TYPE_CHECKING:
    from torch import nn

GROUPS = {
    "light": ("modes", "photons", "input_state", "space"),
    "mesh": ("layout", "cell", "mesh_depth"),
    "data": ("source", "encoding", "data_modes", "uploads", "scale"),
    "readout": ("measurement", "outputs", "shots"),
}


class CircuitGenes(SmallGenes):
    """docs/families.md describes each."""

    modes: int = Field(4, ge=2, le=256)
    photons: int = Field(2, ge=1, le=MAX_PHOTONS)
    input_state: layouts.InputState = "spread"
    space: Literal["unbunched", "fock"] = "unbunched"
    layout: layouts.Layout = "rectangle"
    cell: layouts.Cell = "full"
    mesh_depth: int = Field(1, ge=1, le=16)
    encoding: Literal["direct", "shared", "separate"] = "shared"
    data_modes: layouts.DataModes = "all"
    uploads: int = Field(1, ge=1, le=32)
    measurement: Literal["probabilities", "mode_expectations"] = "probabilities"
    outputs: Annotated[int, Field(ge=2)] | None = None
    shots: Shots = None


class CircuitModel(Photonic, Small):
    more_genes: ClassVar = {
        **Small.more_genes,
        **{n: group for group in GROUPS for n in GROUPS[group]},
    }
    design_genes = *GROUPS["light"], *GROUPS["mesh"], "data_modes", "uploads", "measurement"
    grouping_genes = ("outputs",)
    size_genes = "modes", "photons", "space", "shots"

    def __init__(self, genome: Genome, problem: Problem) -> None:
        super().__init__(genome, problem)
        self.require_real_outputs()
        genes = self.genes = CircuitGenes.parse(problem.family_genes(genome))
        same: dict[str, Any] = {}
        if self.own_circuit:
            self._inputs, results = self.own_circuit.inputs, self.own_circuit.outputs
        else:
            self._state = checked_state(genes, genes.space)
            self._tops = tuple(layouts.cells(genes.layout, genes.modes)) * genes.mesh_depth
            self._fed = tuple(layouts.data_modes(genes.data_modes, genes.modes))
            phases = len(self._fed) * (genes.uploads if genes.encoding == "separate" else 1)
            self._inputs = self.features if genes.encoding == "direct" else phases
            results = spaces.state_count(genes.space, genes.modes, genes.photons)
            results = genes.modes if genes.measurement == "mode_expectations" else results
            if genes.photons == 1:
                same |= {"space": "unbunched", "measurement": "probabilities"}
        if genes.encoding == "direct":
            self._check_direct()
        elif self.own_circuit or genes.uploads == 1:
            same["encoding"] = "shared"
        if (genes.outputs or results) >= results:
            same["outputs"] = None
        self.genes = genes.model_copy(update=same)
        self._results = self.genes.outputs or results

    def _check_direct(self) -> None:
        phases = self._inputs if self.own_circuit else len(self._fed) * self.genes.uploads
        if self.features > phases or self.features != self._inputs:
            raise Mismatch(f"{self.features} features cannot enter {phases} phases directly.")

    @classmethod
    def space(cls, problem: Problem) -> SearchSpace:
        limit = problem.max_parameters or math.inf
        tiny, classes = limit <= TINY, problem.task.outputs
        modes = [m for m in (2, 3, 4, 5, 6, 8, 10, 12, 16) if m <= 3 or m * m <= limit / 2]
        options: dict[str, Sequence[Any]] = {
            "modes": modes if problem.small else [m for m in modes if m >= min(classes + 2, 6)],
            "photons": [1, 2, 3, 4] if tiny else [1, 2, 3],
            "input_state": ["spread", "packed", "bunched"],
            "space": ["unbunched", "fock"],
            "layout": ["stairs", "bricks", "triangle", "rectangle"],
            "cell": ["phase", "full"],
            "mesh_depth": [1, 2],
            "encoding": ["direct", "shared"]
            if problem.circuit
            else ["direct", "shared", "separate"],
            "data_modes": ["one", "alternate", "all"],
            "uploads": [1, 2, 3, 4, 5, 6] if tiny else [1, 2, 3],
            "scale": [0.1, 0.3, 0.6, 1.0, 2.0, 3.0, 5.0],
            "measurement": ["probabilities", "mode_expectations"],
            "outputs": [4, 8, 16, 64, None],
        }
        return space_of(cls, problem, for_the_device(options | training_options(problem), problem))

    @classmethod
    def starts(cls, problem: Problem) -> Sequence[Genome]:
        if problem.small:
            return []
        start = {"modes": 12, "photons": 2, "input_state": "spread", "space": "unbunched"}
        start |= {"layout": "rectangle", "cell": "phase", "mesh_depth": 1, "uploads": 2}
        start |= {"source": "features", "encoding": "separate", "data_modes": "all", "scale": 0.3}
        return [start | {"measurement": "probabilities", "outputs": None, "lr": 0.01}]

    @property
    def genes_key(self) -> str:
        return self.genes.model_dump_json(exclude_defaults=True) + self.own_key

    def own_design(self) -> Circuit:
        genes = self.genes
        mesh = layouts.trained_meshes(
            self._state, self._tops, genes.cell, self._fed, genes.uploads, self._inputs
        )
        return layouts.measured(mesh, genes.space, genes.measurement, genes.outputs)

    def groups(self) -> tuple[int | None, Grouping]:
        return self.genes.outputs, "mod"

    def control(self) -> tuple[type[Candidate], Genome]:
        return Network, {}

    def first(self) -> Dense:
        if self.genes.encoding == "direct":
            return Dense([Layer("Scales", self.features)])
        return Dense([Layer("Linear", self.features, self._inputs)])

    def later(self) -> dict[str, Part]:
        optics = self.optics()
        readout = Layer("Linear", optics.outputs, self.task.outputs)
        return {"circuit": optics, "head": Dense([Layer("BatchNorm1d", optics.outputs), readout])}

    def build(self) -> nn.Module:
        network: Any = super().build()
        first = (network.project or network.components)[0]
        if self.genes.encoding != "direct" and not self.own_circuit:
            first.bias.requires_grad_(False).zero_()  # the meshes' phases can do its work
        network.head[0].requires_grad_(False)  # it only standardises
        return network

    def parameters(self) -> int:
        if self.own_circuit:
            return super().parameters()
        genes = self.genes
        first = self.features * (1 if genes.encoding == "direct" else self._inputs)
        meshes = len(self._tops) * (2 if genes.cell == "full" else 1) * (genes.uploads + 1)
        return first + meshes + (self._results + 1) * self.task.outputs

    def stages(self) -> list[list[Stage]]:
        title = "Scales" if self.genes.encoding == "direct" else "Linear map"
        return [
            *self.source_stages(),
            [Stage(title, ["trained"], self._inputs, "encoder")],
            [self.optics_stage()],
            [Stage("Linear readout", [self.task.answer])],
        ]
