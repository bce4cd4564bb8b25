"""The default search beside a tuned RBF SVM and an MLP, on the same splits of some tables.

python benchmarks/tables.py iris wine breast_cancer FILE.csv ...
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import photonas

TUNING_ROWS = 4000


def read(name):
    if not Path(name).exists():
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    table = pd.read_csv(name)
    return table.iloc[:, :-1].to_numpy(), pd.factorize(table.iloc[:, -1], sort=True)[0]


def peers(X, y, X_test, y_test, seed):
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    grid = {"C": [0.1, 1, 10, 100], "gamma": [factor / X.shape[1] for factor in (0.1, 0.3, 1, 3)]}
    tuned = GridSearchCV(SVC(), grid, cv=3, n_jobs=-1).fit(X[:TUNING_ROWS], y[:TUNING_ROWS])
    mlp = MLPClassifier((100, 100), max_iter=1000, early_stopping=len(y) > 1000, random_state=seed)
    return [model.fit(X, y).score(X_test, y_test) for model in (SVC(**tuned.best_params_), mlp)]


if __name__ == "__main__":
    print("table                photonas     SVM     MLP  test rows  search, s")
    for name in sys.argv[1:]:
        rows = []
        for seed in range(3):
            X, y = read(name)
            X, X_test, y, y_test = train_test_split(
                X, y, test_size=0.2, stratify=y, random_state=seed
            )
            started = time.perf_counter()
            with tempfile.TemporaryDirectory() as out:
                data = photonas.Dataset(X, y, X_test, y_test)
                run = photonas.search(data, out=out, seed=seed, report=False, progress=False)
                ours, seconds = run.result["test_accuracy"], time.perf_counter() - started
            rows.append([ours, *peers(X, y, X_test, y_test, seed), seconds])
        *accuracies, seconds = np.mean(rows, axis=0)
        figures = "".join(f"{accuracy:8.4f}" for accuracy in accuracies)
        print(f"{Path(name).stem:21}{figures}{len(y_test):11}{seconds:11.0f}", flush=True)
