"""How much memory this process may still take."""

from contextlib import suppress
from pathlib import Path

import psutil

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""For control groups of versions 2 and 1: the limit, the use, and the idle cache of files."""


def available() -> int:
    """In bytes: the machine's free memory, or less under a limit from Docker or Slurm.

    Those set the limit on a control group of Linux: this process's own, or one above it.
    """
    free = [psutil.virtual_memory().available]
    lines = OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []
    for line in lines:
        _, controller, path = line.split(":", 2)
        if controller in FILES:
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError, KeyError):  # no such group, or a limit of "max"
                    free.append(_room(GROUPS / controller / group, *FILES[controller]))
    return max(min(free), 0)


def _room(group: Path, limit: str, use: str, cache: str) -> int:
    figures = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    used = int((group / use).read_text()) - int(figures[cache])
    return int((group / limit).read_text()) - used
