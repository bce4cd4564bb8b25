"""The paper's classical network: all that lies before and after its circuit."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from photonas.families.family import NetworkFamily, Problem, Stage
from photonas.families.hybrid_genes import HybridGenes
from photonas.families.hybrid_space import GROUPS, default_space, default_starts
from photonas.networks.parts import ACTIVATIONS, Convolutions, Dense, Layer, Part, layers_of
from photonas.space import PAPER_SPACE, Genome, SearchSpace
from photonas.wording import counted

if TYPE_CHECKING:
    from torch import nn


class AroundACircuit(NetworkFamily):
    """A subclass says what stands in the circuit's place.

    Attributes:
        genes: Checked, and the same for all genomes that build the same model.
    """

    more_genes = GROUPS
    redraws = False  # as in the paper

    def __init__(self, genome: Genome, problem: Problem) -> None:
        super().__init__(genome, problem)
        genome = problem.family_genes(genome)
        absent: dict[str, Any] = {} if genome.get("modes") else {"inputs": problem.phases}
        if self.own_circuit:
            absent["q_output_size"] = None
        self.genes = HybridGenes.parse(absent | dict(genome)).canonical(self.shape.sample)

    @classmethod
    def space(cls, problem: Problem) -> SearchSpace:
        space = PAPER_SPACE if problem.preset == "paper" else default_space(problem)
        idle = cls.idle_genes(problem)
        return SearchSpace(gene for gene in space.values() if gene.name not in idle)

    @classmethod
    def starts(cls, problem: Problem) -> Sequence[Genome]:
        return [] if problem.preset == "paper" else default_starts(problem)

    @classmethod
    def fixed_genes(cls, problem: Problem) -> Genome:
        return {} if problem.preset == "paper" else {"pool_size": 4}

    @classmethod
    def idle_genes(cls, problem: Problem) -> Mapping[str, str]:
        if problem.shape.images:
            idle = {"dense_width": "the samples are images"}
        else:
            names = "conv_blocks", "conv_channels", "pool_size"
            idle = dict.fromkeys(names, "the samples are rows of a table")
        return {**super().idle_genes(problem), **idle}

    @property
    def genes_key(self) -> str:
        return self.genes.key + self.own_key

    @property
    def phases(self) -> int:
        """How many numbers the middle takes."""
        return self.genes.phases

    @abstractmethod
    def middle(self) -> dict[str, Part]:
        """The parts `encoder`, if there is one, and `circuit`."""

    def parts(self) -> dict[str, Part]:
        """By the names of `StagedNetwork`'s stages, in the order that their weights are drawn."""
        middle = self.middle()
        return {
            "components": Dense([Layer("BatchNorm1d", self.shape.components)]),
            **self.before(),
            **middle,
            "head": self.head(middle["circuit"].outputs),
        }

    def before(self) -> dict[str, Part]:
        genes, sample, phases = self.genes, self.shape.sample, self.phases
        parts: dict[str, Part] = {}
        if self.shape.images:
            sizes = genes.conv_blocks, genes.conv_channels, genes.pool_size
            parts["features"] = Convolutions(sample, *sizes)
            parts["project"] = Dense([Layer("Linear", parts["features"].outputs, phases)])
        else:
            hidden = [Layer("Linear", sample[0], genes.dense_width), Layer("SiLU")]
            parts["project"] = Dense([*hidden, Layer("Linear", genes.dense_width, phases)])
        fusion = [Layer("Linear", self.shape.components + phases, phases), Layer("SiLU")]
        return parts | {"pre": Dense(fusion + self.pre_layers(phases))}

    def pre_layers(self, size: int) -> list[Layer]:
        genes, layers = self.genes, []
        for _ in range(genes.pre_depth):
            layers.append(Layer("Linear", size, genes.pre_width))
            layers += [
                Layer(ACTIVATIONS[genes.pre_activation]),
                Layer("Dropout", genes.pre_dropout),
            ]
            size = genes.pre_width
        if genes.pre_bn:
            layers.append(Layer("BatchNorm1d", size))
        return [*layers, Layer("Linear", size, self.phases)]

    def head(self, size: int) -> Part:
        genes = self.genes
        layers = [Layer("BatchNorm1d", size)] if genes.q_bn else []
        for _ in range(genes.clf_depth - 1):
            layers.append(Layer("Linear", size, genes.clf_width))
            if genes.clf_bn:
                layers.append(Layer("BatchNorm1d", genes.clf_width))
            layers += [
                Layer(ACTIVATIONS[genes.clf_activation]),
                Layer("Dropout", genes.clf_dropout),
            ]
            size = genes.clf_width
        return Dense([*layers, Layer("Linear", size, self.task.outputs)])

    def build(self) -> nn.Module:
        from photonas.networks.network import StagedNetwork

        return StagedNetwork(**{name: part.build() for name, part in self.parts().items()})

    def classical_layers(self) -> dict[str, Sequence[Layer]]:
        return layers_of(self.parts())

    def cost(self) -> int:
        return sum(part.cost() for part in self.parts().values())

    def stages(self) -> list[list[Stage]]:
        parts = self.parts()
        pca, branch, pre, head = (parts[name] for name in ("components", "project", "pre", "head"))
        title = "Convolutions" if self.shape.images else "Dense branch"
        return [
            [
                Stage("PCA", [counted(pca.outputs, "component"), *pca.lines()], pca.outputs),
                Stage(title, parts.get("features", branch).lines(), branch.outputs),
            ],
            [Stage("Pre-quantum MLP", [*pre.lines(), "a linear output"], pre.outputs)],
            *([stage] for stage in self.middle_stages()),
            [Stage("Head", [*head.lines(), self.task.answer])],
        ]

    @abstractmethod
    def middle_stages(self) -> list[Stage]: ...

    def settle(self, **genes: Any) -> None:
        """Give some genes the values that the model is built with."""
        self.genes = self.genes.model_copy(update=genes)
