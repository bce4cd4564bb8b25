"""The command and the config that make a run again."""

import json
import shlex
from pathlib import Path
from typing import Any

from photonas.runs.run import Run
from photonas.searching.plan import BUDGETS

CONFIG = "repeat.toml"


def data_name(run: Run) -> str | None:
    """Without its folders, as are all files here: the report is passed on to others."""
    source = run.manifest["data"]["source"]
    return source and Path(source).name


def command(run: Run) -> str:
    words = _start(run, run.manifest["command"])
    if run.manifest["command"] == "train":
        words += ["--genome", str(run.path / "result.json")]
    return shlex.join(
        [*words, "--config", str(run.path / CONFIG), "--out", f"{run.folder.path.name}-again"]
    )


def train_point(run: Run, trial: int) -> str:
    """The command that trains a point of the Pareto front, on the same split and device."""
    words = [
        *_start(run, "train"),
        "--genome",
        str(run.path / run.folder.front.name / f"trial-{trial}.json"),
    ]
    return shlex.join(
        [*words, "--config", str(run.path / CONFIG), "--out", f"{run.folder.path.name}-{trial}"]
    )


def _start(run: Run, name: str) -> list[str]:
    test = run.manifest["data"]["test"]
    return [
        "photonas",
        name,
        data_name(run) or "DATA",
        *(["--test", Path(test).name] if test else []),
    ]


def config(run: Run) -> str:
    plan, options = run.plan, dict(run.manifest["settings"])
    if profile := run.folder.profile(run.settings.qpu):
        options["qpu"] = str(run.path / profile.name)
    if run.manifest["command"] == "train":
        return _table(options | {"final_epochs": plan.final_epochs})
    options |= {name: getattr(plan, name) for name in BUDGETS} | {"initial": plan.initial or None}
    if plan.choose_epochs:  # naming a length would end that choice
        del options["final_epochs"]
    space = {name: list(gene.options) for name, gene in plan.space.items()}
    return f"{_table(options)}\n[space]\n{_table(space)}"


def _table(values: dict[str, Any]) -> str:
    return "".join(
        f"{name} = {_toml(value)}\n" for name, value in values.items() if value is not None
    )


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {_toml(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps("none" if value is None else value, ensure_ascii=False)
