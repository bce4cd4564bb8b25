"""How well each proxy ranks genomes as their full training does, beside its cost.

    python benchmarks/proxies.py DATA...

Random genomes of the default space are scored by each proxy. The yardstick is the mean of a
finalist's trainings on three new folds, with new seeds. If those disagree with each other, the
genomes differ by less than the noise, and no proxy can rank them. No test row is used.
"""

import sys
import time
from dataclasses import replace
from itertools import combinations

import numpy as np
import optuna
from scipy.stats import spearmanr

from photonas.searching.generation import ProxyTrainer
from photonas.searching.objective import session_in_memory
from photonas.settings import Settings

GENOMES, FOLDS = 30, 3

optuna.logging.set_verbosity(optuna.logging.WARNING)
for data in sys.argv[1:]:
    session = session_in_memory(Settings.parse({"data": data}))
    setup, started = session.setup, time.process_time()
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    genomes = [setup.plan.space.suggest(study.ask()) for _ in range(GENOMES)]
    train, candidates, on_folds = session.parts.train, list(map(setup.candidate, genomes)), []
    for seed, (fitted, held) in enumerate(session.parts.splitter.folds(5, (0, 1))[:FOLDS], 1):
        sides = train[fitted], train[held], setup.plan.finalist_epochs[0]
        jobs = [replace(session.job(each, *sides), seed=seed, curve=False) for each in candidates]
        on_folds.append([outcome.curve[-1] for outcome in session.dispatcher.run(jobs)])
    full, full_seconds = np.mean(on_folds, 0), (time.process_time() - started) / FOLDS
    agreement = np.mean([spearmanr(*pair)[0] for pair in combinations(on_folds, 2)])
    print(f"{data[-20:]:20} {'two folds':20} Spearman {agreement:5.2f}, spread {full.std():.4f}")
    rows = session.parts.proxy_train, session.parts.proxy_validation
    for name in ("whole-training", "rungs", "curve-extrapolation"):
        started, proxy = time.process_time(), setup.registry.get("proxy", name)
        scores = proxy.score(genomes, *rows, ProxyTrainer(session, None))
        cost = (time.process_time() - started) / full_seconds
        merit = [score.value + len(score.curve) for score in scores]  # by rung first
        print(
            f"{data[-20:]:20} {name:20} Spearman {spearmanr(merit, full)[0]:5.2f}, cost {cost:.0%}"
        )
