"""The paper's model: a classical network, a phase encoder, a photonic circuit and a head."""

from collections.abc import Mapping

from photonas.contracts import DEFAULT_SHOTS, CircuitDescription
from photonas.errors import unknown
from photonas.families.around import AroundACircuit
from photonas.families.family import Problem, Stage
from photonas.families.hybrid_space import CIRCUIT_OPTIONS
from photonas.networks.parts import Encoding, Optics, OwnOptics, Part
from photonas.space import Genome


class Hybrid(AroundACircuit):
    """
    Attributes:
        circuit: Our circuit's design. None where `own_circuit` takes its place.
    """

    size_genes = "inputs", "modes", "photons", "shots", "batch_size"
    takes_own_circuit = trains_circuit = True

    def __init__(self, genome: Genome, problem: Problem) -> None:
        super().__init__(genome, problem)
        name, own = self.genes.phase_activation, problem.circuit
        self.encoder, self._encoders = problem.encoders.get(name), sorted(problem.encoders)
        self.on_merlin, self.own_circuit = problem.simulator == "merlin", own
        self.circuit = None if own else self.genes.circuit
        # In format 1 the genes hold the size of a user's circuit, and its outputs follow them.
        if own and not self.genes.photons:
            outputs = min(self.genes.q_output_size or own.outputs, own.outputs)
            self.settle(q_output_size=outputs)
            return
        c = self.genes.circuit
        self.settle(inputs=c.inputs, modes=c.modes, photons=c.photons, q_output_size=c.outputs)
        if c.outputs == c.outcomes:
            self.settle(grouping="mod")

    @classmethod
    def idle_genes(cls, problem: Problem) -> Mapping[str, str]:
        names = ("inputs", *CIRCUIT_OPTIONS) if problem.circuit else ()
        return {**super().idle_genes(problem), **dict.fromkeys(names, "the circuit is your own")}

    @property
    def phases(self) -> int:
        return self.own_circuit.inputs if self.own_circuit else self.genes.phases

    @property
    def shots(self) -> int | None:
        return self.genes.shots

    @property
    def key(self) -> str:
        return f"{super().key} {self.on_merlin}"

    def middle(self) -> dict[str, Part]:
        return {"encoder": self.encoding(), "circuit": self.optics()}

    def encoding(self) -> Encoding:
        options = self.genes.phase_scale_init, self.genes.phase_bias
        return Encoding(self.genes.phase_activation, self.encoder, self.phases, *options)

    def optics(self) -> Part:
        if self.own_circuit:
            assert self.genes.q_output_size
            return OwnOptics(self.own_circuit, self.genes.q_output_size, self.trains_circuit)
        return Optics(self.genes.circuit, self.noise, self.on_merlin, self.trains_circuit)

    def middle_stages(self) -> list[Stage]:
        encoding, optics = self.encoding(), self.optics()
        return [
            Stage("Phase encoder", encoding.lines(), encoding.outputs, "encoder"),
            Stage("Photonic circuit", optics.lines(), optics.outputs, "photonic"),
        ]

    def describe_circuit(self, survival: float = 1.0) -> CircuitDescription:
        c = self.own_circuit or self.genes.circuit
        shots = self.noise.shots or self.shots or DEFAULT_SHOTS
        return CircuitDescription(c.inputs, c.modes, c.photons, shots, survival)

    def check(self, workers: int) -> None:
        if self.encoder is None:
            raise unknown("encoder", self.genes.phase_activation, self._encoders)
        if self.circuit:
            batch = self.genes.batch_size if self.on_merlin else 0
            self.circuit.check_memory(self.noise, workers, batch)


class Frozen(Hybrid):
    """A control: the circuit keeps its random first phases."""

    trains_circuit = False
