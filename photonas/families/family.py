"""What a family of models offers, and what it is told."""

from __future__ import annotations

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from photonas.contracts import CircuitDescription, EncoderFactory, Rows
from photonas.data.samples import Shape
from photonas.engines.genes import TrainingGenes
from photonas.networks.own_circuit import OwnCircuits
from photonas.networks.parts import Encoding
from photonas.optics.circuit import IDEAL, Noise
from photonas.qpu import Qpu
from photonas.space import Gene, Genome, SearchSpace
from photonas.tasks.metric import Metric
from photonas.tasks.task import Task

if TYPE_CHECKING:
    from torch import nn

Weights = Mapping[str, NDArray]
"""All that a model has learnt, as arrays of numbers by name. A run stores these, and no code."""


@dataclass(frozen=True)
class Problem:
    """What a family is told of a run. It holds no sample.

    Attributes:
        task: What is predicted. A model gives `task.outputs` numbers for each row.
        shape: Of one prepared sample, and the number of its principal components.
        rows: The number of training rows.
        phases: How many phases the paper's circuit takes on data of this size: its d.
        encoders: The installed phase encoders, by name.
        metric, preset, qpu, simulator, circuit, max_parameters: The options of those names.
        small: The model's size counts, as a limit or as the second objective.
    """

    task: Task
    shape: Shape
    rows: int
    phases: int
    encoders: Mapping[str, EncoderFactory]
    metric: Metric
    preset: str
    qpu: Qpu
    simulator: str = "native"
    circuit: OwnCircuits | None = None
    max_parameters: int | None = None
    small: bool = False

    def family_genes(self, genome: Genome) -> Genome:
        """Without those that are parameters of the user's circuit."""
        theirs = self.circuit.genes if self.circuit else ()
        return {name: value for name, value in genome.items() if name not in theirs}


@dataclass(frozen=True)
class Stage:
    """A box in the report's diagram of a model.

    Attributes:
        outputs: How many numbers it hands on for a sample.
        kind: Its colour: "classical", "encoder", "photonic" or "data".
    """

    title: str
    lines: Sequence[str] = ()
    outputs: int | None = None
    kind: str = "classical"


class Candidate(ABC):
    """One genome of a family, for one problem. Its class is the family.

    Plugins derive from `Family` or `NetworkFamily`. Candidates travel to workers by cloudpickle.

    Attributes:
        genome: Its genes. `__init__` may raise `InputError` for a value that is not allowed.
        task, shape: The problem's.
        noise: What its circuit is to be simulated under.
        own_circuit, own_key: The user's circuit for this genome, and what sets it apart.
    """

    more_genes: ClassVar[Mapping[str, str]] = {}
    """The group of each gene that it understands, and that `space` may leave out."""

    size_genes: ClassVar[Sequence[str]] = ()
    """Genes whose every combination is checked, against the device and the memory, at the start."""
    has_epochs: ClassVar[bool] = False
    takes_own_circuit: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = False
    """Its fit follows `rows.weights`. If not, an estimator refuses `sample_weight`."""

    def __init__(self, genome: Genome, problem: Problem) -> None:
        self.genome, self.task, self.shape = dict(genome), problem.task, problem.shape
        self.noise, own = IDEAL, problem.circuit
        self.own_circuit = own.chosen(genome) if own else None
        self.own_key = own.key(genome) if own and own.genes else ""

    # The genes

    @classmethod
    @abstractmethod
    def space(cls, problem: Problem) -> SearchSpace:
        """The genes to search, unless the user changes them."""

    @classmethod
    def starts(cls, problem: Problem) -> Sequence[Genome]:
        """Genomes, whole or in part, that the search tries first."""
        return ()

    @classmethod
    def fixed_genes(cls, problem: Problem) -> Genome:
        """Values for genes that a genome leaves out. A run stores them."""
        return {name: gene.options[0] for name, gene in cls.space(problem).items()}

    @classmethod
    def completed(cls, genome: Genome, problem: Problem) -> Genome:
        """A genome that was given to `train`, with the first start's values for what it lacks."""
        return {**next(iter(cls.starts(problem)), {}), **genome}

    @classmethod
    def idle_genes(cls, problem: Problem) -> Mapping[str, str]:
        """For each gene that cannot act on this problem, why not. A search refuses those."""
        return {}

    @classmethod
    def budgets(cls, problem: Problem) -> Mapping[str, Any]:
        """Options such as `population` or `proxy_epochs`, where the usual ones do not suit it."""
        return {}

    @classmethod
    def for_problem(cls, problem: Problem) -> type[Candidate]:
        """The class that stands for this family on this problem."""
        return cls

    # What the search and the report ask

    def parameters(self) -> int | None:
        """The most trained weights that it can have. None if only a fit can tell."""
        return None

    def cost(self) -> int:
        """Roughly, the multiply-adds to predict one sample. It helps to share out the work."""
        return 10_000

    def stages(self) -> Sequence[Sequence[Stage]]:
        """The model's steps after the sample. Two stages in one step work side by side."""
        lines = [f"{name} = {value}" for name, value in self.genome.items()]
        return [[Stage(type(self).__name__, lines[:5], self.task.outputs)]]

    def describe_circuit(self, survival: float = 1.0) -> CircuitDescription | None:
        """What a device would run. The default `survival` is the best case, before training."""
        return None

    def describe_fitted(self, weights: Weights, survival: float) -> CircuitDescription | None:
        """The same, once it is fitted."""
        return self.describe_circuit(survival)

    def check(self, workers: int) -> None:
        """Raise `InputError` if so many workers of this machine could not train it at once."""
        return

    @property
    def shots(self) -> int | None:
        """How many events its circuit is to be measured with. None is the device's default."""
        return None

    def encoding(self) -> Encoding | None:
        """The phase encoder that it uses."""
        return None

    @property
    def genes_key(self) -> str:
        """Equal for genomes that build the same model, which is then trained once."""
        return json.dumps(self.genome, sort_keys=True)

    @property
    def key(self) -> str:
        return f"{type(self).__name__} {self.genes_key} {self.noise}"

    def under(self, noise: Noise) -> Self:
        """The same candidate under other noise."""
        other = copy.copy(self)
        other.noise = noise
        return other


