"""What the circuit and the plain network share: a first linear map, and their training."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from photonas.engines.genes import Positive, TrainingGenes
from photonas.families.family import NetworkFamily, Problem, Stage
from photonas.networks.parts import Dense, Part, layers_of
from photonas.wording import counted

if TYPE_CHECKING:
    from torch import nn

STEPS_AN_EPOCH = 12
TINY = 300
"""Under a limit of so many weights, candidates train in a tenth of a second."""


class SmallGenes(TrainingGenes):
    """
    Attributes:
        source: What the first map takes: the prepared features, or their principal components.
        scale: The spread of that map's outputs, before training.
    """

    source: Literal["features", "components"] = "features"
    scale: Positive = 1.0


class Small(NetworkFamily):
    genes: Any

    @classmethod
    def budgets(cls, problem: Problem) -> Mapping[str, Any]:
        """These models are hard to fit and slow to overfit, so they get many steps.

        A tiny one has many poor minima, and the search finds a good one as much as a good design.
        """
        rows, tiny = problem.rows, (problem.max_parameters or math.inf) <= TINY
        proxy_rows = max(min(rows * 7 // 10, 4000), 1)
        epochs = min(max((240_000 if tiny else 60_000) // proxy_rows, 10), 200)
        longest = min(max((1_600_000 if tiny else 600_000) // rows, 10), 1000 if tiny else 300)
        return {
            "population": 32 if tiny else 16,
            "generations": 20 if tiny else 6,
            "patience": 0 if tiny else 2,
            "proxy": "rungs",
            "proxy_epochs": epochs,
            "finalists": 8 if tiny else 4,
            "finalist_rows": 20_000,
            "finalist_folds": 3 if rows < 1000 else 2,
            "finalist_epochs": sorted({max(longest // 3, 1), longest}),
            "final_epochs": longest,
            "choose_epochs": True,
            "refine": tiny,
        }

    @property
    def features(self) -> int:
        """How many numbers the first map takes."""
        if self.genes.source == "components":
            return self.shape.components
        return math.prod(self.shape.sample)

    @abstractmethod
    def first(self) -> Dense:
        """The first map, and its activation if it has one."""

    @abstractmethod
    def later(self) -> dict[str, Part]:
        """The parts `circuit` and `head`."""

    def parts(self) -> dict[str, Part]:
        name = "components" if self.genes.source == "components" else "project"
        return {name: self.first(), **self.later()}

    def classical_layers(self) -> dict[str, Any]:
        return layers_of(self.parts())

    def cost(self) -> int:
        return sum(part.cost() for part in self.parts().values())

    def build(self) -> nn.Module:
        from torch import nn

        from photonas.networks.network import StagedNetwork

        stages: dict[str, Any] = {name: part.build() for name, part in self.parts().items()}
        first = next(iter(stages.values()))[0]
        if isinstance(first, nn.Linear):
            nn.init.normal_(first.weight, std=self.genes.scale / math.sqrt(self.features))
        else:
            nn.init.constant_(first.weight, self.genes.scale)
        return StagedNetwork(**stages)

    def source_stages(self) -> list[list[Stage]]:
        if self.genes.source == "features":
            return []
        return [[Stage("PCA", [counted(self.features, "component")], self.features)]]


def training_options(problem: Problem) -> dict[str, Sequence[Any]]:
    rows = max(min(problem.rows * 7 // 10, 4000), 1)
    batch = min(max(2 ** round(math.log2(rows / STEPS_AN_EPOCH)), 16), 128)
    narrow = math.prod(problem.shape.sample) <= problem.shape.components
    return {
        "source": ["features"] if narrow else ["features", "components"],
        "batch_size": [batch],
        "lr": [0.003, 0.01, 0.03, 0.1, 0.2],
        "lr_schedule": ["onecycle"],
        "weight_decay": [0.0, 1e-5, 1e-4, 1e-3],
        "augment": [0.0] if narrow else [0.0, 1.0],
    }
