"""The sampler that `--sampler` names."""

from typing import Any

import optuna
from optuna.samplers import BaseSampler

from photonas.evolution.sampler import Admits, GroupedGASampler
from photonas.families.job import digest
from photonas.planning.plan import Plan
from photonas.settings import Settings

BROOD = 16


def make_sampler(
    settings: Settings, plan: Plan, generation: int = 0, admits: Admits | None = None
) -> BaseSampler:
    """Optuna's samplers carry random state, so each generation gets one with a seed of its own."""
    if settings.sampler == "ga":
        start: Any = {"seed": settings.seed, "initial": plan.initial, "brood": plan.brood}
        return GroupedGASampler(plan.space, population=plan.population, admits=admits, **start)
    seed = int(digest(settings.seed, generation)[:8], 16)
    if settings.sampler == "tpe":
        return optuna.samplers.TPESampler(seed=seed, n_startup_trials=plan.population)
    if settings.sampler == "nsga2":
        return optuna.samplers.NSGAIISampler(seed=seed, population_size=max(plan.population, 2))
    return optuna.samplers.RandomSampler(seed)
