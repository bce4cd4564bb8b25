"""What every kind of workers offers, and how a task can be lost."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args

from photonas.errors import PhotonasError

if TYPE_CHECKING:
    from photonas.data.samples import Samples

DeviceName = Literal["cpu", "cuda"]
DEVICES = get_args(DeviceName)


class WorkerDied(Exception):
    """The task's worker is gone. No other task is disturbed."""


class WorkerKilled(WorkerDied):
    """From outside: by a person or a queue, or by the system for the memory that a task took."""


class WorkerLeft(WorkerDied):
    """It went before the task began, or for a known reason, so the task is not to blame."""


class WorkersLost(PhotonasError):
    """No task can run any more."""


class Workers(Protocol):
    device: str
    """What they train on: one of `DEVICES`."""

    cores: int
    """Of one machine, that their tasks may use together. Spare ones help the other tasks."""

    @property
    def size(self) -> int:
        """How many tasks may be in flight: at least 1. It can change at any time."""

    @property
    def local(self) -> int:
        """How many simulate circuits in this machine's main memory."""

    def share(self, samples: Samples, folder: Path) -> Samples:
        """The same samples, in a form that tasks can name without carrying them."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """The future raises the task's own error, or one of those above."""
