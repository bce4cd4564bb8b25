"""A run's folder: its files and its lock."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from photonas.errors import InputError


def numbered(path: Path) -> Iterator[Path]:
    """The path, then the same with -2, -3 and so on."""
    yield path
    yield from (path.with_name(f"{path.name}-{number}") for number in count(2))


class RunFolder:
    """
    Attributes:
        name: The path as the user gave it, for messages.
        work: Shared samples and checkpoints. It is removed when the work is done.
    """

    kind = "run"

    def __init__(self, name: Path) -> None:
        self.name, self.path = name, name.absolute()
        self.manifest = self.path / "run.json"
        self.journal = self.path / "study.log"
        self.preprocessor = self.path / "preprocessor.safetensors"
        self.model = self.path / "model.safetensors"
        self.probes = self.path / "probes.json"
        self.result = self.path / "result.json"
        self.test_predictions = self.path / "test_predictions.csv"
        self.test_blocks = self.path / "test_blocks.safetensors"
        self.failure = self.path / "failure.txt"
        self.report = self.path / "report.html"
        self.repeat = self.path / "repeat.toml"
        self.front = self.path / "front"
        self.analysis = self.path / "analysis"
        self.work = self.path / ".work"

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The operating system holds the lock, so it ends with its process however that ends."""
        if not (self.manifest.exists() or self.is_free):
            raise InputError(
                f"{self.name} exists and is not a photonas {self.kind}. Choose another --out."
            )
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock")
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another photonas process is already running in {self.name}."
            ) from None
        except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
            raise InputError(f"Cannot write to {self.name}: {error.strerror}.") from error
        try:
            for draft in self.path.glob(".*.part"):
                draft.unlink()
            yield
        finally:
            lock.release()

    @property
    def is_free(self) -> bool:
        """Absent, or empty but for what a start that was killed before its manifest can leave."""
        if not self.path.exists():
            return True
        return self.path.is_dir() and all(
            each.match(f".{self.manifest.name}.*.part")
            or (each.name == ".lock" and not each.stat().st_size)
            for each in self.path.iterdir()
        )

    def has_current_report(self) -> bool:
        if not (self.report.exists() and self.repeat.exists()):
            return False
        shown = [self.result, *self.analysis.glob("*.json")]
        return all(each.stat().st_mtime_ns < self.report.stat().st_mtime_ns for each in shown)

    def profile(self, qpu: str | None) -> Path | None:
        """Where the run keeps its copy of a device that was given as a file."""
        return self.path / f"qpu{Path(qpu).suffix}" if qpu and Path(qpu).suffix else None

    def clean(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
