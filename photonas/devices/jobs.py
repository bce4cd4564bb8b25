"""Remote jobs, each recorded as soon as it is paid for."""

import hashlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import perceval as pcvl
from filelock import FileLock, Timeout
from perceval.algorithm import Sampler

from photonas import files
from photonas.errors import InputError, PhotonasError

POLL_SECONDS = 0.25

Counts = list[tuple[list[int], int]]
"""Each state that was seen, as photons by mode, and how often."""


def connect(platform: str, url: str | None = None) -> pcvl.RemoteProcessor:
    """Perceval finds the token and, without `url`, the address."""
    token = pcvl.RemoteConfig().get_token().strip()
    if not token:
        raise InputError(
            f"{platform} needs a token. Set PCVL_CLOUD_TOKEN, or save one with Perceval's "
            "RemoteConfig. To simulate the device here, name the processor 'local'."
        )
    with _explained(f"Cannot reach the platform {platform!r}", token, InputError):
        return pcvl.RemoteProcessor(platform, token=token, url=url and url.rstrip("/"))


class Jobs:
    """A file for each job: first its id, then its counts. A later run sends neither again."""

    def __init__(self, processor: pcvl.RemoteProcessor, folder: Path, experiment: bytes) -> None:
        """`experiment` is what, beside the platform and the sample, decides a job's result."""
        self.processor, self.folder = processor, folder
        handler = processor.get_rpc_handler()
        self._token = " ".join(
            v.split()[-1] for k, v in handler.headers.items() if v and "auth" in k.lower()
        )
        self._experiment = hashlib.sha256(
            f"{handler.url} {handler.name} ".encode() + experiment
        ).digest()

    def record(self, sample: bytes) -> Path:
        return self.folder / f"{hashlib.sha256(self._experiment + sample).hexdigest()[:32]}.json"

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

    def send(self, record: Path, events: int, most_shots: int) -> None:
        """Send the processor's present circuit."""

        def send_and_record() -> None:
            job = Sampler(self.processor, max_shots_per_call=most_shots).sample_count
            job.name = "photonas"
            files.write_json(record, {"job": job.execute_async(events).id})

        # In a thread, so that Ctrl-C cannot come between paying and recording.
        with self._explained("A job could not be sent"), ThreadPoolExecutor(1) as thread:
            thread.submit(send_and_record).result()

    def collect(self, record: Path) -> Counts:
        """Wait for a job that was sent. One that failed is forgotten, to be sent again."""
        saved = files.read_json(record)
        if "counts" not in saved:
            with self._explained(f"The result of job {saved['job']} could not be fetched"):
                saved["counts"] = self._wait(self.processor.resume_job(saved["job"]), record)
            files.write_json(record, saved)
        return saved["counts"]

    def _wait(self, job: Any, record: Path) -> Counts:
        while not job.status.maybe_completed:
            time.sleep(POLL_SECONDS)
        try:  # a cancelled job may hold some events
            counts = job.get_results()["results"]
            return [(list(state), int(count)) for state, count in counts.items()]
        except OSError, RuntimeError, KeyError, TypeError:
            if not job.status.failed:
                raise
        record.unlink()
        raise RuntimeError(f"the job failed on the platform: {job.status.stop_message}")

    def _explained(self, what: str) -> Any:
        kept = "What was paid for is kept: repeat the command to go on."
        return _explained(what, self._token, PhotonasError, kept)


@contextmanager
def _explained(what: str, token: str, kind: type[Exception], advice: str = "") -> Iterator[None]:
    """Servers and HTTP libraries may quote the token in their errors."""
    try:
        yield
    except (OSError, RuntimeError, ValueError, KeyError, TypeError, AssertionError) as error:
        cause = str(error)
        for secret in token.split():
            cause = cause.replace(secret, "[token]")
        raise kind(f"{what}: {cause.rstrip('.')}. {advice}".strip()) from None
