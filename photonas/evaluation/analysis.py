"""What an analysis works with, and full trainings that are kept so that none is done twice."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from photonas import files
from photonas.errors import InputError
from photonas.families.family import Candidate
from photonas.families.job import Job, Outcome, digest
from photonas.runs.snapshot import Snapshot
from photonas.searching.session import Session
from photonas.space import Genome
from photonas.tasks.metric import Predictions

EXACT_CURVE_ROWS = 2000
"""With more test rows, a control's learning curve comes from a sample of them."""


@dataclass(frozen=True)
class Fit:
    """A model that was trained on all training rows, as the test rows see it.

    Attributes:
        predictions: Its last epoch's, for the test rows.
        curve: The fitness on the watched rows after each epoch. It chooses nothing.
    """

    predictions: Predictions = field(default_factory=lambda: Predictions(np.zeros(0)))
    curve: list[float] = field(default_factory=list)
    parameters: int | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    error: str | None = None

    def save(self, path: Path) -> None:
        arrays = {n: array for n, array in vars(self.predictions).items() if array is not None}
        notes = {name: value for name, value in vars(self).items() if name != "predictions"}
        files.write_arrays(path, arrays, notes)

    @classmethod
    def load(cls, path: Path) -> Fit | None:
        with suppress(InputError):  # a missing or damaged file only costs the time to train
            arrays, notes = files.read_arrays(path)
            return cls(Predictions(**arrays), **notes)
        return None


def with_shots_of(candidate: Candidate, genome: Genome, shots: int | None) -> Candidate:
    """To keep a limit, a model may get fewer shots than it trained with. So do its controls."""
    if not candidate.noise.shots or candidate.genome.get("shots") != genome.get("shots"):
        return candidate
    return candidate.under(replace(candidate.noise, shots=shots))


@dataclass(frozen=True)
class Analysis:
    """One in progress. `work` holds its checkpoints, and is removed when it is done."""

    run: Snapshot
    session: Session
    work: Path
    seeds: int

    def job(self, candidate: Candidate, seed: int, epochs: int | None = None) -> Job:
        epochs = epochs or self.run.finished().final_epochs
        return replace(self.session.full_job(candidate, epochs), seed=seed)

    def train(self, title: str, jobs: Sequence[Job]) -> list[Fit]:
        """Each job's fit. A job that repeats the run's own training takes its saved model."""
        fits = {job.key: fit for job in jobs if (fit := self._load(self._key(job)))}
        if new := [job for job in jobs if job.key not in fits]:
            winner = self.session.setup.candidate(self.run.finished().genome)
            own = self.job(winner, self.run.settings.seed).key
            starts = [self.run.outcome if job.key == own else None for job in new]
            rough = len(self.session.parts.watched) > EXACT_CURVE_ROWS
            sent = [job if job.key == own else replace(job, rough=rough) for job in new]
            with self.session.progress.stage(title) as watch:
                outcomes = self.session.dispatcher.run(sent, self.work, starts, watch)
            for job, outcome in zip(new, outcomes, strict=True):
                fits[job.key] = self._save(self._key(job), self.test(self._scored(job), outcome))
        return [fits[job.key] for job in jobs]

    def once(self, key: str, make: Callable[..., Fit], *arguments: Any) -> Fit:
        return self._load(key) or self._save(key, make(*arguments))

    def test(self, candidate: Candidate, outcome: Outcome) -> Fit:
        if outcome.error:
            return Fit(error=outcome.error)
        predictions = self.session.predict(candidate, outcome.weights, self.session.parts.test)[0]
        curve = outcome.curve if all(map(math.isfinite, outcome.curve)) else []
        return Fit(predictions, curve, outcome.parameters)

    def scores(self, fits: Sequence[Fit]) -> dict[str, Any]:
        """One model's test scores over its seeds: by the run's metric, and the others' means."""
        setup, targets = self.session.setup, self.session.parts.test.y
        scores = [setup.metric.score(targets, fit.predictions) for fit in fits]
        others = [setup.task.scores(targets, fit.predictions) for fit in fits]
        means = {name: float(np.mean([each[name] for each in others])) for name in others[0]}
        return {"score": float(np.mean(scores)), "scores": scores} | means

    def _scored(self, job: Job) -> Candidate:
        result = self.run.finished()
        return with_shots_of(job.candidate, result.genome, result.shots)

    def _key(self, job: Job) -> str:
        return digest(job.key, self._scored(job).noise)

    def _path(self, key: str) -> Path:
        return self.run.folder.analysis / "predictions" / f"{key}.safetensors"

    def _load(self, key: str) -> Fit | None:
        return Fit.load(self._path(key))

    def _save(self, key: str, fit: Fit) -> Fit:
        if not fit.error:
            fit.save(self._path(key))
        return fit
