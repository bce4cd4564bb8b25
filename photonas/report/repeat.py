"""The command and the config that make a run again."""

import json
import shlex
from pathlib import Path
from typing import Any

from photonas.planning.plan import BUDGETS
from photonas.runs.snapshot import Snapshot


def data_name(run: Snapshot) -> str | None:
    """Without its folders, as are all files here: the report is passed on to others."""
    source = run.manifest.data.source
    return source and Path(source).name


def command(run: Snapshot) -> str:
    words = _start(run, run.manifest.command)
    if not run.searched:
        words += ["--genome", str(run.path / "result.json")]
    return shlex.join(
        [
            *words,
            "--config",
            str(run.path / run.folder.repeat.name),
            "--out",
            f"{run.folder.path.name}-again",
        ]
    )


def train_point(run: Snapshot, trial: int) -> str:
    """The command that trains a point of the Pareto front, on the same split and device."""
    words = [
        *_start(run, "train"),
        "--genome",
        str(run.path / run.folder.front.name / f"trial-{trial}.json"),
    ]
    return shlex.join(
        [
            *words,
            "--config",
            str(run.path / run.folder.repeat.name),
            "--out",
            f"{run.folder.path.name}-{trial}",
        ]
    )


def _start(run: Snapshot, name: str) -> list[str]:
    test = run.manifest.data.test
    return [
        "photonas",
        name,
        data_name(run) or "DATA",
        *(["--test", Path(test).name] if test else []),
    ]


def config(run: Snapshot) -> str:
    plan, options = (
        run.plan,
        {name: value for name, value in run.manifest.settings.items() if value != []},
    )
    if profile := run.folder.profile(run.settings.qpu):
        options["qpu"] = str(run.path / profile.name)
    if not run.searched:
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
