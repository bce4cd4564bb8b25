"""The checks of a family of models, and of a metric."""

import pickle
from typing import Any

import cloudpickle
import numpy as np

from photonas import api
from photonas.contracts import (
    Dataset,
)
from photonas.families.family import Candidate, Stage
from photonas.runs.run import snapshot
from photonas.tasks.classification import Classification
from photonas.tasks.metric import Metric
from photonas.tasks.regression import Regression
from photonas.testing.common import NAME, Offer, blobs, require, small_run

EXAMPLES = {task.name: task for task in (Classification("abc"), Regression(1.0, 1.0))}


def check_family(family: type[Candidate]) -> None:
    """In small real searches, for each task, it learns, repeats, is stored and can be drawn."""
    try:
        family = pickle.loads(cloudpickle.dumps(family))
    except Exception as error:
        raise AssertionError(f"It cannot be pickled for a worker: {error}") from error
    classes = blobs(4)
    for data in (classes, Dataset(classes.X, 100 + 10 * classes.X.sum(1))):
        first, second = (_search(family, data) for _ in range(2))
        require(np.array_equal(first, second), "The same seed gave another model. Use `seed`.")


def _search(family: type[Candidate], data: Dataset) -> Any:
    """The saved model's predictions."""
    options = {"family": NAME, "preset": "default", "population": 4, "generations": 1}
    options |= {"proxy": "short-training", "proxy_epochs": 10, "finalists": 0, "final_epochs": 40}
    with small_run(api.search, data, Offer(family=family), **options) as run:
        state = snapshot(run)
        result, errors = state.finished(), [t.user_attrs.get("error") for t in run.study.trials]
        require(not any(errors), f"A genome of its own space failed. {max(errors, key=bool)}")
        require(
            (result.test_score or 0) > (result.constant_score or 0),
            f"On an easy {result.task} it does no better than a constant answer.",
        )
        stored = np.loadtxt(state.folder.test_predictions, delimiter=",", skiprows=1, ndmin=2)
        predicted = run.predict(data.X[stored[:, 0].astype(int)])
        require(
            np.allclose(predicted, stored[:, 2], rtol=1e-4),
            "A row's prediction depends on its target, on other rows, or on more than the weights.",
        )
        require(state.candidate.cost() > 0, "`cost` must be above 0.")
        stages = [stage for step in state.candidate.stages() for stage in step]
        whole = stages and all(isinstance(stage, Stage) for stage in stages)
        require(whole, "`stages` must give a list of steps, each a list of photonas.Stage.")
        return predicted


def check_metric(metric: Metric) -> None:
    """It gives a finite number, and prefers the right answers to shuffled ones."""
    require(metric.task in EXAMPLES, f"`task` is one of {', '.join(EXAMPLES)}.")
    task, targets = EXAMPLES[metric.task], np.arange(60) % 3
    right = task.ideal_outputs(targets)
    shuffled = np.random.default_rng(0).permutation(right)
    good, bad = (metric.fitness(targets, task.predictions(each)) for each in (right, shuffled))
    require(np.isfinite([good, bad]).all(), "It must give a finite number.")
    require(good > bad, "It prefers shuffled answers to right ones. See `higher_is_better`.")
