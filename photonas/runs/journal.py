"""The Optuna study, as a journal in the run's folder.

A trial is written once, when it has ended, and trials are written in order. So a kill leaves no
running trial behind, and trial n is always slot n mod P of generation n div P.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optuna
from filelock import FileLock
from optuna.storages import BaseStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.storages.journal._file import BaseJournalFileLock
from optuna.trial import FrozenTrial

from photonas import files

if TYPE_CHECKING:
    from photonas.runs.database import Copy


class _Lock(BaseJournalFileLock):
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


class Journal(JournalStorage):
    _reading = True

    def only_append(self) -> None:
        """Optuna would read each new trial back, and keep 9 kB for it. Their ids are now void."""
        self._reading = False
        self._replay_result._last_created_trial_id_by_this_process = -1

    def _sync_with_backend(self) -> None:
        if self._reading:
            super()._sync_with_backend()


def open_journal(path: Path) -> Journal:
    try:
        return Journal(JournalFileBackend(str(path.resolve()), _Lock(path.resolve())))
    except (ValueError, KeyError, TypeError) as error:
        raise files.unreadable(path, error) from error


def open_study(
    storage: BaseStorage | None, name: str, metrics: dict[str, Any], **options: Any
) -> optuna.Study:
    """The study of that name, made if need be. `metrics` has each objective's direction."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
    try:
        if storage is not None and name in optuna.get_all_study_names(storage):
            study = optuna.load_study(study_name=name, storage=storage, **options)
        else:
            study = optuna.create_study(
                study_name=name, storage=storage, directions=list(metrics.values()), **options
            )
    finally:
        optuna.logging.set_verbosity(verbosity)
    if not study.metric_names:
        # What `set_metric_names` does, without its warning that it is experimental.
        study._storage.set_study_system_attr(study._study_id, "study:metric_names", list(metrics))
    return study


class Recorder:
    """Writes trials in the background, while the workers train the next generation."""

    def __init__(self, journal: optuna.Study, copy: Copy | None = None) -> None:
        self._journal, self._copy = journal, copy
        self._thread = ThreadPoolExecutor(1)
        self._pending: Future | None = None
        self._seconds = 0.0
        self.trials = journal.get_trials(deepcopy=False)
        if isinstance(journal._storage, Journal):
            journal._storage.only_append()

    @property
    def seconds(self) -> float:
        """The processor time that writing has taken."""
        return self._seconds + (self._copy.seconds if self._copy else 0)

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
            if self._copy and not error:
                self._copy.wait()
        finally:
            if self._copy:
                self._copy.close()

    def _write(self, trials: Sequence[FrozenTrial], then: Callable[[], None]) -> None:
        for trial in trials:
            self._journal.add_trial(trial)
            self.trials.append(trial)
        then()
        self._seconds = time.thread_time()
        if self._copy:
            self._copy.extend_to(self.trials)
