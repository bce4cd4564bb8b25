"""Searches at equal training compute, judged by their winners' retrained test accuracy.

    python benchmarks/searches.py OUT --fashion DIR --magic FILE.csv

Compute is counted in multiply-adds, as a share of what the paper's whole search takes on the same
data and seed. Each search's result is kept under OUT, so the script resumes.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

import photonas
from photonas.registry import Registry
from photonas.runs.journal import Recorder
from photonas.runs.trials import winners
from photonas.searching.coordinator import Coordinator
from photonas.searching.objective import session_in_memory
from photonas.searching.winner import find_winner
from photonas.settings import Settings

SEEDS = {"digits": range(5), "fashion": range(5), "magic": range(5), "clusters": range(10)}
SHARES = {"1/3": 1 / 3, "1": 1}
PAPER = {"preset": "paper"}
SEARCHES = {
    "paper's GA": PAPER,
    "TPE": PAPER | {"sampler": "tpe"},
    "NSGA-II": PAPER | {"sampler": "nsga2", "generations": 16},
    "random": PAPER | {"sampler": "random", "generations": 16},
    "default": {},
    "default, TPE": {"sampler": "tpe"},
    "default, random": {"sampler": "random"},
    "default, one generation": {"generations": 1},
    "default, no finalists": {"generations": 1, "finalists": 0},
}


def dataset(name, options, seed):
    """Each has as many training rows as Digits. The others have far larger test sets."""
    if name == "digits":
        return name
    if name == "fashion":  # averaged down to 9 × 9
        data = Registry().get("dataset", "fashion-mnist")(options.fashion)
        X, y = data.X_test[:, :27, :27].reshape(-1, 9, 3, 9, 3).mean((2, 4)), data.y_test
    elif name == "clusters":  # so many classes that most of the paper's genomes cannot learn them
        shape = {"n_informative": 8, "n_redundant": 0, "n_classes": 30, "n_clusters_per_class": 1}
        X, y = make_classification(11_437, 8, **shape, class_sep=2, flip_y=0, random_state=0)
    else:
        table = pd.read_csv(options.magic)
        X, y = table.iloc[:, :-1].to_numpy(), table.iloc[:, -1].to_numpy(str)
    X, X_test, y, y_test = train_test_split(X, y, train_size=1437, stratify=y, random_state=seed)
    return photonas.Dataset(X, y, X_test, y_test)


def retrained(session, genome, epochs):
    job, test = session.full_job(session.setup.candidate(genome), epochs), session.parts.test
    job = replace(job, validation=test[:1])  # no curve is needed
    [outcome] = session.dispatcher.run([job])
    return float(np.mean(session.predict(job.candidate, outcome.weights, test)[0].values == test.y))


def run(data, seed, search, options):
    """The compute, and the accuracy of the winner or of the best so far at each share."""
    path = options.out / f"{data} {seed} {search}.json"
    if path.exists():
        return json.loads(path.read_text())
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    settings = {"data": dataset(data, options, seed), "seed": seed} | SEARCHES[search]
    session, scratch = session_in_memory(Settings.parse(settings)), path.with_suffix("")
    with Recorder(None, "search", {"fitness": "maximize"}) as recorder:
        study = Coordinator(session, recorder, scratch).run()
    winner = find_winner(session, study, scratch)
    work = session.dispatcher.work
    if search.startswith("default"):
        result = {"work": work, "all": retrained(session, winner.genome, winner.epochs)}
    else:
        whole = work if search == "paper's GA" else run(data, seed, "paper's GA", options)["work"]
        rows = session.setup.plan.proxy_rows * session.setup.plan.proxy_epochs
        spent = np.cumsum(
            [
                rows * session.setup.candidate(t.params).cost() * ("repeat_of" not in t.user_attrs)
                for t in study.trials
            ]
        )
        result, scores = {"work": work}, {}
        for name in ("1/3", "1") if len(study.trials) == 600 else ("1/3",):
            best = next(t for t in winners(study) if spent[t.number] <= SHARES[name] * whole)
            if best.number not in scores:
                scores[best.number] = retrained(session, best.params, winner.epochs)
            result[name] = scores[best.number]
    path.write_text(json.dumps(result))
    return result


def run_all(data, seed, options):
    return {search: run(data, seed, search, options) for search in SEARCHES}


def interval(values):
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{100 * np.mean(values):.2f} ± {100 * half:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("out", "--fashion", "--magic"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    cases = [(data, seed) for data, seeds in SEEDS.items() for seed in seeds]
    with ProcessPoolExecutor(options.processes, get_context("spawn")) as pool:
        futures = {key: pool.submit(run_all, *key, options) for key in cases}
    for data, seeds in SEEDS.items():
        results = [futures[data, seed].result() for seed in seeds]
        rivals = [np.array([r[name]["1"] for r in results]) for name in ("paper's GA", "TPE")]
        rivals.append(np.array([result["random"]["1/3"] for result in results]))
        print(f"{data}: compute; accuracy, %; less the whole GA's, the whole TPE's and random's")
        for search in SEARCHES:
            share = np.mean([r[search]["work"] / r["paper's GA"]["work"] for r in results])
            for point in [name for name in results[0][search] if name != "work"]:
                values = np.array([result[search][point] for result in results])
                compute = f"{share:.2f}" if point == "all" else point
                figures = (interval(values - other) for other in (0, *rivals))
                print(f"  {search:24}{compute:>6}", *figures, sep="  ")
    for other in ("default, random", "default, TPE"):
        runs = [future.result() for future in futures.values()]
        leads = [run[other]["all"] - run["default"]["all"] for run in runs]
        print(f"{other}, less the default, over all runs: {interval(leads)}")


if __name__ == "__main__":
    main()
