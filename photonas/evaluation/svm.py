"""An RBF support vector machine, tuned on training rows alone. It runs on a worker."""

import math
from itertools import product

import numpy as np

from photonas.data.samples import Selection
from photonas.data.splits import stratified_order
from photonas.evaluation.bench import Fit
from photonas.families.job import Metric, class_weights

PENALTIES = (1.0, 10.0, 100.0, 0.1)
WIDTHS = (1.0, 0.3, 3.0, 0.1, 10.0, 0.03)
"""Multiples of scikit-learn's default gamma. Of two settings that tie, the earlier wins."""
FOLDS, TUNING_ROWS = 3, 3000
MOST_ROWS, MOST_WORK = 30_000, 1e11
"""Fitting takes about rows² × features, so larger data is subsampled."""


def affordable_rows(rows: int, features: int) -> int:
    return min(rows, MOST_ROWS, max(math.isqrt(int(MOST_WORK / features)), 1000))


def fit(train: Selection, test: Selection, metric: Metric, seed: int) -> Fit:
    from sklearn.svm import SVC

    features = math.prod(train.samples.shape.sample)
    rows = train[stratified_order(train.y, seed)[: affordable_rows(len(train), features)]]
    penalty, gamma = tune(rows[:TUNING_ROWS], metric)
    machine = SVC(C=penalty, gamma=gamma, class_weight=_balance(metric), cache_size=500)
    machine.fit(rows.X.reshape(-1, features), rows.y)
    right = machine.predict(test.X.reshape(-1, features)) == test.y
    return Fit(right, notes={"C": penalty, "gamma": gamma, "rows": len(rows)})


def tune(rows: Selection, metric: Metric) -> tuple[float, float]:
    """C and gamma, by cross-validation. The distances are computed once for the whole grid."""
    from sklearn.metrics.pairwise import euclidean_distances
    from sklearn.svm import SVC

    X, y = rows.X.reshape(len(rows), -1), rows.y
    distances = euclidean_distances(X, squared=True).astype(float)
    scale = 1 / (X.shape[1] * float(X.var()) or 1.0)
    weights = class_weights(y, rows.samples.shape.classes, metric)[y]
    folds = np.empty(len(y), int)
    folds[np.argsort(y, kind="stable")] = np.arange(len(y)) % FOLDS
    scores = {(penalty, width * scale): 0.0 for width in WIDTHS for penalty in PENALTIES}
    for width, fold in product(WIDTHS, range(FOLDS)):
        held = folds == fold
        if not held.any() or len(set(y[~held])) < 2:
            continue
        kernel = np.exp(-width * scale * distances[:, ~held])
        inner, outer = kernel[~held], kernel[held]
        for penalty in PENALTIES:
            machine = SVC(C=penalty, kernel="precomputed", class_weight=_balance(metric))
            right = machine.fit(inner, y[~held]).predict(outer) == y[held]
            scores[penalty, width * scale] += weights[held] @ right
    return max(scores, key=scores.__getitem__)


def _balance(metric: Metric) -> str | None:
    return "balanced" if metric == "balanced_accuracy" else None
