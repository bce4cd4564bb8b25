"""What the user sees while waiting: a live bar on a terminal, and plain lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bars

Update = Callable[..., None]
"""`update(share_done, status="")`."""

LINE_SECONDS = 5.0
"""Off a terminal, a stage that has no news writes a line this often."""


class Progress:
    def __init__(self, shown: bool) -> None:
        self._console = Console(
            stderr=True, quiet=not shown, markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    def say(self, message: str) -> None:
        self._console.print(message)

    @contextmanager
    def stage(self, title: str, done: float = 0.0) -> Iterator[Update]:
        """`done` is the share that an earlier process did: it says nothing about our pace."""
        started = written = time.monotonic()
        # In a notebook, rich draws its bar with ipywidgets.
        live = find_spec("ipywidgets") if self._console.is_jupyter else self._console.is_terminal
        columns = (
            TextColumn(title, markup=False),
            BarColumn(),
            TextColumn("{task.description}", markup=False),
        )
        with Bars(*columns, console=self._console, disable=not live, refresh_per_second=4) as bars:
            bar = bars.add_task("", total=1.0, completed=done)  # type: ignore[arg-type]

            def update(share: float, status: str = "") -> None:
                nonlocal written
                now = time.monotonic()
                left = (now - started) * (1 - share) / max(share - done, 1e-9)
                text = f"{status or f'{share:.0%}'}, {duration(left)} left"
                bars.update(bar, completed=share, description=text)
                if not live and (status or now - written > LINE_SECONDS):
                    self.say(f"{title}: {text}")
                    written = now

            yield update


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
