"""The search itself: ask for a generation, have the new candidates scored, record them."""

from __future__ import annotations

import math
import shutil
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from photonas.contracts import Score
from photonas.devices.qpu import describe
from photonas.errors import InputError, PhotonasError
from photonas.evolution.sampler import GroupedGASampler
from photonas.families.job import Outcome, digest
from photonas.networks.blueprint import Blueprint
from photonas.progress import Progress
from photonas.runs.journal import Recorder, open_study
from photonas.searching.experiment import Experiment
from photonas.searching.plan import Plan
from photonas.settings import Settings
from photonas.space import Genome

SLOT_ATTRIBUTES = ("generation", "slot", "parents", "repeat_of")
"""A trial's own. Its other user attributes belong to its candidate."""


def metrics(settings: Settings) -> dict[str, str]:
    """The study's objectives and their directions."""
    time = {"ms per sample": "minimize"} if settings.pareto else {}
    return {f"validation {settings.metric.replace('_', ' ')}": "maximize"} | time


def make_sampler(settings: Settings, plan: Plan, generation: int = 0) -> BaseSampler:
    """Optuna's samplers carry random state, so each generation gets one with a seed of its own."""
    if settings.sampler == "ga":
        return GroupedGASampler(
            plan.space, population=plan.population, seed=settings.seed, initial=plan.initial
        )
    seed = int(digest(settings.seed, generation)[:8], 16)
    if settings.sampler == "tpe":
        return optuna.samplers.TPESampler(seed=seed, n_startup_trials=plan.population)
    if settings.sampler == "nsga2":
        return optuna.samplers.NSGAIISampler(seed=seed, population_size=max(plan.population, 2))
    return optuna.samplers.RandomSampler(seed)


def winners(study: optuna.Study) -> list[FrozenTrial]:
    """The candidates that were scored in full, once each, the fittest first."""
    trials = [
        t for t in study.get_trials(False, [TrialState.COMPLETE]) if "repeat_of" not in t.user_attrs
    ]
    return sorted(trials, key=lambda trial: -trial.values[0])


@dataclass
class Verdict:
    """What the search knows of a candidate."""

    state: TrialState
    values: list[float] | None = None
    curve: dict[int, float] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    first_trial: int | None = None

    @classmethod
    def of(cls, trial: FrozenTrial) -> Verdict:
        attributes = {
            name: value for name, value in trial.user_attrs.items() if name not in SLOT_ATTRIBUTES
        }
        return cls(trial.state, trial.values, trial.intermediate_values, attributes, trial.number)


