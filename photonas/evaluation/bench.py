"""What an analysis works with, and full trainings that are kept so that none is done twice."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas import files
from photonas.errors import InputError
from photonas.evaluation import store
from photonas.families.job import Job, Outcome, class_weights, digest
from photonas.networks.blueprint import Blueprint
from photonas.progress import Progress
from photonas.runs.run import Run
from photonas.searching.experiment import Experiment


@dataclass(frozen=True)
class Fit:
    """A model that was trained on all training rows, as the test rows see it.

    Attributes:
        right: For each test row, whether the model's last epoch classifies it correctly.
        curve: The metric on the watched rows after each epoch. It chooses nothing.
    """

    right: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    curve: list[float] = field(default_factory=list)
    parameters: int | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class Bench:
    """`work` holds the analysis's checkpoints, and is removed when it is done."""

    run: Run
    experiment: Experiment
    work: Path
    seeds: int
    progress: Progress

    @property
    def row_weights(self) -> NDArray:
        """How much each test row counts in the run's metric."""
        labels = self.experiment.test.y
        return class_weights(labels, self.experiment.shape.classes, self.run.settings.metric)[
            labels
        ]

    def job(self, blueprint: Blueprint, seed: int, epochs: int | None = None) -> Job:
        epochs = epochs or self.run.finished()["final_epochs"]
        return replace(self.experiment.full_job(blueprint, epochs), seed=seed)

    def train(self, title: str, jobs: Sequence[Job]) -> list[Fit]:
        """Each job's fit. A job that repeats the run's own training takes its saved model."""
        fits = {job.key: fit for job in jobs if (fit := self._load(self._key(job)))}
        if new := [job for job in jobs if job.key not in fits]:
            saved, key = Outcome.load(self.run.folder.model)
            starts = [saved if job.key == key else None for job in new]
            self.experiment.service.folder = self.work
            with self.progress.stage(title) as update:
                outcomes = self.experiment.service.run(new, starts, update)
            for job, outcome in zip(new, outcomes, strict=True):
                fits[job.key] = self._save(self._key(job), self._test(job, outcome))
        return [fits[job.key] for job in jobs]

    def once(self, key: str, make: Callable[[], Fit]) -> Fit:
        return self._load(key) or self._save(key, make())

    def _scored(self, job: Job) -> Blueprint:
        """To keep a limit, the saved model may get fewer shots than it trained with. These too."""
        noise = job.blueprint.noise
        shots = noise.shots and self.run.finished()["shots"]
        return replace(job.blueprint, noise=replace(noise, shots=shots))

    def _key(self, job: Job) -> str:
        return digest(job.key, self._scored(job).noise)

    def _test(self, job: Job, outcome: Outcome) -> Fit:
        if outcome.error:
            return Fit(error=outcome.error)
        right = self.experiment.right(self._scored(job), outcome)
        return Fit(right, outcome.curve, outcome.parameters)

    def _path(self, key: str) -> Path:
        return store.folder(self.run) / "fits" / f"{key}.safetensors"

    def _load(self, key: str) -> Fit | None:
        with suppress(InputError):  # a missing or damaged file only costs the time to train
            arrays, notes = files.read_arrays(self._path(key))
            return Fit(arrays["right"], **notes)
        return None

    def _save(self, key: str, fit: Fit) -> Fit:
        if not fit.error:
            notes = {name: value for name, value in vars(fit).items() if name != "right"}
            files.write_arrays(self._path(key), {"right": fit.right}, notes)
        return fit
