"""The paper's model without its circuit: the control that the hybrid has to beat."""

from collections.abc import Mapping
from typing import Any

from photonas.families.around import AroundACircuit
from photonas.families.family import Candidate, Problem, Stage
from photonas.families.hybrid_space import CIRCUIT_OPTIONS, START
from photonas.families.network import Network
from photonas.networks.parts import ACTIVATIONS, Dense, Layer, Part
from photonas.space import Gene, Genome, SearchSpace

NO_ENCODER: dict[str, Any] = {name: START[name] for name in START if name.startswith("phase_")}
NO_CIRCUIT: dict[str, Any] = {
    "modes": None,
    "photons": None,
    "mesh_depth": 1,
    "uploads": 1,
    "grouping": "mod",
    "shots": None,
}
MIDDLE = Gene("middle_activation", "quantum", ["silu", "sine"])


class Classical(AroundACircuit):
    """An activated Linear layer of `q_output_size` units stands for the encoder and the circuit."""

    def __init__(self, genome: Genome, problem: Problem) -> None:
        super().__init__({**genome, **NO_ENCODER}, problem)
        phases = self.own_circuit.inputs if self.own_circuit else self.phases
        self.settle(inputs=phases, q_output_size=self.genes.q_output_size or phases, **NO_CIRCUIT)

    @classmethod
    def for_problem(cls, problem: Problem) -> type[Candidate]:
        """The paper's network cannot be small."""
        return Network if problem.small else cls

    @classmethod
    def space(cls, problem: Problem) -> SearchSpace:
        return super().space(problem).with_genes(MIDDLE)

    @classmethod
    def idle_genes(cls, problem: Problem) -> Mapping[str, str]:
        idle = dict.fromkeys([*NO_ENCODER, *CIRCUIT_OPTIONS], "the model has no circuit")
        return {**super().idle_genes(problem), **idle}

    def middle(self) -> dict[str, Part]:
        layers = [
            Layer("Linear", self.phases, self.genes.q_output_size),
            Layer(ACTIVATIONS[self.genes.middle_activation]),
        ]
        return {"circuit": Dense(layers)}

    def parameters(self) -> int:
        layers = (each for part in self.classical_layers().values() for each in part)
        fixed = self.shape.sample[0] if self.genes.feature_scales == "relevance" else 0
        return sum(each.parameters() for each in layers) - fixed

    def middle_stages(self) -> list[Stage]:
        part = self.middle()["circuit"]
        return [Stage("No circuit", part.lines(), part.outputs)]
