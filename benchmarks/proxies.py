"""Each proxy's rank correlation with full training, beside its cost.

    python benchmarks/proxies.py DATA...

Random genomes of the paper's space are scored by each proxy, and trained for 100 epochs on the
proxy's rows. Both are judged on validation rows.
"""

import sys
import time

import optuna
from scipy.stats import spearmanr

import photonas
from photonas.searching.generation import ProxyTrainer
from photonas.searching.objective import session_in_memory
from photonas.settings import Settings

optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
genomes = [photonas.PAPER_SPACE.suggest(study.ask()) for _ in range(40)]
for data in sys.argv[1:]:
    session = session_in_memory(Settings.parse({"data": data, "preset": "paper"}))
    rows, started = (session.parts.proxy_train, session.parts.proxy_validation), time.process_time()
    full = [score.value for score in ProxyTrainer(session, None).fit(genomes, *rows, epochs=100)]
    full_seconds = time.process_time() - started
    for name, entry in session.setup.registry.entries["proxy"].items():
        started = time.process_time()
        scores = entry.value.score(genomes, *rows, ProxyTrainer(session, None))
        cost = (time.process_time() - started) / full_seconds
        merit = [score.value + len(score.curve) for score in scores]  # by rung first
        print(f"{data:14.14} {name:20} Spearman {spearmanr(merit, full)[0]:5.2f}, cost {cost:.1%}")
