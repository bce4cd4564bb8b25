"""Our training, for a study that the user runs."""

import math

import optuna

from photonas.errors import InputError
from photonas.execution.dispatcher import Dispatcher
from photonas.execution.local import InProcess
from photonas.planning.planner import check_space, data_options, make_setup
from photonas.progress import Progress
from photonas.registry import Registry
from photonas.searching.generation import Assessment, admit, assess
from photonas.searching.session import Session, divide, fit_preprocessor
from photonas.settings import Settings
from photonas.splits import read_splits


def session_in_memory(settings: Settings) -> Session:
    """One that trains in this process, and writes nothing."""
    if settings.scheduler is not None:
        raise InputError("An objective trains in the calling process, so it has no scheduler.")
    registry, workers = Registry(settings.plugins), InProcess(settings.device)
    splits = read_splits(settings.data, data_options(settings), registry)
    setup = make_setup(settings, registry, splits)
    check_space(setup, workers.local)
    parts = divide(setup, splits, fit_preprocessor(setup, splits), workers)
    return Session(setup, parts, Dispatcher(workers, settings.timeout), Progress(False))


class Objective:
    def __init__(self, settings: Settings) -> None:
        self._session = session_in_memory(settings)
        self.space = self._session.setup.plan.space
        self._known: dict[str, Assessment] = {}

    def __call__(self, trial: optuna.Trial) -> float:
        genome = self.space.suggest(trial)
        found = admit(self._session.setup, genome)
        if not isinstance(found, Assessment):
            if found.key not in self._known:
                [self._known[found.key]] = assess(self._session, [genome])
            found = self._known[found.key]
        if reason := found.attributes.get("rejected"):
            raise optuna.TrialPruned(reason)
        if error := found.attributes.get("error"):
            trial.set_user_attr("error", error)
        if len(trial.study.directions) == 1:
            for epoch, value in found.curve.items():
                trial.report(value, epoch)
        return found.values[0] if found.values else math.nan
