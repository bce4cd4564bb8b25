"""The progress of one fold, as a share of its work. Many folds feed one bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from photonas.progress import Progress, Update

STAGE_SHARE = 0.7
"""How many stages a step has is not known ahead, so each takes this much of what is left."""


class Steps(Progress):
    def __init__(self, title: str, shown: Progress, report: Callable[[float], None]) -> None:
        self._title, self._shown, self._report = title, shown, report
        self._reached = self._end = 0.0

    def begin(self, share: float) -> None:
        """The next step, which is about this share of the fold's work."""
        self._reached, self._end = self._end, min(self._end + share, 1.0)
        self._report(self._reached)

    def say(self, message: str) -> None:
        self._shown.say(f"{self._title}: {message}")

    @contextmanager
    def stage(self, title: str, done: float = 0.0) -> Iterator[Update]:
        start, length = self._reached, STAGE_SHARE * (self._end - self._reached)
        yield lambda share, status="": self._report(start + share * length)
        self._reached = start + length
