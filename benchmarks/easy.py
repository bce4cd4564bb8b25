"""The default search on two tables that logistic regression finds easy, and networks do not.

python benchmarks/easy.py [clusters] [wide]
"""

import sys
import tempfile
import time

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import photonas


def clusters(rng):
    """300 Gaussian clusters of 20 rows in 32 dimensions. A fifth of each is the test."""
    y = np.tile(np.arange(300), 20)
    X = 1.5 * rng.normal(size=(300, 32))[y] + rng.normal(size=(len(y), 32))
    return photonas.Dataset(X[:4800], y[:4800], X[4800:], y[4800:])


def wide(rng):
    """80 training rows of 19,999 columns, of which 400 carry the signal. 200 more are the test."""
    y = np.arange(280) % 2
    X = rng.normal(size=(len(y), 19_999))
    X[:, :400] += 0.7 * y[:, None]
    return photonas.Dataset(X[:80], y[:80], X[80:], y[80:])


if __name__ == "__main__":
    for name in sys.argv[1:] or ("clusters", "wide"):
        data = {"clusters": clusters, "wide": wide}[name](np.random.default_rng(0))
        logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        peer = logistic.fit(data.X, data.y).score(data.X_test, data.y_test)
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as out:
            run = photonas.search(data, task="classification", out=out, report=False)
            print(f"{name}: {run}, {time.perf_counter() - started:.0f} s; logistic {peer:.4f}")
