"""A training to be done and what came of it, as plain data that passes between processes."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from photonas import files
from photonas.data.samples import Selection
from photonas.networks.blueprint import Blueprint

Metric = Literal["accuracy", "balanced_accuracy"]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def class_weights(labels: NDArray, classes: int, metric: Metric) -> NDArray:
    """How much a row of each class counts, in the loss and in the metric. The mean row counts 1."""
    if metric == "accuracy":
        return np.ones(classes)
    counts = np.bincount(labels, minlength=classes)
    return len(labels) / (np.count_nonzero(counts) * np.maximum(counts, 1))


def mean_survival(rates: NDArray) -> float:
    """The harmonic mean, since a sample's time on a device goes by 1/rate."""
    return float(1 / np.mean(1 / np.maximum(rates, 1e-30), dtype=float))


@dataclass(frozen=True, eq=False)
class Job:
    """Its result depends on these fields alone: not on its stack, its worker or any pause.

    Attributes:
        validation: Rows that are scored after each epoch. They influence nothing.
        stop: Pause after this epoch, keeping the state to go on from.
        keep: Return the trained weights.
    """

    blueprint: Blueprint
    train: Selection
    validation: Selection
    epochs: int
    seed: int
    metric: Metric = "accuracy"
    stop: int | None = None
    keep: bool = False

    @property
    def until(self) -> int:
        return min(self.stop or self.epochs, self.epochs)

    @property
    def weights_seed(self) -> int:
        """Behind the initial weights, dropout and noise."""
        return int(digest(self.seed, self.blueprint.genes.key)[:15], 16)

    @property
    def batches(self) -> tuple[object, ...]:
        """Equal for jobs that see the same batches, and so can share a stack."""
        genes = self.blueprint.genes
        rows = self.train.key, self.validation.key
        return *rows, self.epochs, self.seed, self.metric, genes.batch_size, genes.augment

    @property
    def key(self) -> str:
        """Names the training, wherever it stops."""
        return digest(self.blueprint.key, self.batches, self.keep)


@dataclass
class Outcome:
    """A job's progress. The lists have one entry for each epoch done.

    Attributes:
        curve: The metric on the validation rows.
        survival: The circuit's post-selection rate on them.
        weights, moments: The network's and Adam's state, where the job is paused or keeps it.
    """

    curve: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    train_loss: list[float] = field(default_factory=list)
    survival: float = 1.0
    parameters: int = 0
    seconds: float = 0.0
    error: str | None = None
    weights: dict[str, NDArray] = field(default_factory=dict)
    moments: NDArray | None = None

    def reached(self, epoch: int) -> bool:
        return self.error is not None or len(self.curve) >= epoch

    def save(self, path: Path, key: str) -> None:
        notes = {
            name: value for name, value in vars(self).items() if name not in ("weights", "moments")
        }
        moments = {} if self.moments is None else {"moments": self.moments}
        files.write_arrays(path, self.weights | moments, notes | {"job": key})

    @classmethod
    def load(cls, path: Path) -> tuple[Outcome, str]:
        """The outcome, and its job's key."""
        arrays, notes = files.read_arrays(path)
        key, moments = notes.pop("job"), arrays.pop("moments", None)
        return cls(**notes, weights=arrays, moments=moments), key
