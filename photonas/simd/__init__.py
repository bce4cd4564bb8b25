"""What every numba kernel here is written in: vectors, pointers and a few functions on them."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import DTypeLike, NDArray

ALIGNMENT = 64
OWN_IMPORT = re.compile(r"^from (photonas[\w.]*) import (\([^)]*|.*)", re.MULTILINE)

# Kernels allocate nothing, so they need no reference counts (`_nrt`).
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls. It is compiled at its first call, and cached on disk."""
    # numba names the cache after the function, and would notice a change in this one file alone.
    function.__qualname__ += f"_{_sources_digest(function.__module__)}"
    try:
        compiled: Any = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder can be written
        return numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _QuickCache(function)
    return compiled


class _QuickCache(FunctionCache):
    """Before it loads a kernel, numba imports all of its compiler. That takes a second."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh = partial(rtsys.initialize, target_context)
        try:
            return super().load_overload(sig, target_context)
        finally:
            del target_context.refresh


@cache
def _sources_digest(module: str) -> str:
    """Of a module, and of all of ours that it imports, however indirectly."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        path = getattr(sys.modules.get(name), "__file__", None)
        if path and name not in sources:
            sources[name] = Path(path).read_text("utf-8")
            for package, names in OWN_IMPORT.findall(sources[name]):
                waiting += [package, *(f"{package}.{each}" for each in re.findall(r"\w+", names))]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]


def routine(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return numba.njit(**_INNER)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A routine so short that a call would cost more than its body."""
    return numba.njit(forceinline=True, **_INNER)(function)


def aligned_zeros(size: int, dtype: DTypeLike = np.float32) -> NDArray:
    """Zeros that start on a cache line. A vector that straddles two costs two loads."""
    size_bytes = size * np.dtype(dtype).itemsize
    raw = np.zeros(size_bytes + ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    return raw[start : start + size_bytes].view(dtype)


@cache
def announce_compilation() -> None:
    """Say so, once, if a kernel is not in the cache: the wait would look like a hang."""

    class Notice(event.Listener):
        given = False

        def on_start(self, _: event.Event) -> None:
            if not self.given:
                self.given = True
                print(
                    "Compiling the kernels for this processor. Later runs skip this.",
                    file=sys.stderr,
                    flush=True,
                )

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Notice())
