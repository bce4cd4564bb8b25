"""The sampler's cost per trial, early and late in a long study, beside Optuna's NSGA-II."""

import time

import optuna

from photonas import PAPER_SPACE, GroupedGASampler

optuna.logging.set_verbosity(optuna.logging.WARNING)
samplers = {
    "GroupedGASampler": GroupedGASampler(PAPER_SPACE, seed=0),
    "NSGAIISampler": optuna.samplers.NSGAIISampler(population_size=20, seed=0),
}
for name, sampler in samplers.items():
    study = optuna.create_study(sampler=sampler)
    for end in range(200, 6001, 200):
        started = time.perf_counter()
        for _ in range(200):
            trial = study.ask(PAPER_SPACE.distributions)
            study.tell(trial, trial.params["lr"])
        if end in (600, 6000):
            print(f"{name} at {end} trials: {5 * (time.perf_counter() - started):.2f} ms a trial")
