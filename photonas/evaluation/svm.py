"""An RBF support vector machine, tuned on training rows alone. It runs on a worker."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from photonas.data.samples import Selection
from photonas.data.splitter import Division, Splitter
from photonas.evaluation.analysis import Fit
from photonas.tasks.classification import log_loss
from photonas.tasks.metric import Metric, Predictions
from photonas.tasks.task import Task

PENALTIES = (1.0, 10.0, 100.0, 0.1)
WIDTHS = (1.0, 0.3, 3.0, 0.1, 10.0, 0.03)
"""Multiples of scikit-learn's default gamma. Of two settings that tie, the earlier wins."""
POWERS = np.geomspace(0.05, 10, 48)
FOLDS, TUNING_ROWS = 3, 3000
MOST_ROWS, MOST_WORK = 30_000, 3e10
KERNEL_OVERHEAD = 250
"""A value of the kernel takes libsvm as long as so many more features would."""


class Tuned(NamedTuple):
    """`support` is the share of the rows that became support vectors."""

    penalty: float
    gamma: float
    support: float


def affordable_rows(rows: int, features: int, support: float) -> int:
    """A fit compares every support vector with every row, so large data is subsampled."""
    work = support * (features + KERNEL_OVERHEAD)
    if rows**2 * work > MOST_WORK:
        rows = min(rows, max(math.isqrt(int(MOST_WORK / work)), 1000))
    return min(rows, MOST_ROWS)


def fit(
    train: Selection,
    splitter: Splitter,
    test: Selection,
    task: Task,
    metric: Metric,
    seed: int,
    probabilities: bool = False,
) -> Fit:
    features, order = math.prod(train.samples.shape.sample), splitter.order(seed)
    tuned = order[:TUNING_ROWS]
    penalty, gamma, support = tune(train[tuned], splitter[tuned], task, metric, seed)
    rows = train[order[: affordable_rows(len(train), features, support)]]

    def answers(fitted: Selection, new: Selection) -> Predictions:
        machine = task.support_vector_machine(metric, C=penalty, gamma=gamma, cache_size=500)
        machine.fit(fitted.X.reshape(-1, features), task.loss_targets(fitted.y))
        return task.machine_predictions(machine, new.X.reshape(-1, features), probabilities)

    predictions, some = answers(rows, test), train[tuned]
    if predictions.probabilities is not None and (folds := _folds(some.y, splitter[tuned], seed)):
        unseen = Predictions.joined([answers(some[fitted], some[held]) for fitted, held in folds])
        targets = np.concatenate([some[held].y for _, held in folds])
        power = _best_power(unseen.required_probabilities(), targets)
        predictions = Predictions(predictions.values, _raised(predictions.probabilities, power))
    return Fit(predictions, notes={"C": penalty, "gamma": gamma, "rows": len(rows)})


def tune(rows: Selection, splitter: Splitter, task: Task, metric: Metric, seed: int) -> Tuned:
    """C and gamma, by cross-validation. The distances are computed once for the whole grid."""
    from sklearn.metrics.pairwise import euclidean_distances

    X, y = rows.X.reshape(len(rows), -1), rows.y
    distances = euclidean_distances(X, squared=True).astype(float)
    scale = 1 / (X.shape[1] * float(X.var()) or 1.0)
    fitness = {(penalty, width * scale): 0.0 for width in WIDTHS for penalty in PENALTIES}
    support = dict.fromkeys(fitness, 1.0)
    for width, (fitted, held) in product(WIDTHS, _folds(y, splitter, seed)):
        kernel = np.exp(-width * scale * distances[:, fitted])
        inner, outer = kernel[fitted], kernel[held]
        for penalty in PENALTIES:
            machine = task.support_vector_machine(metric, C=penalty, kernel="precomputed")
            machine.fit(inner, task.loss_targets(y[fitted]))
            predictions = task.machine_predictions(machine, outer, metric.probabilities)
            fitness[penalty, width * scale] += metric.fitness(y[held], predictions)
            support[penalty, width * scale] = len(machine.support_) / len(fitted)
    best = max(fitness, key=fitness.__getitem__)
    return Tuned(*best, support[best])


def _folds(y: NDArray, splitter: Splitter, seed: int) -> list[Division]:
    return [(fitted, held) for fitted, held in splitter.folds(FOLDS, seed) if np.ptp(y[fitted])]


def _best_power(probabilities: NDArray, targets: NDArray) -> float:
    """Temperature scaling. Margins are no logits, and as such would give an unfair log loss."""
    return min(POWERS, key=lambda power: log_loss(targets, _raised(probabilities, power)))


def _raised(probabilities: NDArray, power: float) -> NDArray:
    odds = (probabilities / probabilities.max(1, keepdims=True)) ** power
    return odds / odds.sum(1, keepdims=True)
