"""The genetic algorithm of Q-PhotoNAS.

Trial number n is slot n mod P of generation n div P, and its randomness comes from
(seed, generation, slot). The sampler therefore needs no state: a study that is resumed, copied or
shared between processes goes on exactly as it would have.
"""

import operator
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from photonas.errors import InputError, unknown
from photonas.evolution import variation
from photonas.evolution.forecast import Forecast
from photonas.evolution.ranking import best_first
from photonas.optuna_private import set_user_attr
from photonas.space import Genome, SearchSpace

Admits = Callable[[Genome], bool]
Chance = Callable[[str], Random]
"""From a purpose to its random numbers."""
DRAWS = 300
"""The most for one slot."""
REMEMBERED = 400
"""The latest trials that a forecast learns from."""


@dataclass(frozen=True)
class _Lineage:
    """Where one slot's genes come from. `swaps` says which groups take the second parent's."""

    sources: Sequence[Genome] = ()
    parents: Sequence[int] = ()
    mutates: bool = False
    swaps: dict[str, bool] = field(default_factory=dict)


def _label(study: Study, trial: FrozenTrial, **attributes: Any) -> None:
    for name, value in attributes.items():
        set_user_attr(study, trial, name, value)
    trial.user_attrs.update(attributes)  # the objective reads this copy, not the storage


