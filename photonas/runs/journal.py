"""The Optuna study, as a journal in the run's folder.

A trial is written once, when it has ended, and trials are written in order. So a kill leaves no
running trial behind, and trial n is always slot n mod P of generation n div P.
"""

import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import optuna
from filelock import FileLock
from optuna.exceptions import ExperimentalWarning
from optuna.storages import BaseStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial

from photonas import files
from photonas.errors import InputError
from photonas.optuna_private import AppendingJournal

_OPENING = threading.Lock()
"""Optuna's verbosity and the filters of warnings are the whole process's."""


class _Lock:
    """Optuna's locks outlive a killed process. This ends with it, and drops a torn last line."""

    def __init__(self, journal: Path) -> None:
        self._journal = journal
        self._lock = FileLock(journal.with_name(f".{journal.name}.lock"))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Lock, (self._journal,)

    def acquire(self) -> bool:
        self._lock.acquire()
        with self._journal.open("rb+") as file:
            if file.seek(0, 2) and file.seek(-1, 2) >= 0 and file.read(1) != b"\n":
                file.truncate(self._journal.read_bytes().rfind(b"\n") + 1)
        return True

    def release(self) -> None:
        self._lock.release()


class _Finished(JournalStorage):
    """For readers. A trial that the coordinator did not write would shift every later slot."""

    def create_new_trial(self, study_id: int, template_trial: FrozenTrial | None = None) -> int:
        raise InputError(
            "A run's study takes no trials from outside. To try a genome, give it to a new search "
            "as `initial`, or to photonas.train."
        )


def backend(path: Path) -> JournalFileBackend:
    lock: Any = _Lock(path.resolve())
    return JournalFileBackend(str(path.resolve()), lock)


def open_journal(path: Path, takes_trials: bool = True) -> JournalStorage:
    try:
        return (AppendingJournal if takes_trials else _Finished)(backend(path))
    except (ValueError, KeyError, TypeError) as error:
        raise files.unreadable(path, error) from error


def open_study(
    storage: BaseStorage | None, name: str, objectives: dict[str, Any], **options: Any
) -> optuna.Study:
    """The study of that name, made if need be. `objectives` has each objective's direction."""
    with _OPENING:
        return _open_quietly(storage, name, objectives, options)


def _open_quietly(
    storage: BaseStorage | None, name: str, objectives: dict[str, Any], options: dict[str, Any]
) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
    try:
        if storage is not None and name in optuna.get_all_study_names(storage):
            study = optuna.load_study(study_name=name, storage=storage, **options)
        else:
            study = optuna.create_study(
                study_name=name, storage=storage, directions=list(objectives.values()), **options
            )
    finally:
        optuna.logging.set_verbosity(verbosity)
    if not study.metric_names:
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            study.set_metric_names(list(objectives))
    return study


class Mirror(Protocol):
    """A second place that receives the trials. See `database.py`."""

    seconds: float

    def extend_to(self, trials: Sequence[FrozenTrial]) -> None: ...

    def wait(self) -> None: ...

    def close(self) -> None: ...


class Recorder:
    """Writes trials in the background, while the workers train the next generation.

    Attributes:
        trials: Those that are written. Without a `path` they are kept in memory alone.
    """

    def __init__(
        self, path: Path | None, name: str, objectives: dict[str, str], mirror: Mirror | None = None
    ) -> None:
        storage = open_journal(path) if path else None
        self._journal, self._mirror = open_study(storage, name, objectives), mirror
        self._thread = ThreadPoolExecutor(1)
        self._pending: Future | None = None
        self._seconds = 0.0
        self.trials = self._journal.get_trials(deepcopy=False)
        if strays := [each for each in self.trials if "slot" not in each.user_attrs]:
            raise InputError(
                f"Trial {strays[0].number} in {path} was added from outside, so the search cannot "
                "go on. Start another --out, with that genome as `initial`."
            )
        if isinstance(storage, AppendingJournal):
            storage.only_append()

    @property
    def seconds(self) -> float:
        """The processor time that writing has taken."""
        return self._seconds + (self._mirror.seconds if self._mirror else 0)

    def add(self, trials: Sequence[FrozenTrial], then: Callable[[], None]) -> None:
        self.wait()
        self._pending = self._thread.submit(self._write, trials, then)

    def wait(self) -> None:
        """Until the journal has every trial."""
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def __enter__(self) -> Recorder:
        self.add([], lambda: None)  # after a kill, the database may be behind
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            self._thread.shutdown()
            self.wait()
            if self._mirror and not error:
                self._mirror.wait()
        finally:
            if self._mirror:
                self._mirror.close()

    def _write(self, trials: Sequence[FrozenTrial], then: Callable[[], None]) -> None:
        for trial in trials:
            self._journal.add_trial(trial)
            self.trials.append(trial)
        then()
        self._seconds = time.thread_time()
        if self._mirror:
            self._mirror.extend_to(self.trials)