class Family(Candidate):
    """A family that is fitted in one step. It gives `space`, `fit` and `predict`."""

    @abstractmethod
    def fit(self, rows: Rows, seed: int) -> Weights:
        """Learn from the rows. The same rows and seed must give the same weights."""

    @abstractmethod
    def predict(self, weights: Weights, rows: Rows) -> NDArray:
        """(rows, task.outputs): logits, or the standardised target. It must not read `rows.y`."""

    def survival(self, weights: Weights, rows: Rows) -> NDArray:
        """For each row, the share of its circuit's events that post-selection keeps."""
        return np.ones(len(rows))

    def count_parameters(self, weights: Weights) -> int:
        """How many of these numbers were trained."""
        return sum(array.size for array in weights.values())


class NetworkFamily(Candidate):
    """A family of torch modules, which photonas trains with Adam over epochs.

    It gives `space` and `build`. Genes that are named as in `TrainingGenes` steer the training.
    """

    more_genes: ClassVar[Mapping[str, str]] = dict.fromkeys(TrainingGenes.model_fields, "training")
    has_epochs = takes_weights = True

    def __init__(self, genome: Genome, problem: Problem) -> None:
        super().__init__(genome, problem)
        self.training = TrainingGenes.of(genome)

    @classmethod
    def idle_genes(cls, problem: Problem) -> Mapping[str, str]:
        idle = {} if problem.task.has_classes else {"label_smoothing": "the target has no classes"}
        return idle | ({"swap_noise": "the samples are images"} if problem.shape.images else {})

    @abstractmethod
    def build(self) -> nn.Module:
        """A new module, whose `forward(samples, components)` gives (rows, task.outputs)."""

    def prime(self, network: nn.Module, rows: Rows) -> None:
        """Set those of a new module's weights that are worked out from its training rows."""

    def parameters(self) -> int:
        from photonas.networks.network import count_parameters

        return count_parameters(self.network({}))

    def network(self, weights: Weights, seed: int = 0) -> Any:
        """The module with these weights or, without any, with the seed's."""
        import torch

        from photonas.draws import own_draws

        with own_draws(seed):
            network = self.build()
        if weights:
            network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return network


def space_of(
    family: type[Candidate], problem: Problem, options: Mapping[str, Sequence[Any]]
) -> SearchSpace:
    """Those of these genes that can act, in the family's groups."""
    idle = family.idle_genes(problem)
    return SearchSpace(Gene(n, family.more_genes[n], options[n]) for n in options if n not in idle)
