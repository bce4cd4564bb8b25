"""Make the portfolio: the genomes that the hybrid's search starts from on a table.

    python benchmarks/portfolio.py OUT FOLDER [--write]

FOLDER is a suite, as for suite.py. Random genomes are cross-validated on each table, and a dozen
are chosen greedily for each task, as in TabRepo (Salinas and Erickson, 2024): each is the one that
most raises the mean, over the tables, of the best score so far. OUT gets the scores, so the script
resumes, and for each table a portfolio that was made without it. --write replaces the package's.
"""

import argparse
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from suite import METRICS, tables

from photonas.families import portfolio, table_space
from photonas.families.hybrid_space import START
from photonas.searching.objective import session_in_memory
from photonas.settings import Settings

POOL, SIZE = 72, 12
VALIDATION_ROWS, MOST_FOLDS = 900, 3
OPTIONS = {
    "dense_depth": [0, 1, 1, 1, 2, 2, 2, 3],
    "dense_width": [64, 64, 128, 128, 128, 256],
    "dense_activation": ["relu", "silu", "sine"],
    "dense_dropout": [0.0, 0.0, 0.1, 0.1, 0.3],
    "feature_scales": [None, "trained"],
    "waves": [0, 0, 0, 4, 8],
    "frequency": [0.3, 1.0, 3.0],
    "inputs": [8, 11, 11],
    "phase_scale_init": [0.3, 0.5, 1.0],
    "clf_depth": [1, 1, 2],
    "lr": [1e-3, 2e-3, 5e-3, 5e-3, 1e-2, 1e-2, 2e-2],
    "weight_decay": [0.0, 1e-4, 1e-4, 1e-3, 1e-3, 3e-3, 1e-2],
}
BY_TASK = {
    "classification": {"augment": [0.0, 0.0, 0.5, 1.0, 2.0], "label_smoothing": [0.0, 0.1]},
    "regression": {"augment": [0.0, 0.0, 0.0, 0.25, 0.5]},
}
"""An option that stands twice is drawn twice as often."""
SWAPPING_POOL = 24
SWAPPING = {
    "dense_depth": [1, 1, 2],
    "dense_width": [128, 256],
    "waves": [0, 0, 0, 4],
    "inputs": [11],
    "clf_depth": [1],
    "lr": [2e-3, 5e-3, 1e-2],
    "weight_decay": [1e-4, 1e-3],
    "augment": [0.0],
    "swap_noise": [0.0, 0.05, 0.1, 0.1, 0.2, 0.3],
    "label_smoothing": [0.1],
}
"""Classes get more genomes, from the part of the space where swapped cells pay."""


def pool(task):
    rng, options = random.Random(task), OPTIONS | BY_TASK[task]
    spaces = [options] * POOL
    if task == "classification":
        spaces += [options | SWAPPING] * SWAPPING_POOL
    return [{name: rng.choice(each) for name, each in space.items()} for space in spaces]


def scores(name, path, out):
    """Each genome's, trained as a finalist is."""
    stored, task = out / f"scores-{name}.json", path.parent.name
    done = json.loads(stored.read_text()) if stored.exists() else []
    if left := pool(task)[len(done) :]:
        options = {"data": path, "task": task, "metric": METRICS[task], "test_fraction": 0}
        session = session_in_memory(Settings.parse(options))
        setup, rows = session.setup, session.parts.train
        allowed = table_space.options(setup.problem)
        genomes = [table_space.fitted(table_space.FIRST | each, allowed) for each in left]
        count = min(max(round(5 * VALIDATION_ROWS / len(rows)), 1), MOST_FOLDS)
        found = []
        for seed, (fitted, held) in enumerate(session.parts.splitter.folds(5, (0, 1))[:count]):
            sides = rows[fitted], rows[held], setup.plan.final_epochs
            jobs = [session.job(setup.candidate(START | each), *sides) for each in genomes]
            outcomes = session.dispatcher.run([replace(j, seed=seed, curve=False) for j in jobs])
            found.append([0.0 if each.error else each.curve[-1] for each in outcomes])
        stored.write_text(json.dumps(done + np.mean(found, 0).tolist()))
    return json.loads(stored.read_text())


def choose(scores):
    """From (tables, genomes). Once nothing is left to gain, it starts over with the others."""
    chosen, best = [], np.full(len(scores), -np.inf)
    while len(chosen) < SIZE:
        means = np.maximum(scores, best[:, None]).mean(0)
        means[chosen] = -np.inf
        if means.max() < best.mean() + 1e-4:
            best[:] = -np.inf
        else:
            chosen.append(int(means.argmax()))
            best = np.maximum(best, scores[:, chosen[-1]])
    return chosen


def text(found, paths):
    """One genome on each line."""
    parts = []
    for task in METRICS:
        its = np.array([found[name] for name in found if paths[name].parent.name == task])
        lines = ",\n".join(f"    {json.dumps(pool(task)[n])}" for n in choose(its))
        parts.append(f'  "{task}": [\n{lines}\n  ]')
    return "{\n" + ",\n".join(parts) + "\n}\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    paths = tables(options.folder)
    calls = (delayed(scores)(name, path, options.out) for name, path in paths.items())
    found = dict(zip(paths, Parallel(options.processes)(calls), strict=True))
    for name in found:
        others = {other: found[other] for other in found if other != name}
        (options.out / f"without-{name}.json").write_text(text(others, paths))
    if options.write:
        portfolio.FILE.write_text(text(found, paths))
