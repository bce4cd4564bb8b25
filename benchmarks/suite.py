"""The default search beside its peers, on several splits of each table of a suite.

    python benchmarks/suite.py OUT FOLDER [--methods ...] [--portfolios DIR]

FOLDER has the subfolders classification and regression. Each table's last column is its target.
Every method gets one core and the same split, and FLAML (pip install flaml lightgbm xgboost-cpu)
gets the time that our search took. --portfolios is the OUT of portfolio.py: each table is then
searched from a portfolio that was made without it. Results are kept, so the script resumes.
"""

import argparse
import json
import tempfile
import time
from itertools import product
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn import ensemble, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import photonas
from photonas.data.options import DataOptions
from photonas.registry import Registry
from photonas.splits import read_splits

TUNING_ROWS = 2000
METRICS = {"classification": "accuracy", "regression": "r2"}
OURS = {"photonas": {}, "first": {"generations": 1}}
PEERS = "svm", "forest", "boosting", "flaml"


def tables(folder):
    return {path.name.partition(".")[0]: path for path in sorted(folder.glob("*/*.csv*"))}


def test_rows(table, task, split):
    """As photonas divides it, so that copies of a row stay on one side."""
    return read_splits(table, DataOptions(task=task, split_seed=split), Registry()).test_rows


def ours(method, train, test, task, seed):
    options = {"task": task, "metric": METRICS[task], "seed": seed} | OURS[method]
    with tempfile.TemporaryDirectory() as out:
        quiet = {"report": False, "progress": False, "workers": 0}
        run = photonas.search(train, test=test, out=out, **options, **quiet)
        result = run.result
    circuit = photonas.CircuitDescription(
        *(result[name] for name in ("inputs", "modes", "photons")), survival=result["survival"]
    )
    estimate = Registry().get("qpu", "ascella").estimate(circuit)
    kept = {name: result.get(name) for name in ("genome", "trial", "final_epochs", "generations")}
    chip = estimate.quantum_ms / 1000 if estimate.fits else None
    return {"score": result["test_score"], "chip_seconds": chip} | kept


def tuned_svm(X, y, task):
    grid = {"C": [0.1, 1, 10, 100], "gamma": [f / X.shape[1] for f in (0.03, 0.1, 0.3, 1, 3)]}
    model = svm.SVC()
    if task == "regression":
        model = TransformedTargetRegressor(svm.SVR(), transformer=StandardScaler())
        grid = {f"regressor__{name}": values for name, values in grid.items()}
    search = GridSearchCV(model, grid, cv=3, refit=False).fit(X[:TUNING_ROWS], y[:TUNING_ROWS])
    return model.set_params(**search.best_params_)


def peer(method, train, test, task, seed, seconds):
    train = train.sample(frac=1, random_state=seed)
    numbers = pd.get_dummies(pd.concat([train, test]).iloc[:, :-1]).to_numpy(float)
    scaled = StandardScaler().fit(numbers[: len(train)]).transform(numbers)
    X, X_test = scaled[: len(train)], scaled[len(train) :]
    y, y_test = (part.iloc[:, -1].to_numpy() for part in (train, test))
    kind = "Regressor" if task == "regression" else "Classifier"
    if task == "classification":
        y, y_test = y.astype(str), y_test.astype(str)
    if method == "svm":
        model = tuned_svm(X, y, task)
    elif method == "forest":
        model = getattr(ensemble, f"RandomForest{kind}")(200, random_state=seed)
    elif method == "boosting":
        model = getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=seed)
    else:
        from flaml import AutoML

        options = {"task": task, "metric": METRICS[task], "n_jobs": 1, "verbose": 0}
        model = AutoML(time_budget=seconds, seed=seed, **options)
    model.fit(X, y)
    score = r2_score if task == "regression" else accuracy_score
    return {"score": score(y_test, model.predict(X_test))}


def measure(name, path, split, method, options):
    def stored(method):
        return options.out / f"{name}-{split}-{method}.json"

    if not stored(method).exists():
        table, task = pd.read_csv(path), path.parent.name
        held = test_rows(table, task, split)
        case = method, table.drop(table.index[held]), table.iloc[held], task, split
        if method in OURS and options.portfolios:
            from photonas.families import portfolio

            portfolio.FILE = options.portfolios / f"without-{name}.json"
        allowed = method == "flaml" and json.loads(stored("photonas").read_text())["seconds"]
        started = time.perf_counter()
        with threadpool_limits(1):
            found = ours(*case) if method in OURS else peer(*case, allowed)
        stored(method).write_text(json.dumps(found | {"seconds": time.perf_counter() - started}))
    return json.loads(stored(method).read_text())


def lead(differences):
    half = stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences)
    return f"{100 * differences.mean():+.2f} ± {100 * half:.2f} points"


def show(results):
    scores = results.pivot_table("score", ["task", "table"], "method", sort=False)
    print(scores.round(4).to_string())
    rivals = scores.drop(columns="first", errors="ignore")
    regrets = rivals.rsub(rivals.max(axis=1), axis=0)
    print("mean score", scores.groupby("task").mean().round(4), sep="\n")
    print("mean regret", regrets.groupby("task").mean().round(4), sep="\n")
    print("median seconds", results.groupby("method").seconds.median().round(1), sep="\n")
    if "photonas" in scores:
        for other in scores.columns.drop("photonas"):
            print(f"photonas less {other}, over the tables:", lead(scores.photonas - scores[other]))
        chip = results[results.method == "photonas"].chip_seconds
        print(f"under a second a sample on Ascella: {(chip < 1).sum()} of {len(chip)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", default=[*OURS, *PEERS])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--portfolios", type=Path)
    parser.add_argument("--processes", type=int, default=-1)
    options, rows = parser.parse_args(), []
    options.out.mkdir(parents=True, exist_ok=True)
    cases = list(product(range(options.splits), tables(options.folder).items()))
    for method in options.methods:
        calls = (delayed(measure)(*table, split, method, options) for split, table in cases)
        for (_, (name, path)), found in zip(cases, Parallel(options.processes)(calls), strict=True):
            rows.append({"task": path.parent.name, "table": name, "method": method} | found)
    show(pd.DataFrame(rows))
