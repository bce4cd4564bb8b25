"""Ends a worker whose training has hung. The timer is a C thread, so a held GIL cannot stop it."""

import faulthandler
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

_nowhere: int | None = None
_patience: float | None = None
_wound = 0.0


def allow() -> None:
    """This process is only a worker. In any other, the watchdog does nothing."""
    global _nowhere
    if _nowhere is None:
        _nowhere = os.open(os.devnull, os.O_WRONLY)


def in_worker() -> bool:
    return _nowhere is not None


@contextmanager
def watching(patience: float | None) -> Iterator[None]:
    """Exit if `beat` is not called for so many seconds."""
    global _patience, _wound
    if _nowhere is None or patience is None:
        yield
        return
    _patience, _wound = patience, -patience
    try:
        beat()
        yield
    finally:
        _patience = None
        faulthandler.cancel_dump_traceback_later()


def beat() -> None:
    """Winding the timer starts a thread, so it is done at most every tenth of the patience."""
    global _wound
    patience = _patience
    if patience and _nowhere is not None and time.monotonic() - _wound > patience / 10:
        _wound = time.monotonic()
        faulthandler.dump_traceback_later(1.1 * patience, exit=True, file=_nowhere)