class Coordinator:
    """The samplers work on a study in memory, which the recorder's storage follows."""

    def __init__(self, experiment: Experiment, recorder: Recorder, work: Path) -> None:
        self.experiment, self.recorder, self.work = experiment, recorder, work
        self.settings, self.plan = experiment.settings, experiment.plan
        self.study = open_study(None, "search", metrics(self.settings))
        self._verdicts: dict[str, Verdict] = {}
        """By the blueprint's key, which is far smaller than the blueprint."""
        self._best = -math.inf
        self._stored = len(recorder.trials)
        # A generation that was written in part is run again, and gives the same trials.
        for trial in recorder.trials[: self._stored - self._stored % self.plan.population]:
            self.study.add_trial(trial)
            self._note(trial)
            if not isinstance(candidate := self._candidate(trial.params), Verdict):
                self._verdicts.setdefault(candidate.key, Verdict.of(trial))

    def run(self, progress: Progress) -> optuna.Study:
        first, last = self._stored // self.plan.population, self.plan.generations
        if first < last:
            with progress.stage("Search", first / last) as update:
                for generation in range(first, last):
                    self._generation(generation)
                    best = (
                        f"best fitness {self._best:.4f}"
                        if self._best > -math.inf
                        else "no fitness yet"
                    )
                    update((generation + 1) / last, f"generation {generation + 1}/{last}, {best}")
        return self.study

    def _generation(self, generation: int) -> None:
        plan, started = self.plan, datetime.now()
        self.study.sampler = make_sampler(self.settings, plan, generation)
        for genome in plan.initial if generation == 0 and self.settings.sampler != "ga" else ():
            self.study.enqueue_trial(genome)
        trials = [self.study.ask(plan.space.distributions) for _ in range(plan.population)]
        checkpoints = self.experiment.service.folder = self.work / f"generation-{generation}"
        verdicts = self._judge([trial.params for trial in trials])
        finished = []
        for slot, (trial, verdict) in enumerate(zip(trials, verdicts, strict=True)):
            attributes = {"generation": generation, "slot": slot} | verdict.attributes
            if verdict.first_trial is None:
                verdict.first_trial = trial.number
            else:
                attributes["repeat_of"] = verdict.first_trial
            finished.append(self._finish(trial, verdict, attributes, started))
        unwritten = [trial for trial in finished if trial.number >= self._stored]
        self.recorder.add(unwritten, then=partial(shutil.rmtree, checkpoints, ignore_errors=True))

    def _finish(
        self, trial: optuna.Trial, verdict: Verdict, attributes: dict[str, Any], started: datetime
    ) -> FrozenTrial:
        # Through the storage: `Trial.report` refuses several objectives, and `tell` a pruned value.
        storage, trial_id = self.study._storage, trial._trial_id
        for name, value in attributes.items():
            storage.set_trial_user_attr(trial_id, name, value)
        for epoch, value in verdict.curve.items():
            storage.set_trial_intermediate_value(trial_id, epoch, value)
        storage.set_trial_state_values(trial_id, verdict.state, verdict.values)
        frozen = storage.get_trial(trial_id)
        frozen.datetime_start = started
        self._note(frozen)
        return frozen

    def _note(self, trial: FrozenTrial) -> None:
        if trial.state == TrialState.COMPLETE:
            self._best = max(self._best, trial.values[0])

    def _candidate(self, genome: Genome) -> Blueprint | Verdict:
        """The genome's blueprint or, if it cannot be built or run, its rejection."""
        try:
            blueprint = self.experiment.blueprint(genome)
        except InputError as error:
            return _rejected(str(error))
        objection = self.settings.qpu and self.experiment.recipe.device.objection(
            describe(blueprint.genes)
        )
        return _rejected(objection) if objection else blueprint

    def _judge(self, genomes: list[dict[str, Any]]) -> list[Verdict]:
        candidates = [self._candidate(genome) for genome in genomes]
        new: dict[Blueprint, Genome] = {}
        for candidate, genome in zip(candidates, genomes, strict=True):
            if isinstance(candidate, Blueprint) and candidate.key not in self._verdicts:
                new.setdefault(candidate, genome)
        scored = self.experiment.score(list(new.values())) if new else []
        for blueprint, (score, outcome) in zip(new, scored, strict=True):
            self._verdicts[blueprint.key] = self._verdict(blueprint, score, outcome or Outcome())
        verdicts = [self._verdicts[c.key] if isinstance(c, Blueprint) else c for c in candidates]
        if self._best == -math.inf and all(
            verdict.state == TrialState.FAIL for verdict in verdicts
        ):
            # Left unrecorded, so that the run resumes once the cause is mended.
            raise PhotonasError(
                f"Every candidate failed. The first: {verdicts[0].attributes['error']}"
            )
        return verdicts

    def _verdict(self, blueprint: Blueprint, score: Score, outcome: Outcome) -> Verdict:
        if not math.isfinite(score.value):
            return Verdict(
                TrialState.FAIL, attributes={"error": score.error or "Its fitness is NaN."}
            )
        device, circuit = self.experiment.recipe.device, describe(blueprint.genes, outcome.survival)
        if self.settings.qpu and (objection := device.objection(circuit)):
            return _rejected(objection)
        estimate = device.backend.estimate(circuit)
        attributes = {"hardware_ms": float(estimate.quantum_ms), "fits": bool(estimate.fits)}
        attributes |= {"parameters": outcome.parameters} if outcome.parameters else {}
        attributes |= {} if score.loss is None else {"loss": float(score.loss)}
        values = [float(score.value)] + [float(estimate.quantum_ms)] * self.settings.pareto
        curve = {epoch: float(value) for epoch, value in enumerate(score.curve, 1)}
        return Verdict(
            TrialState.PRUNED if score.pruned else TrialState.COMPLETE, values, curve, attributes
        )


def _rejected(reason: str) -> Verdict:
    """No value, or it could pass for the best: the dashboard ignores constraints."""
    return Verdict(TrialState.PRUNED, attributes={"rejected": reason})


def front(study: optuna.Study) -> list[FrozenTrial]:
    """The candidates that no faster one matches in fitness, the fastest first."""
    points: list[FrozenTrial] = []
    for trial in sorted(winners(study), key=lambda trial: trial.user_attrs["hardware_ms"]):
        if not points or trial.values[0] > points[-1].values[0]:
            points.append(trial)
    return points
