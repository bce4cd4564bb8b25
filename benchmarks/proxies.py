"""How well each proxy ranks genomes as their full training does, beside its cost.

    python benchmarks/proxies.py DATA...

Random genomes of the default space are scored by each proxy. The yardstick is a finalist's
training on a new fold, with a new seed. No test row is used.
"""

import sys
import time
from dataclasses import replace

import optuna
from scipy.stats import spearmanr

from photonas.searching.finalists import folds
from photonas.searching.generation import ProxyTrainer
from photonas.searching.objective import session_in_memory
from photonas.settings import Settings

GENOMES = 30

optuna.logging.set_verbosity(optuna.logging.WARNING)
for data in sys.argv[1:]:
    session = session_in_memory(Settings.parse({"data": data}))
    setup, started = session.setup, time.process_time()
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    genomes = [setup.plan.space.suggest(study.ask()) for _ in range(GENOMES)]
    sides = *folds(session)[0], setup.plan.finalist_epochs[0]
    jobs = [replace(session.job(setup.candidate(g), *sides), seed=1, curve=False) for g in genomes]
    full = [outcome.curve[-1] for outcome in session.dispatcher.run(jobs)]
    full_seconds = time.process_time() - started
    rows = session.parts.proxy_train, session.parts.proxy_validation
    for name in ("whole-training", "rungs", "curve-extrapolation"):
        started, proxy = time.process_time(), setup.registry.get("proxy", name)
        scores = proxy.score(genomes, *rows, ProxyTrainer(session, None))
        cost = (time.process_time() - started) / full_seconds
        merit = [score.value + len(score.curve) for score in scores]  # by rung first
        print(
            f"{data[-20:]:20} {name:20} Spearman {spearmanr(merit, full)[0]:5.2f}, cost {cost:.0%}"
        )
