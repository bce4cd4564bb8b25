"""Questions about a study's trials."""

from collections.abc import Iterable

import optuna
from optuna.trial import FrozenTrial, TrialState

COSTS = {"time": "hardware_ms", "parameters": "parameters"}
"""What a score is set against, and the user attribute that holds it."""


def distinct(trials: Iterable[FrozenTrial]) -> list[FrozenTrial]:
    """Each candidate's first trial."""
    return [trial for trial in trials if "repeat_of" not in trial.user_attrs]


def winners(study: optuna.Study) -> list[FrozenTrial]:
    """The candidates that were scored in full, once each, the fittest first."""
    trials = distinct(study.get_trials(False, [TrialState.COMPLETE]))
    return sorted(trials, key=lambda trial: -trial.values[0])


def front(study: optuna.Study, against: str) -> list[FrozenTrial]:
    """The candidates that no faster or smaller one matches in fitness, the cheapest first."""
    points: list[FrozenTrial] = []
    known = [trial for trial in winners(study) if COSTS[against] in trial.user_attrs]
    for trial in sorted(known, key=lambda trial: trial.user_attrs[COSTS[against]]):
        if not points or trial.values[0] > points[-1].values[0]:
            points.append(trial)
    return points
