"""Ranking the best candidates again. The highest of hundreds of noisy scores is mostly luck.

Each finalist is trained for longer, with fresh seeds, on fresh folds of the training rows. If the
plan leaves the length of the full training open, it is chosen here too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from optuna.trial import FrozenTrial

from photonas.data.splits import stratified_order
from photonas.study.experiment import Experiment
from photonas.study.plan import FOLDS
from photonas.study.progress import Update
from photonas.training.job import Outcome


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
    experiment: Experiment, finalists: Sequence[FrozenTrial], watch: Update
) -> list[Standing]:
    """The best first. A finalist that fails in any fold is left out."""
    plan, seed = experiment.plan, experiment.settings.seed
    rows = experiment.train[stratified_order(experiment.train.y, (seed, 1))]
    stretches = np.array_split(np.arange(len(rows)), min(FOLDS, len(rows)))[::-1][
        : plan.finalist_folds
    ]
    folds = [
        (
            rows[np.delete(np.arange(len(rows)), held)[: plan.finalist_rows]],
            rows[held[: plan.validation_rows]],
        )
        for held in stretches
    ]
    entries = list(product(finalists, plan.finalist_epochs))
    jobs = [
        replace(
            experiment.job(experiment.blueprint(trial.params), *fold, epochs),
            seed=seed + 1 + number,
        )
        for trial, epochs in entries
        for number, fold in enumerate(folds)
    ]
    outcomes = iter(experiment.service.run(jobs, watch=watch))
    standings = [
        _standing(trial, epochs, [next(outcomes) for _ in folds]) for trial, epochs in entries
    ]
    return sorted((s for s in standings if math.isfinite(s.badness)), key=lambda s: s.badness)


def _standing(trial: FrozenTrial, epochs: int, outcomes: Sequence[Outcome]) -> Standing:
    last = [(math.nan,) * 2 if o.error else (o.curve[-1], o.validation_loss[-1]) for o in outcomes]
    return Standing(trial.number, epochs, *np.mean(last, axis=0).tolist())
