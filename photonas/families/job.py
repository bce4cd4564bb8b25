"""A fit to be done and what came of it, as plain data that passes between processes."""

import hashlib
import math
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas import files
from photonas.data.samples import Selection
from photonas.families.family import Candidate, NetworkFamily
from photonas.tasks.metric import Metric

MOMENTS = "photonas.moments"
"""Its name among the weights in a checkpoint."""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def mean_survival(rates: NDArray) -> float:
    """The harmonic mean, since a sample's time on a device goes by 1/rate."""
    return float(1 / np.mean(1 / np.maximum(rates, 1e-30), dtype=float))


@dataclass(frozen=True, eq=False)
class Job:
    """Its result depends on these fields alone: not on its stack, its worker or any pause.

    Attributes:
        validation: Rows that are scored after each epoch. They influence nothing.
        epochs: 1 for a family that has none.
        stop: Pause after this epoch, keeping the state to go on from.
        keep: Return the trained weights.
        rough: Before the last epoch, score only a sample of many validation rows.
        curve: If false, only the last epoch is scored, and the others' scores are NaN.
        start: A training whose weights this one refines, at a lower rate. It is done first.
    """

    candidate: Candidate
    train: Selection
    validation: Selection
    epochs: int
    seed: int
    metric: Metric
    stop: int | None = None
    keep: bool = False
    rough: bool = False
    curve: bool = True
    start: Job | None = None

    @property
    def until(self) -> int:
        return min(self.stop or self.epochs, self.epochs)

    @property
    def weights_seed(self) -> int:
        """Behind the initial weights, dropout and noise."""
        return int(digest(self.seed, self.candidate.genes_key)[:15], 16)

    @property
    def batch_size(self) -> int:
        """The rows of one step."""
        if isinstance(self.candidate, NetworkFamily):
            return min(self.candidate.training.batch_size, len(self.train))
        return len(self.train)

    @property
    def batches(self) -> tuple[object, ...]:
        """Equal for jobs that see the same batches, and so can share a stack."""
        common: tuple[object, ...] = (
            self.train.key,
            self.validation.key,
            self.epochs,
            self.seed,
            self.metric.label,
        )
        common += ("rough",) * self.rough + ("no curve",) * (not self.curve)
        if isinstance(self.candidate, NetworkFamily):
            start = [self.start.batches] if self.start else []
            genes = self.candidate.training
            swaps = [genes.swap_noise] if genes.swap_noise else []
            return *common, self.batch_size, genes.augment, *swaps, *start
        return common

    @property
    def key(self) -> str:
        """Names the fit, wherever it stops."""
        return digest(self.candidate.key, self.batches, self.keep)


@dataclass
class Outcome:
    """A job's progress. The lists have one entry for each epoch done.

    Attributes:
        curve: The fitness on the validation rows.
        survival: The circuit's post-selection rate on them.
        error, traceback: Why the job failed and, if its code raised, where.
        weights, moments: The model's and Adam's state, where the job is paused or keeps it.
    """

    curve: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    train_loss: list[float] = field(default_factory=list)
    survival: float = 1.0
    parameters: int = 0
    seconds: float = 0.0
    error: str | None = None
    traceback: str | None = None
    weights: dict[str, NDArray] = field(default_factory=dict)
    moments: NDArray | None = None

    @classmethod
    def of_error(cls, error: Exception) -> Outcome:
        """`where` is set on an error before it leaves its worker."""
        where = getattr(error, "where", None) or "".join(traceback.format_exception(error))
        return cls(error=f"{type(error).__name__}: {error}", traceback=where)

    def add_epoch(
        self, train_loss: float, fitness: float = math.nan, validation_loss: float = math.nan
    ) -> None:
        """A training loss that is not finite fails the job instead."""
        if self.error:
            return
        if not math.isfinite(train_loss):
            self.error = f"The loss became NaN or infinite in epoch {len(self.curve) + 1}."
            return
        self.curve.append(fitness)
        self.validation_loss.append(validation_loss)
        self.train_loss.append(train_loss)

    def reached(self, epoch: int) -> bool:
        return self.error is not None or len(self.curve) >= epoch

    def save(self, path: Path, **notes: Any) -> None:
        own = {
            name: each for name, each in vars(self).items() if name not in ("weights", "moments")
        }
        moments = {} if self.moments is None else {MOMENTS: self.moments}
        files.write_arrays(path, self.weights | moments, own | notes)

    @classmethod
    def load(cls, path: Path) -> tuple[Outcome, dict[str, Any]]:
        """The outcome, and the notes that were saved with it."""
        arrays, notes = files.read_arrays(path)
        own = {name: notes.pop(name) for name in cls.__dataclass_fields__ if name in notes}
        moments = arrays.pop(MOMENTS, None)
        return cls(**own, weights=arrays, moments=moments), notes
