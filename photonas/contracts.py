"""What plugins are given, and what they return."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from photonas.space import Genome

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor, nn

DEFAULT_QPU = "ascella"
DEFAULT_SHOTS = 1000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Raw samples and their labels.

    Attributes:
        X: A table (a 2-D array or a DataFrame), or images (N, H, W) or (N, H, W, C) at any scale.
        y: One target a sample: a class as text, a whole number or a one-hot row; or a number.
        X_test, y_test: A test set. Without one, a fifth of the rows is set aside.
        groups: For each sample of `X`, the patient, batch or the like that it comes from. A
            group's samples stay on one side of every split.
        notes: What a reader left out. The run's opening message repeats them.
    """

    X: Any
    y: Any
    X_test: Any = None
    y_test: Any = None
    groups: Any = None
    notes: Sequence[str] = ()


DatasetLoader = Callable[[Path | None], Dataset]
"""`load(data_dir)`: the folder is the user's `--data-dir`, or None."""

EncoderFactory = Callable[[int, float, bool], "nn.Module"]
"""`make(features, scale_init, bias)`: a module from (batch, features) to as many phases."""


@dataclass(frozen=True)
class CircuitDescription:
    """What a timing backend is asked about.

    Attributes:
        shots: The events wanted for each sample, after post-selection.
        survival: The share of loss-free events that post-selection keeps.
        counts_photons: Its readout needs detectors that tell one photon from two.
        bunched: Several photons enter one mode.
        circuits: How many a sample takes: a kernel runs one for each stored sample.

    A backend answers for one circuit, by its size. photonas accounts for the last three.
    """

    inputs: int
    modes: int
    photons: int
    shots: int = DEFAULT_SHOTS
    survival: float = 1.0
    counts_photons: bool = False
    bunched: bool = False
    circuits: int = 1


@dataclass(frozen=True)
class Estimate:
    """One sample's time on a device, term by term.

    Attributes:
        fits: Whether the device has the modes and photons.
        cost_eur: The price of one sample, if the device has one.
        spread: For some of the terms' names, the relative standard deviation.
        assumptions: Sentences that are shown with the figures.
        setting_ms: What a user waits beyond the terms, while a cloud compiles and sets the circuit.
        job_seconds: The time after which the device's cloud cuts a job, if it has a cloud.
        cloud_shots: The events with any photon detected, which is what a cloud bills.
    """

    fits: bool
    prep_ms: float
    propagation_ms: float
    detection_ms: float
    latency_ms: float
    cost_eur: float | None = None
    spread: Mapping[str, float] = field(default_factory=dict)
    assumptions: Sequence[str] = ()
    setting_ms: float = 0.0
    job_seconds: float | None = None
    cloud_shots: float | None = None

    @property
    def terms(self) -> dict[str, float]:
        names = ("prep_ms", "propagation_ms", "detection_ms", "latency_ms")
        return {name: getattr(self, name) for name in names}

    @property
    def quantum_ms(self) -> float:
        return sum(self.terms.values())

    @property
    def wait_seconds(self) -> float:
        return (self.quantum_ms + self.setting_ms) / 1000

    @property
    def outlasts_job(self) -> bool:
        return self.job_seconds is not None and self.wait_seconds > self.job_seconds


class TimingBackend(Protocol):
    """A device. If it has the attributes `hom` and `phase_error`, training uses that noise.

    It has threshold detectors, unless its attribute `counts_photons` is true.
    """

    def estimate(self, circuit: CircuitDescription) -> Estimate: ...


class Rows(Protocol):
    """Some rows of the training split. Indexing gives fewer, as it does with an array."""

    @property
    def X(self) -> NDArray:
        """The prepared samples: (N, features) or (N, H, W, C)."""

    @property
    def components(self) -> NDArray:
        """Their principal components: (N, components)."""

    @property
    def y(self) -> NDArray:
        """The targets: classes numbered from 0, or numbers in the user's units."""

    @property
    def weights(self) -> NDArray | None:
        """An estimator's `sample_weight`, scaled to a mean of 1. None if all rows count alike."""

    def __len__(self) -> int: ...

    def __getitem__(self, which: Any) -> Rows: ...


@dataclass(frozen=True)
class Score:
    """How good a candidate is. Higher is better.

    Attributes:
        value: The fitness. NaN fails the candidate.
        curve: The fitness on the validation rows after each epoch.
        loss: The last epoch's loss on the validation rows.
        pruned: The candidate was stopped early. It ranks behind all with a longer curve.
        error: Why the candidate failed.
    """

    value: float
    curve: Sequence[float] = ()
    loss: float | None = None
    pruned: bool = False
    error: str | None = None


Measure = Callable[["nn.Module", "Tensor", "Tensor", "Tensor"], float]
"""`function(network, samples, components, targets)`, where `network(samples, components)` gives
the outputs. The targets are classes, or standardised numbers."""


class Trainer(Protocol):
    """The core's training service. It spreads the work over the workers."""

    @property
    def epochs(self) -> int:
        """The run's proxy budget."""

    @property
    def task(self) -> Any:
        """What is predicted, as a family is told it."""

    def fit(
        self,
        candidates: Sequence[Genome],
        train: Rows,
        validation: Rows,
        *,
        epochs: int | None = None,
        stop: int | None = None,
        curve: bool = True,
    ) -> list[Score]:
        """Train each candidate for `epochs`, and score it by the run's metric.

        With `stop`, pause after that epoch. A later call for the same candidate goes on from there.
        Without a `stop`, `curve=False` saves the time to score every epoch but the last.
        """

    def measure(self, function: Measure, candidates: Sequence[Genome], rows: Rows) -> list[Score]:
        """Score each candidate by `function` of its untrained network and of the rows."""


class FitnessProxy(Protocol):
    def score(
        self, candidates: Sequence[Genome], train: Rows, validation: Rows, trainer: Trainer
    ) -> Sequence[Score]:
        """One score for each candidate, in order. The same input must give the same scores."""