class GroupedGASampler(BaseSampler):
    """Tournament selection, crossover by groups of genes, mutation by gene, and elitism.

    Each trial gets the user attributes `generation`, `slot` and `parents` (trial numbers).

    Args:
        space: The genes and their groups. Any other parameter is a group of its own.
        population: Trials in a generation.
        seed: Fixes every draw. Without one, each sampler draws its own.
        tournament: How many trials compete to be a parent.
        crossover: The probability that a child takes each group from either of two parents.
            Otherwise it copies the first.
        mutation: The probability that a gene mutates: half the time by one step, else to any value.
        elites: How many of the best pass on unchanged. One slot is always left for a child.
        initial: Known genomes, whole or in part, for the first slots of the first generation.
        admits: A new genome for which this is false is drawn again. Elites are not asked about.
        brood: Breed so many children for a slot, and keep the one that earlier trials speak for.
    """

    admits: Admits | None = None
    brood = 1
    _last_forecast: tuple[list[FrozenTrial], Forecast] | None = None

    def __init__(
        self,
        space: SearchSpace | None = None,
        *,
        population: int = 20,
        seed: int | None = None,
        tournament: int = 3,
        crossover: float = 0.75,
        mutation: float = 0.2,
        elites: int = 2,
        initial: Sequence[Genome] = (),
        admits: Admits | None = None,
        brood: int = 1,
    ) -> None:
        if min(population, tournament, brood) < 1 or elites < 0:
            raise InputError(
                "population, tournament and brood must be at least 1, and elites at least 0."
            )
        if not (0 <= crossover <= 1 and 0 <= mutation <= 1):
            raise InputError("crossover and mutation are probabilities, from 0 to 1.")
        if len(initial) > population:
            raise InputError(f"{len(initial)} initial genomes exceed the population, {population}.")
        self.space = SearchSpace([]) if space is None else space
        self.population = population
        self.seed = secrets.randbits(32) if seed is None else seed
        self.tournament = tournament
        self.crossover = crossover
        self.mutation = mutation
        self.elites = min(elites, population - 1)
        self.initial = [dict(genome) for genome in initial]
        self.admits = admits
        self.brood = brood
        self._last_ranking: tuple[list[FrozenTrial], list[FrozenTrial]] = [], []
        for genome in self.initial if space else ():
            self._check_initial(genome)

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        generation, slot = divmod(trial.number, self.population)
        _label(study, trial, generation=generation, slot=slot)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        if self.space:
            return dict(self.space.distributions)
        pool = self._pool(study, trial.number)
        return dict(pool[0].distributions) if pool else {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        for lineage, genome in self._draws(study, trial.number, search_space):
            given = len(lineage.sources) == 1 and not lineage.mutates
            whole = given and lineage.sources[0].keys() >= genome.keys()
            if not self.admits or whole or self.admits(genome):
                break
        if lineage.parents:
            _label(study, trial, parents=lineage.parents)
        return genome

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        rng = partial(self._rng, trial.number, 0)
        lineage = self._lineage(self._ranked(study, trial.number), trial.number, rng)
        return self._inherit(lineage, param_name, param_distribution, rng)

    def _draws(
        self, study: Study, number: int, space: dict[str, BaseDistribution]
    ) -> Iterator[tuple[_Lineage, dict[str, Any]]]:
        """A slot's possible genomes, in the order in which to offer them."""
        ranked = self._ranked(study, number)

        def drawn(rng: Chance) -> tuple[_Lineage, dict[str, Any]]:
            lineage = self._lineage(ranked, number, rng)
            return lineage, {n: self._inherit(lineage, n, each, rng) for n, each in space.items()}

        first = drawn(partial(self._rng, number, 0))
        if self.brood == 1 or not (first[0].mutates and space):
            yield first
            yield from (drawn(partial(self._rng, number, draw)) for draw in range(1, DRAWS))
            return
        forecast, stream = self._forecast(study, number, space), self._rng(number, 0, "brood")
        for _ in range(0, DRAWS, self.brood):
            children = [drawn(lambda purpose: stream) for _ in range(self.brood)]
            yield from (children[n] for n in forecast.order([genome for _, genome in children]))

    def _forecast(self, study: Study, number: int, space: dict[str, BaseDistribution]) -> Forecast:
        """Made once for a generation."""
        ranked = self._ranked(study, number)
        if not self._last_forecast or self._last_forecast[0] is not ranked:
            earlier = study.get_trials(deepcopy=False)[: number - number % self.population]
            scored = [trial for trial in earlier if trial.values is not None][-REMEMBERED:]
            self._last_forecast = ranked, Forecast(best_first(scored, study.directions), space)
        return self._last_forecast[1]

    def _check_initial(self, genome: Genome) -> None:
        for name, value in genome.items():
            if name not in self.space:
                raise unknown("gene", name, self.space)
            if value not in self.space[name].options:
                raise unknown(f"option of {name}", value, self.space[name].options)

    def _rng(self, number: int, draw: int, purpose: str) -> Random:
        generation, slot = divmod(number, self.population)
        return Random(f"{self.seed} {generation} {slot} {purpose}" + f" {draw}" * (draw > 0))

    def _pool(self, study: Study, number: int) -> list[FrozenTrial]:
        """The last generation's trials that have a value.

        Older trials stand in for those that are still running, or for a generation without any.
        """
        trials = study.get_trials(deepcopy=False)
        end = number - number % self.population
        last = trials[max(end - self.population, 0) : end]
        pool = [trial for trial in last if trial.values is not None]
        missing = sum(not trial.state.is_finished() for trial in last) if pool else self.population
        for stop in range(end - self.population, 0, -self.population):
            if missing <= 0:
                break
            older = best_first(trials[stop - self.population : stop], study.directions)[:missing]
            pool += older
            missing -= len(older)
        return pool

    def _ranked(self, study: Study, number: int) -> list[FrozenTrial]:
        """Sorted once for a generation, not for each slot. A finished trial never changes."""
        pool, (known, ranked) = self._pool(study, number), self._last_ranking
        if len(pool) != len(known) or not all(map(operator.is_, pool, known, strict=True)):
            ranked = best_first(pool, study.directions)
            self._last_ranking = pool, ranked
        return ranked

    def _lineage(self, ranked: Sequence[FrozenTrial], number: int, chance: Chance) -> _Lineage:
        if number < len(self.initial):
            return _Lineage([self.initial[number]])
        if not ranked:
            return _Lineage()
        slot = number % self.population
        if slot < min(self.elites, len(ranked)):
            return _Lineage([ranked[slot].params], [ranked[slot].number])
        rng = chance("parents")
        entrants = min(self.tournament, len(ranked))
        parents = [
            ranked[min(rng.sample(range(len(ranked)), entrants))]
            for _ in range(2 if rng.random() < self.crossover else 1)
        ]
        return _Lineage([p.params for p in parents], [p.number for p in parents], mutates=True)

    def _inherit(
        self, lineage: _Lineage, name: str, distribution: BaseDistribution, chance: Chance
    ) -> Any:
        rng = chance(f"gene {name}")
        sources = lineage.sources
        group = f"group {self.space[name].group}" if name in self.space else f"alone {name}"
        if len(sources) == 2:
            if group not in lineage.swaps:
                lineage.swaps[group] = chance(group).random() < 0.5
            sources = sources[::-1] if lineage.swaps[group] else sources
        values = [s[name] for s in sources if name in s and variation.allows(distribution, s[name])]
        if not values:
            return variation.draw(distribution, rng)
        if not lineage.mutates or rng.random() >= self.mutation:
            return values[0]
        if rng.random() < 0.5:
            return variation.step(distribution, values[0], rng)
        return variation.draw(distribution, rng)
