"""The paper's classical network: all that lies before and after its circuit."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from photonas.contracts import Rows
from photonas.families import relevance
from photonas.families.family import NetworkFamily, Problem, Stage
from photonas.families.hybrid_genes import CONVOLUTIONS, DENSE, FEATURES, HybridGenes
from photonas.families.hybrid_space import GROUPS, default_space, default_starts
from photonas.networks.parts import ACTIVATIONS, Convolutions, Dense, Layer, Part, layers_of
from photonas.space import PAPER_SPACE, Genome, SearchSpace
from photonas.wording import counted

if TYPE_CHECKING:
    from torch import nn

RELEVANCE_NUMBERS = 10**7


class AroundACircuit(NetworkFamily):
    """A subclass says what stands in the circuit's place.

    Attributes:
        genes: Checked, and the same for all genomes that build the same model.
    """

    more_genes = GROUPS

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
    def completed(cls, genome: Genome, problem: Problem) -> Genome:
        """One with all of the paper's genes describes the paper's model, and is left as it is."""
        if genome.keys() >= PAPER_SPACE.keys() - cls.idle_genes(problem).keys():
            return genome
        start = default_starts(problem)[0]
        if problem.preset == "paper":
            start = {name: start[name] for name in PAPER_SPACE}
        elif "modes" in genome:
            del start["inputs"]
        elif "inputs" in genome:
            start.pop("modes", None)
        return start | dict(genome)

    @classmethod
    def idle_genes(cls, problem: Problem) -> Mapping[str, str]:
        if problem.shape.images:
            idle = dict.fromkeys((*DENSE, *FEATURES), "the samples are images")
        else:
            idle = dict.fromkeys(CONVOLUTIONS, "the samples are rows of a table")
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
            **self.components(),
            **self.before(),
            **middle,
            "head": self.head(middle["circuit"].outputs),
        }

    def components(self) -> dict[str, Part]:
        norm = Dense([Layer("BatchNorm1d", self.shape.components)])
        return {"components": norm} if self.genes.pca else {}

    def before(self) -> dict[str, Part]:
        genes, sample, phases = self.genes, self.shape.sample, self.phases
        parts: dict[str, Part] = {}
        fusion = []
        if genes.pca:
            fusion = [Layer("Linear", self.shape.components + phases, phases), Layer("SiLU")]
        if self.shape.images:
            sizes = genes.conv_blocks, genes.conv_depth, genes.conv_channels, genes.pool_size
            parts["features"] = Convolutions(sample, *sizes)
            parts["project"] = Dense([Layer("Linear", parts["features"].outputs, phases)])
        else:
            parts["project"] = Dense(self.dense_layers(sample[0]))
        return parts | {"pre": Dense(fusion + self.pre_layers(phases))}

    def dense_layers(self, size: int) -> list[Layer]:
        genes, layers = self.genes, []
        if genes.feature_scales:
            layers.append(Layer("Scales", size))
        if genes.waves:
            layers.append(Layer("Waves", size, genes.waves, genes.frequency))
            size *= genes.waves
        for _ in range(genes.dense_depth):
            layers.append(Layer("Linear", size, genes.dense_width))
            layers.append(Layer(ACTIVATIONS[genes.dense_activation]))
            if genes.dense_dropout:
                layers.append(Layer("Dropout", genes.dense_dropout))
            size = genes.dense_width
        return [*layers, Layer("Linear", size, self.phases)]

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

        network: Any = StagedNetwork(**{name: part.build() for name, part in self.parts().items()})
        if self.genes.feature_scales == "relevance":
            network.project[0].requires_grad_(False)
        return network

    def prime(self, network: Any, rows: Rows) -> None:
        if self.genes.feature_scales == "relevance":
            rows = rows[:: max(len(rows) * self.shape.sample[0] // RELEVANCE_NUMBERS, 1)]
            scales = network.project[0].weight.numpy()
            scales[:] = relevance.factors(rows.X, self.task.strata(rows.y))

    def classical_layers(self) -> dict[str, Sequence[Layer]]:
        return layers_of(self.parts())

    def cost(self) -> int:
        return sum(part.cost() for part in self.parts().values())

    def stages(self) -> list[list[Stage]]:
        parts = self.parts()
        branch, pre, head = (parts[name] for name in ("project", "pre", "head"))
        title = "Convolutions" if self.shape.images else "Dense branch"
        front = [Stage(title, parts.get("features", branch).lines(), branch.outputs)]
        if pca := parts.get("components"):
            lines = [counted(pca.outputs, "component"), *pca.lines()]
            front.insert(0, Stage("PCA", lines, pca.outputs))
        return [
            front,
            [Stage("Pre-quantum MLP", [*pre.lines(), "a linear output"], pre.outputs)],
            *([stage] for stage in self.middle_stages()),
            [Stage("Head", [*head.lines(), self.task.answer])],
        ]

    @abstractmethod
    def middle_stages(self) -> list[Stage]: ...

    def settle(self, **genes: Any) -> None:
        """Give some genes the values that the model is built with."""
        self.genes = self.genes.model_copy(update=genes)
