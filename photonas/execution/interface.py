"""What every kind of workers offers, and how a call can be lost."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from photonas.errors import PhotonasError

if TYPE_CHECKING:
    from photonas.data.samples import Samples


class WorkerDied(Exception):
    """The call's worker is gone. No other call is disturbed."""


class WorkerKilled(WorkerDied):
    """From outside: by a person or a queue, or by the system for the memory that a call took."""


class WorkerLeft(WorkerDied):
    """It went before the call began, or for a known reason, so the call is not to blame."""


class WorkersLost(PhotonasError):
    """No call can run any more."""


class Workers(Protocol):
    engine: str
    """What they train on: "cpu" or "cuda"."""

    cores: int
    """Of one machine, that their calls may use together. Spare ones help the other calls."""

    @property
    def size(self) -> int:
        """How many calls may be in flight: at least 1. It can change at any time."""

    @property
    def local(self) -> int:
        """How many simulate circuits in this machine's main memory."""

    def share(self, samples: Samples, folder: Path) -> Samples:
        """The same samples, in a form that calls can name without carrying them."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """The future raises the call's own error, or one of those above."""
