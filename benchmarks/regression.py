"""The default search's R² beside a tuned SVR, a random forest and gradient boosting.

    python benchmarks/regression.py [--seeds N] [--validation] [--workers N] FILE.csv ...

Each file's last column is the target. All methods get the same split. With --validation the test
rows are thrown away, and a fifth of the others is scored: use that to try a change of a default.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import photonas
from photonas.data.options import DataOptions
from photonas.registry import Registry
from photonas.splits import read_splits

TUNING_ROWS = 2000


def divided(table, seed):
    """As photonas divides it, so that copies of a row stay on one side."""
    held = read_splits(table, DataOptions(task="regression", split_seed=seed), Registry()).test_rows
    return table.drop(table.index[held]), table.iloc[held]


def peers(train, test, seed):
    train = train.sample(frac=1, random_state=seed)
    numbers = pd.get_dummies(pd.concat([train, test]).iloc[:, :-1]).to_numpy(float)
    scaled = StandardScaler().fit(numbers[: len(train)]).transform(numbers)
    X, X_test, y = scaled[: len(train)], scaled[len(train) :], train.iloc[:, -1].to_numpy()
    widths = [factor / X.shape[1] for factor in (0.03, 0.1, 0.3, 1, 3)]
    grid = {"regressor__C": [1, 10, 100], "regressor__gamma": widths}
    svr = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    tuned = GridSearchCV(svr, grid, cv=KFold(3)).fit(X[:TUNING_ROWS], y[:TUNING_ROWS])
    models = (
        svr.set_params(**tuned.best_params_),
        RandomForestRegressor(200, random_state=seed),
        HistGradientBoostingRegressor(random_state=seed),
    )
    return [model.fit(X, y).score(X_test, test.iloc[:, -1]) for model in models]


def measure(table, seed, options):
    train, test = divided(table, seed)
    if options.validation:
        train, test = divided(train, seed)
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as out:
        quiet = {"report": False, "progress": False, "workers": options.workers}
        run = photonas.search(train, test=test, task="regression", out=out, seed=seed, **quiet)
        ours, seconds = run.result["test_score"], time.perf_counter() - started
    return [ours, *peers(train, test, seed), seconds]


def show(name, figures):
    scores = "".join(f"{score:10.4f}" for score in figures[:-1])
    print(f"{name:16}{scores}{figures[-1]:11.0f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--validation", action="store_true")
    options, means = parser.parse_args(), []
    print("table             photonas       SVR    forest  boosting  search, s")
    for path in options.files:
        table = pd.read_csv(path)
        means.append(np.mean([measure(table, seed, options) for seed in range(options.seeds)], 0))
        show(path.name.partition(".")[0], means[-1])
    show("mean", np.mean(means, axis=0))
