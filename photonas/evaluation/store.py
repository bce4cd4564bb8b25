"""The analyses' results, kept in RUN/analysis, and whether they still describe the run."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from photonas import files
from photonas.runs.run import Run, load


def reload(run: Run | str | os.PathLike) -> Run:
    """The run as it is now. A `Run` keeps what it has read, and the search may have gone on."""
    if not isinstance(run, Run):
        return load(run)
    fresh = Run(run.folder.path, run.settings.plugins, run.settings.circuit)
    fresh.path = run.path
    return fresh


def folder(run: Run) -> Path:
    return run.folder.path / "analysis"


def save(run: Run, name: str, result: dict[str, Any]) -> None:
    seal = {"basis": _basis(run, name), "checksum": _checksum(result)}
    files.write_json(_path(run, name), result | seal)


def exists(run: Run, name: str) -> bool:
    return _path(run, name).exists()


def current(run: Run, name: str) -> dict[str, Any] | None:
    """The stored result, unless there is none or it is about an earlier winner or budget."""
    if not exists(run, name):
        return None
    result = files.read_json(_path(run, name))
    basis, checksum = result.pop("basis", None), result.pop("checksum", None)
    if checksum != _checksum(result):
        raise files.unreadable(_path(run, name), "its checksum is wrong")
    return result if basis == _basis(run, name) else None


def _path(run: Run, name: str) -> Path:
    return folder(run) / f"{name}.json"


def _basis(run: Run, name: str) -> dict[str, Any]:
    """What a result depends on, of the things that change when a search is extended."""
    if name == "proxy":
        return {}
    result = run.result or {}
    basis = {key: result.get(key) for key in ("genome", "final_epochs", "shots")}
    return basis | ({"generations": run.plan.generations} if name == "baseline" else {})


def _checksum(result: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(result, sort_keys=True).encode()).hexdigest()[:16]
