"""Cross-validations of two models that are equally good. `benchmarks/intervals.py` runs many.

Each model sees its own half of the features, and the halves tell as much about the label.
"""

import numpy as np

from photonas.data.splitter import Splitter
from photonas.tasks.classification import Classification
from photonas.tasks.intervals import across_folds
from photonas.tasks.metric import Predictions
from photonas.tasks.regression import Regression

FEATURES = 4


def least_squares(X, y, new, rng):
    """It hardly depends on which rows it is given."""
    return np.c_[new, np.ones(len(new))] @ np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0]


def nearest_row(X, y, new, rng):
    """It depends on every one."""
    return y[(np.square(X).sum(1) - 2 * new @ X.T).argmin(1)]


def lucky_search(X, y, new, rng):
    """As a search, it comes out better in one fold and worse in the next."""
    chosen = rng.permutation(FEATURES)[: rng.integers(1, FEATURES + 1)]
    return least_squares(X[:, chosen], y, new[:, chosen], rng)


LEARNERS = least_squares, nearest_row, lucky_search


def verdict(seed, learner, metric, ties=None, rows=200, folds=5, handicap=1.0):
    """`handicap` scales the signal in the second model's features."""
    rng = np.random.default_rng(seed)
    task = Regression(0, 1) if metric in Regression.metrics else Classification([0, 1])
    metric, groups = task.metrics[metric], np.arange(rows) // (5 if ties == "groups" else 1)
    y = rng.normal(size=rows)[groups]
    y = (y > 0).astype(int) if task.classes else y
    noise = (
        rng.normal(size=(2, rows, FEATURES))[:, groups] + rng.normal(size=(2, rows, FEATURES)) / 3
    )
    halves = y[:, None] * np.array([0.7, 0.7 * handicap])[:, None, None] + noise
    time = np.arange(rows) if ties == "time" else None
    splitter = Splitter(task.strata(y), groups if ties == "groups" else None, time)

    leads, divisions = [], splitter.folds(folds, seed)
    for train, held in divisions:
        answers = [learner(X[train], y[train], X[held], rng) for X in halves]
        if task.classes:
            both = [task.predictions(np.c_[np.zeros(len(a)), 4 * (a - 0.5)]) for a in answers]
        else:
            both = [Predictions(each) for each in answers]
        blocks = np.unique(groups[held], return_inverse=True)[1]
        leads.append(task.difference(metric, y[held], both[:1], both[1:], blocks))
    train_rows, test_rows = np.sum([list(map(len, each)) for each in divisions], 0)
    return across_folds(leads, test_rows / train_rows).verdict
