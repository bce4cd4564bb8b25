"""The analyses' results, kept in RUN/analysis, and whether they still describe the run."""

from pathlib import Path
from typing import Any

from photonas import files
from photonas.runs.snapshot import Snapshot


def save(run: Snapshot, name: str, result: dict[str, Any]) -> None:
    files.write_sealed_json(_path(run, name), result, basis=_basis(run, name))


def exists(run: Snapshot, name: str) -> bool:
    return _path(run, name).exists()


def current(run: Snapshot, name: str) -> dict[str, Any] | None:
    """The stored result, unless there is none or it is about an earlier winner or budget."""
    if not exists(run, name):
        return None
    result = files.read_sealed_json(_path(run, name), "basis")
    basis = result.pop("basis", None)
    if "models" in result and "constant_score" not in result:
        _upgrade_format_1(result, run)
    return result if basis == _basis(run, name) else None


def _upgrade_format_1(result: dict[str, Any], run: Snapshot) -> None:
    """It called every score an accuracy, and its ladder's were plain ones."""
    metric = result.setdefault("metric", "accuracy")
    same = run.result and run.result.metric == metric
    result["constant_score"] = run.finished().constant_score if same else None
    for model in result["models"].values():
        model["score"] = model["accuracy"]
        model["scores"] = model.get("accuracies", [model["accuracy"]])


def _path(run: Snapshot, name: str) -> Path:
    return run.folder.analysis / f"{name}.json"


def _basis(run: Snapshot, name: str) -> dict[str, Any]:
    """What a result depends on, of the things that change when a search is extended."""
    if name == "proxy":
        return {}
    basis = {key: getattr(run.result, key, None) for key in ("genome", "final_epochs", "shots")}
    return basis | ({"generations": run.plan.generations} if name == "baseline" else {})
