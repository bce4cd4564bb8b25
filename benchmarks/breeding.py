"""How many trials each sampler needs to match random sampling's best, on small circuits.

    python benchmarks/breeding.py OUT FOLDER [--seeds 0 1 ...] [--samplers ga paper-ga tpe]

FOLDER holds the suite. Each sampler searches the family `circuit` under --max-parameters. Only
distinct candidates that keep the limit are trained and counted, so no sampler pays for a
rejection. Scores are on validation rows. Results are kept under OUT, so the script resumes.
"""

import argparse
import json
from itertools import product
from pathlib import Path

import numpy as np
import optuna
from joblib import Parallel, delayed

import photonas
from photonas.planning.samplers import BROOD
from photonas.searching.generation import Novelty, admit, assess
from photonas.searching.objective import session_in_memory
from photonas.settings import Settings

TASKS = {"phoneme": 100, "banana": 60, "vehicle": 200, "airfoil": 100, "yacht": 60}
"""Each one's limit on the parameters."""
TRIALS, POPULATION = 160, 16
PROXY = {"proxy": "short-training", "proxy_epochs": 15}


def open_session(task, seed, folder):
    [data] = folder.glob(f"*/{task}.csv.gz")
    options = {"family": "circuit", "max_parameters": TASKS[task], "seed": seed} | PROXY
    session = session_in_memory(Settings.parse({"data": data} | options))
    rows = {"proxy_rows": min(session.setup.plan.proxy_rows, 640), "space": {"batch_size": [64]}}
    return session_in_memory(Settings.parse({"data": data} | options | rows))


def open_sampler(name, space, seed, admits):
    if name == "random":
        return optuna.samplers.RandomSampler(seed)
    if name == "tpe":
        return optuna.samplers.TPESampler(seed=seed, n_startup_trials=POPULATION)
    brood = BROOD if name == "ga" else 1
    options = {"population": POPULATION, "seed": seed, "admits": admits, "brood": brood}
    return photonas.GroupedGASampler(space, **options)


def scores(session, name, seed, enough):
    """Of each trained candidate in turn, until one reaches `enough`."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    setup, known, study = session.setup, {}, optuna.create_study(direction="maximize")
    space, plain = setup.plan.space, name in ("random", "tpe")
    study.sampler = open_sampler(name, space, seed, None)
    while len(known) < TRIALS and max(known.values(), default=-np.inf) < enough:
        admits, trials = Novelty(setup, known), []
        if not plain:
            study.sampler = open_sampler(name, space, seed, admits)
        while len(trials) < POPULATION:
            trial = study.ask(space.distributions)
            if plain and not admits(trial.params):
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            else:
                trials.append(trial)
        keys = [key(setup, trial.params) for trial in trials]
        new = {k: t.params for k, t in zip(keys, trials, strict=True) if k and k not in known}
        found = assess(session, list(new.values()))
        known |= {k: (each.values or [-1e9])[0] for k, each in zip(new, found, strict=True)}
        for k, trial in zip(keys, trials, strict=True):
            study.tell(trial, known.get(k, -1e9))
    return list(known.values())[:TRIALS]


def key(setup, genome):
    found = admit(setup, genome)
    return getattr(found, "key", None)


def needed(task, seed, options):
    """For each sampler, as a share of random sampling's trials. Infinite if it never got there."""
    session = None

    def stored(name, enough):
        nonlocal session
        path = options.out / f"{task}-{seed}-{name}.json"
        if not path.exists():
            session = session or open_session(task, seed, options.folder)
            path.write_text(json.dumps(scores(session, name, seed, enough)))
        return np.array(json.loads(path.read_text()))

    best = stored("random", np.inf).max()
    reached = [np.flatnonzero(stored(name, best) >= best) for name in options.samplers]
    return [(each[0] + 1) / TRIALS if len(each) else np.inf for each in reached]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    parser.add_argument("--samplers", nargs="+", default=["ga", "paper-ga", "tpe"])
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    cases = product(TASKS, options.seeds)
    found = Parallel(options.processes)(delayed(needed)(*case, options) for case in cases)
    shares = np.reshape(found, (len(TASKS), -1, len(options.samplers)))
    print(f"{'median share':14}", *(f"{name:>9}" for name in options.samplers))
    for name, its in [*zip(TASKS, shares, strict=True), ("all", np.concatenate(shares))]:
        print(f"{name:14}", *(f"{share:9.2f}" for share in np.median(its, 0)))
    print(f"{'never matched':14}", *(f"{n:9}" for n in np.isinf(shares).sum((0, 1))))
