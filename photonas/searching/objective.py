"""Our training, for a study that the user runs."""

import optuna

from photonas.contracts import Score
from photonas.devices.qpu import describe
from photonas.networks.blueprint import Blueprint
from photonas.searching.experiment import Experiment
from photonas.settings import Settings


class Objective:
    def __init__(self, settings: Settings) -> None:
        self._experiment = Experiment.in_memory(settings)
        self.space = self._experiment.plan.space
        self._scores: dict[Blueprint, Score] = {}

    def __call__(self, trial: optuna.Trial) -> float:
        experiment, genome = self._experiment, self.space.suggest(trial)
        blueprint = experiment.blueprint(genome)
        if experiment.settings.qpu and (
            objection := experiment.recipe.device.objection(describe(blueprint.genes))
        ):
            raise optuna.TrialPruned(objection)
        if blueprint not in self._scores:
            [(self._scores[blueprint], _)] = experiment.score([genome])
        score = self._scores[blueprint]
        if score.error:
            trial.set_user_attr("error", score.error)
        for epoch, value in enumerate(score.curve if len(trial.study.directions) == 1 else (), 1):
            trial.report(value, epoch)
        return score.value
