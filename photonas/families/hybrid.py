"""The paper's model: a classical network, a phase encoder, a photonic circuit and a head."""

from collections.abc import Mapping
from dataclasses import replace

from photonas.errors import unknown
from photonas.families.around import AroundACircuit
from photonas.families.classical import Classical
from photonas.families.family import Candidate, Problem, Stage
from photonas.families.photonic import Photonic
from photonas.networks.parts import Encoding, Part
from photonas.optics.circuit import Grouping
from photonas.optics.mesh import MeshCircuit
from photonas.space import Genome


class Hybrid(Photonic, AroundACircuit):
    design_genes = "inputs", "modes", "photons", "mesh_depth", "uploads"
    grouping_genes = "q_output_size", "grouping"
    size_genes = "inputs", "modes", "photons", "shots", "batch_size"

    def __init__(self, genome: Genome, problem: Problem) -> None:
        super().__init__(genome, problem)
        self.require_real_outputs()
        name, own = self.genes.phase_activation, self.own_circuit
        self.encoder, self._encoders = problem.encoders.get(name), sorted(problem.encoders)
        self.on_merlin = problem.simulator == "merlin"
        if own and not self.genes.photons:
            self.settle(q_output_size=self.optics().outputs)
            return
        if own:  # in format 1 the genes hold its size, and its outputs follow them
            self.own_circuit = replace(own, outputs=self.genes.circuit.outputs)
        c = self.genes.circuit
        self.settle(inputs=c.inputs, modes=c.modes, photons=c.photons, q_output_size=c.outputs)
        if c.outputs == c.outcomes:
            self.settle(grouping="mod")

    @classmethod
    def idle_genes(cls, problem: Problem) -> Mapping[str, str]:
        return {**super().idle_genes(problem), "middle_activation": "a circuit is in the middle"}

    @property
    def phases(self) -> int:
        return self.own_circuit.inputs if self.own_circuit else self.genes.phases

    @property
    def key(self) -> str:
        return f"{super().key} {self.on_merlin}"

    def own_design(self) -> MeshCircuit:
        return self.genes.circuit

    def groups(self) -> tuple[int | None, Grouping]:
        return self.genes.q_output_size, self.genes.grouping

    def control(self) -> tuple[type[Candidate], Genome]:
        return Classical, {}

    def middle(self) -> dict[str, Part]:
        return {"encoder": self.encoding(), "circuit": self.optics()}

    def encoding(self) -> Encoding:
        options = self.genes.phase_scale_init, self.genes.phase_bias
        return Encoding(self.genes.phase_activation, self.encoder, self.phases, *options)

    def middle_stages(self) -> list[Stage]:
        encoding = self.encoding()
        encoder = Stage("Phase encoder", encoding.lines(), encoding.outputs, "encoder")
        return [encoder, self.optics_stage()]

    def check(self, workers: int) -> None:
        if self.encoder is None:
            raise unknown("encoder", self.genes.phase_activation, self._encoders)
        super().check(workers)


class Frozen(Hybrid):
    """A control: the circuit keeps its random first phases."""

    trains_circuit = False
