"""Ranking the best candidates again. The highest of hundreds of noisy scores is mostly luck.

Each finalist is trained for longer, with fresh seeds, on fresh folds of the training rows. If the
plan leaves the length of the full training open, it is chosen here too. The longest costs the most
and seldom wins, so only the leaders try it, and only if the longest so far is ahead.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from operator import attrgetter

import numpy as np
from optuna.trial import FrozenTrial

from photonas.data.samples import Selection
from photonas.data.splits import stratified_order
from photonas.families.job import Outcome
from photonas.progress import Progress, Update
from photonas.searching.experiment import Experiment
from photonas.searching.plan import FOLDS

LEADERS = 2


@dataclass(frozen=True)
class Standing:
    """A finalist trained for `epochs`: its metric and its loss, averaged over the folds."""

    trial: int
    epochs: int
    metric: float
    loss: float

    @property
    def badness(self) -> float:
        """The error rate is what counts, but on few rows only the loss tells two models apart."""
        return 1 - self.metric + self.loss / 2


def rerank(
    experiment: Experiment, finalists: Mapping[int, FrozenTrial], progress: Progress
) -> list[Standing]:
    """The best first. A finalist that fails in any fold is left out."""
    *shorter, longest = experiment.plan.finalist_epochs
    with progress.stage(f"Ranking {len(finalists)} finalists") as watch:
        standings = _rank(experiment, finalists.values(), shorter or [longest], watch)
    if shorter and standings and standings[0].epochs == shorter[-1]:
        leaders = [finalists[s.trial] for s in standings if s.epochs == shorter[-1]][:LEADERS]
        with progress.stage(f"Trying the leaders for {longest} epochs") as watch:
            standings += _rank(experiment, leaders, [longest], watch)
    return sorted(standings, key=attrgetter("badness"))


def _folds(experiment: Experiment) -> list[tuple[Selection, Selection]]:
    """At most one for each generation: a short search should be a quick one."""
    plan = experiment.plan
    rows = experiment.train[stratified_order(experiment.train.y, (experiment.settings.seed, 1))]
    stretches = np.array_split(np.arange(len(rows)), min(FOLDS, len(rows)))[::-1]
    return [
        (
            rows[np.delete(np.arange(len(rows)), held)[: plan.finalist_rows]],
            rows[held[: plan.validation_rows]],
        )
        for held in stretches[: min(plan.finalist_folds, plan.generations)]
    ]


def _rank(
    experiment: Experiment, trials: Iterable[FrozenTrial], lengths: Sequence[int], watch: Update
) -> list[Standing]:
    entries, folds = list(product(trials, lengths)), _folds(experiment)
    jobs = [
        replace(
            experiment.job(experiment.blueprint(trial.params), *fold, epochs),
            seed=experiment.settings.seed + 1 + number,
        )
        for trial, epochs in entries
        for number, fold in enumerate(folds)
    ]
    outcomes = iter(experiment.service.run(jobs, watch=watch))
    standings = [
        _standing(trial, epochs, [next(outcomes) for _ in folds]) for trial, epochs in entries
    ]
    return sorted((s for s in standings if math.isfinite(s.badness)), key=attrgetter("badness"))


def _standing(trial: FrozenTrial, epochs: int, outcomes: Sequence[Outcome]) -> Standing:
    last = [(math.nan,) * 2 if o.error else (o.curve[-1], o.validation_loss[-1]) for o in outcomes]
    return Standing(trial.number, epochs, *np.mean(last, axis=0).tolist())
