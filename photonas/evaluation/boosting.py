"""Gradient-boosted trees, tuned on training rows alone. It runs on a worker."""

import math
from typing import Any

from threadpoolctl import threadpool_limits

from photonas.data.samples import Selection
from photonas.data.splitter import Splitter
from photonas.evaluation.analysis import Fit
from photonas.tasks.metric import Metric
from photonas.tasks.task import Task

SETTINGS: tuple[dict[str, Any], ...] = (
    {"max_leaf_nodes": 31, "min_samples_leaf": 20, "max_iter": 100},
    {"max_leaf_nodes": 6, "min_samples_leaf": 5, "max_iter": 100},
    {"max_leaf_nodes": 15, "min_samples_leaf": 10, "max_iter": 300, "max_features": 0.5},
)
"""The first is scikit-learn's default, and wins a tie."""
TUNING_ROWS = 3000
MOST_WIDTH, MOST_WORK = 10_000, 1e8
"""A tree is grown for each output. Limits on features × outputs, and on that × rows."""


def fit(
    train: Selection,
    splitter: Splitter,
    test: Selection,
    task: Task,
    metric: Metric,
    seed: int,
    probabilities: bool = False,
) -> Fit:
    from sklearn.decomposition import PCA

    features, order = math.prod(train.samples.shape.sample), splitter.order(seed)
    kept = min(features, max(MOST_WIDTH // task.outputs, 16))
    order = order[: max(int(MOST_WORK / kept / task.outputs), TUNING_ROWS)]
    X, X_test = (rows.X.reshape(len(rows), -1) for rows in (train[order], test))
    y, aims = train[order].y, task.loss_targets(train[order].y)

    def predictions(options: dict[str, Any], rows: Any, new: Any, wanted: bool) -> Any:
        trees = task.boosting(metric, **options, early_stopping=False, random_state=seed)
        return task.machine_predictions(trees.fit(X[rows], aims[rows]), new, wanted)

    with threadpool_limits(1):
        if kept < features:
            axes = PCA(min(kept, len(X)), random_state=seed).fit(X)
            X, X_test = axes.transform(X), axes.transform(X_test)
        fitted, held = splitter[order[:TUNING_ROWS]].folds(3, seed)[0]
        tried = (predictions(each, fitted, X[held], metric.probabilities) for each in SETTINGS)
        fitness = [metric.fitness(y[held], each) for each in tried]
        best = SETTINGS[fitness.index(max(fitness))]
        notes = best | {"rows": len(X), "features": X.shape[1]}
        return Fit(predictions(best, slice(None), X_test, probabilities), notes=notes)
