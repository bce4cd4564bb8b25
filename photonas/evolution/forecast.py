"""A guess at a new genome's rank, from the trials that share genes with it.

It is kernel ridge regression. Two genomes that differ in a share h of their genes have the
similarity exp(−h / REACH). The guess averages many noisy scores, so a lucky one misleads it little.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial

from photonas.evolution import variation
from photonas.space import Genome

REACH, NOISE = 1.0, 0.05


class Forecast:
    def __init__(
        self, ranked: Sequence[FrozenTrial], space: Mapping[str, BaseDistribution]
    ) -> None:
        """`ranked` has the best first."""
        self._space = {name: each for name, each in space.items() if not each.single()} or space
        self._ordered = np.array([_is_ordered(each) for each in self._space.values()])
        self._known, first = np.unique(
            self._places([trial.params for trial in ranked]), axis=0, return_index=True
        )
        # Squared, since it matters more to tell the good from the best than from the bad.
        merit = (1 - first / len(ranked)) ** 2
        similarities = self._similarities(self._known) + NOISE * np.eye(len(first))
        self._weights = np.linalg.solve(similarities, merit - merit.mean())

    def order(self, genomes: Sequence[Genome]) -> list[int]:
        """Their positions, the most promising first. One that has been tried promises nothing."""
        near = self._similarities(self._places(genomes))
        promise = np.where(near.max(1) < 1, near @ self._weights, -np.inf)
        return np.argsort(-promise.round(9), kind="stable").tolist()

    def _places(self, genomes: Sequence[Genome]) -> NDArray:
        genes = self._space.items()
        return np.array([[variation.place(d, g.get(name)) for name, d in genes] for g in genomes])

    def _similarities(self, places: NDArray) -> NDArray:
        gaps = np.abs(places[:, None] - self._known[None])
        differences = np.where(self._ordered, np.sqrt(gaps), gaps > 0)
        return np.exp(-differences.mean(-1) / REACH)


def _is_ordered(distribution: BaseDistribution) -> bool:
    """Whether neighbouring values are alike, as numbers are and names are not."""
    if isinstance(distribution, CategoricalDistribution):
        return not any(isinstance(choice, str) for choice in distribution.choices)
    return True
