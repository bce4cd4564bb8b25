"""RUN/jobs: a file for each job that was paid for, with its id at once and its counts later."""

import hashlib
import json
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from photonas import files
from photonas.devices.experiments import ENOUGH, Counts, events_in
from photonas.errors import InputError


@dataclass(frozen=True)
class Job:
    """`circuits` has each iteration's key, and the events that it asked for."""

    path: Path
    id: str
    circuits: dict[str, int]


class Jobs:
    """
    Attributes:
        counts: Of each circuit that was finished, by its key.
    """

    def __init__(self, folder: Path, experiment: bytes, platform: str, shots: int) -> None:
        """`experiment` is what, beside the platform and the sample, decides a circuit's result."""
        self.folder, self._shots = folder, shots
        self._experiment = hashlib.sha256(f"{platform} ".encode() + experiment).digest()
        self.counts: dict[str, Counts] = {}
        self._read: set[Path] = set()

    def key(self, sample: bytes) -> str:
        return hashlib.sha256(self._experiment + sample).hexdigest()[:32]

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Two processes would pay twice. This also finds an unwritable folder before any job."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.folder / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another process is sending the jobs of {self.folder}.") from None
        with held:
            yield

    def load(self, keys: Collection[str]) -> list[Job]:
        """Bring `counts` up to date. Return the jobs for these keys that have no result yet."""
        waiting = []
        for path in sorted(set(self.folder.glob("*.json")) - self._read):
            record = files.read_json(path)
            try:
                if "circuits" not in record:
                    record = self._from_format_1(record, path)
                if "counts" in record:
                    self.counts |= record["counts"]
                    self._read.add(path)
                elif any(key in keys for key in record["circuits"]):
                    waiting.append(Job(path, record["job"], dict(record["circuits"])))
            except (KeyError, TypeError, ValueError) as error:
                raise files.invalid(path, error) from error
        return waiting

    def add(self, job_id: str, circuits: dict[str, int]) -> Job:
        job = Job(self.folder / f"job-{secrets.token_hex(8)}.json", job_id, circuits)
        files.write(job.path, json.dumps({"job": job_id, "circuits": circuits}))
        return job

    def finish(self, job: Job, counts: dict[str, Counts]) -> None:
        """The circuits that `counts` lacks can then be sent again."""
        files.write(
            job.path, json.dumps({"job": job.id, "circuits": job.circuits, "counts": counts})
        )
        self.counts |= counts
        self._read.add(job.path)

    def _from_format_1(self, record: dict, path: Path) -> dict:
        """A job was one sample, and its file was named by the key. A cancelled one looked final."""
        new = {"job": record["job"], "circuits": {path.stem: self._shots}}
        if "counts" in record:
            finished = events_in(record["counts"]) >= ENOUGH * self._shots
            new["counts"] = {path.stem: record["counts"]} if finished else {}
        return new
