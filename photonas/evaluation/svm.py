"""An RBF support vector machine, tuned on training rows alone. It runs on a worker."""

import math
from itertools import product

import numpy as np

from photonas.data.samples import Selection
from photonas.data.splitter import Splitter
from photonas.evaluation.analysis import Fit
from photonas.tasks.metric import Metric
from photonas.tasks.task import Task

PENALTIES = (1.0, 10.0, 100.0, 0.1)
WIDTHS = (1.0, 0.3, 3.0, 0.1, 10.0, 0.03)
"""Multiples of scikit-learn's default gamma. Of two settings that tie, the earlier wins."""
FOLDS, TUNING_ROWS = 3, 3000
MOST_ROWS, MOST_WORK = 30_000, 1e11
"""Fitting takes about rows² × features, so larger data is subsampled."""


def affordable_rows(rows: int, features: int) -> int:
    return min(rows, MOST_ROWS, max(math.isqrt(int(MOST_WORK / features)), 1000))


def fit(
    train: Selection, splitter: Splitter, test: Selection, task: Task, metric: Metric, seed: int
) -> Fit:
    features, order = math.prod(train.samples.shape.sample), splitter.order(seed)
    rows, tuned = train[order[: affordable_rows(len(train), features)]], order[:TUNING_ROWS]
    penalty, gamma = tune(train[tuned], splitter[tuned], task, metric, seed)
    machine = task.support_vector_machine(metric, C=penalty, gamma=gamma, cache_size=500)
    machine.fit(rows.X.reshape(-1, features), task.loss_targets(rows.y))
    X = test.X.reshape(-1, features)
    predictions = task.machine_predictions(machine, X, metric.probabilities)
    return Fit(predictions, notes={"C": penalty, "gamma": gamma, "rows": len(rows)})


def tune(
    rows: Selection, splitter: Splitter, task: Task, metric: Metric, seed: int
) -> tuple[float, float]:
    """C and gamma, by cross-validation. The distances are computed once for the whole grid."""
    from sklearn.metrics.pairwise import euclidean_distances

    X, y = rows.X.reshape(len(rows), -1), rows.y
    distances = euclidean_distances(X, squared=True).astype(float)
    scale = 1 / (X.shape[1] * float(X.var()) or 1.0)
    fitness = {(penalty, width * scale): 0.0 for width in WIDTHS for penalty in PENALTIES}
    folds = [(fitted, held) for fitted, held in splitter.folds(FOLDS, seed) if np.ptp(y[fitted])]
    for width, (fitted, held) in product(WIDTHS, folds):
        kernel = np.exp(-width * scale * distances[:, fitted])
        inner, outer = kernel[fitted], kernel[held]
        for penalty in PENALTIES:
            machine = task.support_vector_machine(metric, C=penalty, kernel="precomputed")
            machine.fit(inner, task.loss_targets(y[fitted]))
            predictions = task.machine_predictions(machine, outer, metric.probabilities)
            fitness[penalty, width * scale] += metric.fitness(y[held], predictions)
    return max(fitness, key=fitness.__getitem__)
