"""What one command trains with: a run's setup, its rows and the workers."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from numpy.typing import NDArray

from photonas.data.preprocess import Preprocessor
from photonas.data.samples import Selection
from photonas.data.splitter import Splitter
from photonas.errors import InputError
from photonas.execution import calls
from photonas.execution.dispatcher import Dispatcher
from photonas.execution.interface import Workers
from photonas.families.family import Candidate, Weights
from photonas.families.job import Job
from photonas.planning.planner import data_options
from photonas.planning.setup import Setup
from photonas.progress import Progress
from photonas.registry import Registry
from photonas.runs.folder import RunFolder
from photonas.runs.manifest import Manifest
from photonas.settings import Settings
from photonas.splits import Splits, read_format_1_splits, read_splits
from photonas.tasks.metric import Predictions

WATCHED_ROWS = 10_000
MOST_PROBABILITIES = 50_000_000
"""Past so many rows × classes, only the likeliest class of each row is kept."""


@dataclass(frozen=True)
class Parts:
    """The prepared rows, as the splitter divided them.

    Attributes:
        splitter: That of the training rows, to divide those further.
        proxy_train, proxy_validation: The two parts of `train` on which fitness is measured.
        test_rows, test_blocks: As in `Splits`.
    """

    train: Selection
    test: Selection
    splitter: Splitter
    proxy_train: Selection
    proxy_validation: Selection
    test_rows: NDArray
    test_blocks: NDArray

    @property
    def watched(self) -> Selection:
        """The rows behind a full training's learning curve. They choose nothing."""
        if not len(self.test):
            return self.proxy_validation[:256]
        return self.test[:: math.ceil(len(self.test) / WATCHED_ROWS)]


@dataclass(frozen=True)
class Session:
    setup: Setup
    parts: Parts
    dispatcher: Dispatcher
    progress: Progress

    def job(
        self, candidate: Candidate, train: Selection, validation: Selection, epochs: int
    ) -> Job:
        epochs = epochs if candidate.has_epochs else 1
        return Job(
            candidate, train, validation, epochs, self.setup.settings.seed, self.setup.metric
        )

    def later_job(
        self, candidate: Candidate, train: Selection, validation: Selection, epochs: int
    ) -> Job:
        """For a candidate that the proxy has scored."""
        job, plan, parts = (
            self.job(candidate, train, validation, epochs),
            self.setup.plan,
            self.parts,
        )
        if not plan.refine:
            return job
        start = self.job(candidate, parts.proxy_train, parts.proxy_validation, plan.proxy_epochs)
        return replace(job, start=replace(start, keep=True))

    def full_job(self, candidate: Candidate, epochs: int) -> Job:
        job = self.later_job(candidate, self.parts.train, self.parts.watched, epochs)
        return replace(job, keep=True)

    def affords(self, rows: Selection) -> bool:
        """Whether each class's probability can be kept for each of these rows."""
        return len(rows) * self.setup.task.outputs <= MOST_PROBABILITIES

    def predict(
        self, candidate: Candidate, weights: Weights, rows: Selection, probabilities: bool = False
    ) -> tuple[Predictions, NDArray]:
        """Predictions, and the circuit's survival. The metric may need the probabilities anyway."""
        probabilities = self.setup.metric.probabilities or (probabilities and self.affords(rows))
        engine = self.dispatcher.workers.engine
        return self.dispatcher.call(calls.predict, candidate, weights, rows, probabilities, engine)


def fit_preprocessor(setup: Setup, splits: Splits, plain: bool = False) -> Preprocessor:
    plain = plain or setup.settings.preset == "paper"
    return Preprocessor.fit(splits.X, setup.plan.components, plain)


def divide(
    setup: Setup,
    splits: Splits,
    preprocessor: Preprocessor,
    workers: Workers,
    folder: Path | None = None,
) -> Parts:
    """Workers on this machine share the samples through `folder`."""

    def prepared(name: str, X: object, y: NDArray, weights: NDArray | None = None) -> Selection:
        samples = replace(preprocessor.transform(X, y, name), weights=weights)
        return (workers.share(samples, folder) if folder else samples).rows

    train, test = (
        prepared("train", splits.X, splits.y, splits.weights),
        prepared("test", splits.X_test, splits.y_test),
    )
    sizes = setup.plan.proxy_rows, setup.plan.validation_rows
    fitted, held = splits.splitter.validation(*sizes, setup.settings.seed)
    return Parts(
        train,
        test,
        splits.splitter,
        train[fitted],
        train[held],
        splits.test_rows,
        splits.test_blocks,
    )


def read_run_splits(
    settings: Settings, registry: Registry, stored: Manifest | None, folder: RunFolder
) -> Splits:
    """By the rules of the format that the run was started in."""
    options = data_options(settings)
    if stored and stored.data.format == 1:
        return read_format_1_splits(settings.data, options, registry, _stored_preprocessor(folder))
    return read_splits(settings.data, options, registry)


@contextmanager
def open_parts(
    setup: Setup, splits: Splits, manifest: Manifest, folder: RunFolder, workers: Workers
) -> Iterator[Parts]:
    """In a folder whose lock is held. Checkpoints outlast an error, and the samples do not."""
    if not _stored_preprocessor(folder):
        fit_preprocessor(setup, splits, manifest.data.format == 1).save(folder.preprocessor)
    folder.work.mkdir(exist_ok=True)
    for old in folder.work.glob("samples*"):
        shutil.rmtree(old, ignore_errors=True)
    # A new one each time: Windows cannot delete a file that some process still maps.
    samples = Path(tempfile.mkdtemp(prefix="samples-", dir=folder.work))
    try:
        yield divide(setup, splits, Preprocessor.load(folder.preprocessor), workers, samples)
    finally:
        shutil.rmtree(samples, ignore_errors=True)


def _stored_preprocessor(folder: RunFolder) -> Preprocessor | None:
    try:
        return Preprocessor.load(folder.preprocessor)
    except InputError:  # it is made again
        return None
