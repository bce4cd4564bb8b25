"""What a Dask worker runs, and how a call travels there without its samples."""

import ctypes
import hashlib
import io
import os
import pickle
import platform
import socket
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cloudpickle

from photonas.data.samples import Samples
from photonas.engines import watchdog
from photonas.errors import InputError
from photonas.execution.gpus import visible_gpus
from photonas.execution.local import ENVIRONMENT


@cache
def installation() -> dict[str, str]:
    """Each plugin's version, and photonas's, with a digest of the source: a checkout's is stale."""
    modules: dict[tuple[str, str], set[str]] = {}
    for point in entry_points(group="photonas"):
        if point.dist:
            own = {"photonas"} if point.dist.name == "photonas" else set()
            names = modules.setdefault((point.dist.name, point.dist.version), own)
            names.add(point.module.partition(".")[0])
    return {name: f"{version} ({_digest(names)})" for (name, version), names in modules.items()}


def _digest(modules: set[str]) -> str:
    digest = hashlib.sha256()
    for spec in filter(None, map(find_spec, sorted(modules))):
        folders = map(Path, spec.submodule_search_locations or ())
        paths = sorted(path for folder in folders for path in folder.rglob("*.py"))
        for path in paths or [Path(str(spec.origin))]:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:8]


def process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def admit(wanted: Mapping[str, str], engine: str, coordinator: tuple[str, int]) -> None:
    """Make this worker ready, or raise the reason why it cannot serve."""
    here = installation()
    for package in sorted(wanted.keys() | here.keys()):
        if here.get(package) != wanted.get(package):
            its, ours = (
                f"{package} {each[package]}" if package in each else f"no {package}"
                for each in (here, wanted)
            )
            raise InputError(f"It has {its}, where this command has {ours}.")
    if engine == "cuda":
        visible_gpus()
    if process() != coordinator:
        watchdog.allow()
        _keep_freed_memory()
    import photonas.families.fitting  # noqa: F401


def _keep_freed_memory() -> None:
    """As a local worker does. Dask starts its own with the opposite setting."""
    if platform.libc_ver()[0] == "glibc":
        for number, name in (-1, "MALLOC_TRIM_THRESHOLD_"), (-3, "MALLOC_MMAP_THRESHOLD_"):
            ctypes.CDLL(None).mallopt(number, int(ENVIRONMENT[name]))


def pack(function: Callable[..., Any], *arguments: Any) -> tuple[bytes, list[Samples]]:
    """The call, and the samples that it names by their place in that list."""
    file = io.BytesIO()
    packer = _Packer(file)
    packer.dump((function, arguments))
    return file.getvalue(), list(packer.places)


def run(call: bytes, *samples: Samples) -> tuple[Any, Exception | None]:
    """The call's result or its error. An error that reaches Dask is then never the call's own."""
    function, arguments = _Unpacker(call, samples).load()
    try:
        return function(*arguments), None
    except Exception as error:
        return None, error


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.places: dict[Samples, int] = {}

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, Samples):
            return self.places.setdefault(value, len(self.places))
        return None


class _Unpacker(pickle.Unpickler):
    def __init__(self, call: bytes, samples: Sequence[Samples]) -> None:
        super().__init__(io.BytesIO(call))
        self._samples = samples

    def persistent_load(self, place: int) -> Samples:
        return self._samples[place]
