"""What the families with a circuit share."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from photonas.contracts import DEFAULT_SHOTS, CircuitDescription
from photonas.errors import InputError, Mismatch
from photonas.families.family import Candidate, Problem, Stage
from photonas.networks.parts import Optics, OwnOptics, Part
from photonas.optics import layouts
from photonas.optics.circuit import Circuit, Grouping, Noise
from photonas.optics.mesh import MeshCircuit
from photonas.qpu import counts_photons
from photonas.space import Genome

SHOTS = (100, 300, 1000, 3000, 10_000)


class Photonic(Candidate):
    """A subclass gives the circuit that its genes describe. The user's own takes its place."""

    takes_own_circuit = True
    trains_circuit: ClassVar[bool] = True
    design_genes: ClassVar[Sequence[str]] = ()
    """Those that describe the family's own circuit, and so are idle beside the user's."""
    grouping_genes: ClassVar[Sequence[str]] = ()
    on_merlin = False
    genes: Any

    @classmethod
    def idle_genes(cls, problem: Problem) -> Mapping[str, str]:
        idle = dict(super().idle_genes(problem))
        if problem.circuit:
            idle |= dict.fromkeys(cls.design_genes, "the circuit is your own")
            designs = [each.design for each in problem.circuit.usable]
            if all(design and design.group_count for design in designs):
                idle |= dict.fromkeys(cls.grouping_genes, "your circuit groups its own outputs")
            if not any(designs):
                idle |= dict.fromkeys(("shots", "grouping"), "your circuit runs on MerLin")
        return idle

    @abstractmethod
    def own_design(self) -> Circuit | MeshCircuit:
        """The family's own circuit for these genes."""

    @abstractmethod
    def control(self) -> tuple[type[Candidate], Genome]:
        """The classical family that it has to beat, and the genes that make that its equal."""

    def groups(self) -> tuple[int | None, Grouping]:
        """How the outputs of the user's circuit are to be summed, if they are more."""
        return None, "mod"

    @property
    def circuit(self) -> Circuit | MeshCircuit | None:
        """None if it is the user's, and only MerLin can run it."""
        if not self.own_circuit:
            return self.own_design()
        design, (count, grouping) = self.own_circuit.design, self.groups()
        if design and not design.group_count and count and count < design.outputs:
            return design.grouped(count, grouping)
        return design

    @property
    def shots(self) -> int | None:
        return self.genes.shots

    @property
    def circuit_noise(self) -> Noise:
        """The run's, with that of the user's layer."""
        if not self.own_circuit:
            return self.noise
        own, run = self.own_circuit.noise, self.noise
        flaws = min(own.hom, run.hom), max(own.phase_error, run.phase_error)
        return Noise(*flaws, run.shots or own.shots)

    def optics(self) -> Part:
        own, circuit = self.own_circuit, self.circuit
        if circuit is None:
            assert own
            outputs = min(self.groups()[0] or own.outputs, own.outputs)
            return OwnOptics(own, outputs, self.trains_circuit)
        return Optics(circuit, self.circuit_noise, self.on_merlin, self.trains_circuit, own)

    def optics_stage(self) -> Stage:
        optics = self.optics()
        return Stage("Photonic circuit", optics.lines(), optics.outputs, "photonic")

    def describe_circuit(self, survival: float = 1.0) -> CircuitDescription:
        circuit, shots = self.circuit, self.noise.shots or self.shots or DEFAULT_SHOTS
        sizes = circuit or self.own_circuit
        assert sizes
        plain = CircuitDescription(sizes.inputs, sizes.modes, sizes.photons, shots, survival)
        if circuit is None:
            return plain
        counts = circuit.space == "fock" and circuit.photons > 1
        return replace(plain, counts_photons=counts, bunched=max(circuit.input_state) > 1)

    def check(self, workers: int) -> None:
        super().check(workers)
        if circuit := self.circuit:
            batch = self.genes.batch_size if self.on_merlin else 0
            circuit.check_memory(self.circuit_noise, workers, batch)

    def require_real_outputs(self) -> None:
        design = self.own_circuit and self.own_circuit.design
        if design and design.measurement == "amplitudes":
            raise InputError(
                "The layer that `circuit` returns must give real numbers, such as probabilities. "
                "Only the family 'kernel' takes amplitudes."
            )


def checked_state(genes: Any, space: str) -> tuple[int, ...]:
    """The input state of the genes `input_state`, `modes` and `photons`."""
    if space == "unbunched" and genes.photons >= genes.modes:
        raise Mismatch(f"{genes.photons} photons in {genes.modes} modes leave no unbunched choice.")
    return layouts.input_state(genes.input_state, genes.modes, genes.photons)


def for_the_device(options: dict[str, Sequence[Any]], problem: Problem) -> dict[str, Sequence[Any]]:
    """Under `--qpu`, add the gene `shots` and take out what the device could never run."""
    qpu = problem.qpu
    if qpu.ideal:
        return options
    options = options | {"shots": SHOTS}
    options["input_state"] = [each for each in options["input_state"] if each != "bunched"]
    if "space" in options and not counts_photons(qpu.backend):
        options["space"] = ["unbunched"]
    return options
