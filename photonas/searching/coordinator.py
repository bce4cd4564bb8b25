"""The search itself: ask for a generation, have the new candidates assessed, record them."""

import math
import shutil
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import InMemoryStorage
from optuna.trial import FrozenTrial, TrialState

from photonas.errors import PhotonasError
from photonas.families.family import Candidate
from photonas.planning.samplers import make_sampler
from photonas.planning.setup import objectives
from photonas.runs.journal import Recorder, open_study
from photonas.searching.generation import Assessment, Novelty, admit, assess
from photonas.searching.session import Session
from photonas.space import Genome

SLOT_ATTRIBUTES = ("generation", "slot", "parents", "repeat_of")
"""A trial's own. Its other user attributes belong to its candidate."""


class Coordinator:
    """The samplers work on a study in memory, which the recorder's storage follows."""

    def __init__(
        self,
        session: Session,
        recorder: Recorder,
        work: Path,
        on_trained: Callable[[list[Candidate]], None] = lambda candidates: None,
    ) -> None:
        """Checkpoints go under `work`. `on_trained` is told each generation's new successes."""
        self._session, self._recorder, self._work = session, recorder, work
        self._setup, self._on_trained = session.setup, on_trained
        self._storage = InMemoryStorage()
        goals = objectives(self._setup.metric, self._setup.settings.second_objective)
        self._study = open_study(self._storage, "search", goals)
        self._study_id = self._storage.get_study_id_from_name("search")
        self._first_trials: dict[str, FrozenTrial] = {}
        """By the candidate's key."""
        self._best, self._record_generation = -math.inf, 0
        self._stored = len(recorder.trials)
        # A generation that was written in part is run again, and gives the same trials.
        for trial in recorder.trials[: self._stored - self._stored % self._setup.plan.population]:
            self._study.add_trial(trial)
            self._note(trial, admit(self._setup, trial.params))

    @property
    def generations(self) -> int:
        """Those that are done."""
        return len(self._study.get_trials(deepcopy=False)) // self._setup.plan.population

    @property
    def has_finished(self) -> bool:
        """All generations are done, or the last ones have set no record."""
        plan, idle = self._setup.plan, self.generations - 1 - self._record_generation
        stalled = 0 < plan.patience <= idle and self._best > -math.inf
        return self.generations >= plan.generations or stalled

    def run(self, has_time: Callable[[float], bool]) -> optuna.Study:
        """`has_time` says whether there is time for another generation of so many seconds."""
        if self.has_finished:
            return self._study
        last = self._setup.plan.generations
        with self._session.progress.stage("Search", self.generations / last) as update:
            going = True
            while going:
                started = time.perf_counter()
                self._generation(self.generations)
                going = not self.has_finished and has_time(time.perf_counter() - started)
                status = f"generation {self.generations}/{last}, {self._best_text()}"
                update(self.generations / last if going else 1, status)
        return self._study

    def _best_text(self) -> str:
        metric = self._setup.metric
        if self._best == -math.inf:
            return "no fitness yet"
        name = "fitness" if metric.higher_is_better else metric.label
        return f"best {name} {metric.plain(metric.sign * self._best)}"

    def _generation(self, generation: int) -> None:
        settings, plan, started = self._setup.settings, self._setup.plan, datetime.now()
        redraws = plan.redraws or self._setup.problem.max_parameters
        admits = Novelty(self._setup, self._first_trials) if redraws else None
        self._study.sampler = make_sampler(settings, plan, generation, admits)
        if generation == 0 and settings.sampler != "ga":
            for genome in plan.initial:
                self._study.enqueue_trial(genome)
        trials = [self._study.ask(plan.space.distributions) for _ in range(plan.population)]
        genomes = [trial.params for trial in trials]
        admitted = [admit(self._setup, genome) for genome in genomes]
        checkpoints = self._work / f"generation-{generation}"
        assessments = self._assess_new(admitted, genomes, checkpoints)

        finished = []
        for slot, (trial, candidate) in enumerate(zip(trials, admitted, strict=True)):
            place: dict[str, Any] = {"generation": generation, "slot": slot}
            if isinstance(candidate, Assessment):
                assessment = candidate
            elif first := self._first_trials.get(candidate.key):
                assessment, place["repeat_of"] = _repeated(first), first.number
            else:
                assessment = assessments[candidate.key]
            finished.append(self._finish(trial.number, assessment, place, started))
            self._note(finished[-1], candidate)
        if self._best == -math.inf and all(trial.state == TrialState.FAIL for trial in finished):
            # Left unrecorded, so that the run resumes once the cause is mended.
            cause = finished[0].user_attrs["error"]
            raise PhotonasError(f"Every candidate failed. The first: {cause}")
        unwritten = [trial for trial in finished if trial.number >= self._stored]
        self._recorder.add(unwritten, then=partial(shutil.rmtree, checkpoints, ignore_errors=True))

    def _assess_new(
        self, admitted: list[Candidate | Assessment], genomes: Sequence[Genome], checkpoints: Path
    ) -> dict[str, Assessment]:
        new: dict[str, tuple[Candidate, Genome]] = {}
        for candidate, genome in zip(admitted, genomes, strict=True):
            if isinstance(candidate, Candidate) and candidate.key not in self._first_trials:
                new.setdefault(candidate.key, (candidate, genome))
        if not new:
            return {}
        candidates, their_genomes = zip(*new.values(), strict=True)
        found = assess(self._session, list(their_genomes), checkpoints)
        self._on_trained([c for c, each in zip(candidates, found, strict=True) if each.values])
        return dict(zip(new, found, strict=True))

    def _finish(
        self, number: int, assessment: Assessment, place: dict[str, Any], started: datetime
    ) -> FrozenTrial:
        # Through the storage: `Trial.report` refuses several objectives, and `tell` a pruned value.
        storage = self._storage
        trial_id = storage.get_trial_id_from_study_id_trial_number(self._study_id, number)
        for name, value in (place | assessment.attributes).items():
            storage.set_trial_user_attr(trial_id, name, value)
        for epoch, value in assessment.curve.items():
            storage.set_trial_intermediate_value(trial_id, epoch, value)
        storage.set_trial_state_values(trial_id, assessment.state, assessment.values)
        trial = storage.get_trial(trial_id)
        trial.datetime_start = started
        return trial

    def _note(self, trial: FrozenTrial, candidate: Candidate | Assessment) -> None:
        if isinstance(candidate, Candidate):
            self._first_trials.setdefault(candidate.key, trial)
        if trial.state == TrialState.COMPLETE and trial.values[0] > self._best:
            self._best = trial.values[0]
            self._record_generation = trial.number // self._setup.plan.population


def _repeated(trial: FrozenTrial) -> Assessment:
    attributes = {n: value for n, value in trial.user_attrs.items() if n not in SLOT_ATTRIBUTES}
    return Assessment(trial.state, trial.values, trial.intermediate_values, attributes)
