"""The commands that a report prints, and the config that makes a run again."""

import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from photonas.planning.plan import BUDGETS
from photonas.runs.snapshot import Snapshot


def data_name(run: Snapshot) -> str | None:
    """Without its folders."""
    source = run.manifest.data.source
    return source and Path(source).name


@dataclass(frozen=True)
class Commands:
    """They work in the folder that the report was written from.

    A report is passed on, so paths within that folder do not say where it is.
    """

    run: Snapshot

    @property
    def needs_python(self) -> bool:
        """Whether the run was given something that no command can name."""
        manifest = self.run.manifest
        return bool(not manifest.data.source or manifest.circuit or self.run.settings.plugins)

    def on_run(self, name: str, *words: str) -> str:
        return shlex.join(["photonas", name, self._inside(), *words])

    def analyze(self, name: str) -> str:
        if self.run.manifest.data.source and not self.run.settings.plugins:
            return self.on_run("analyze", name)
        return f'photonas.analyze(run, "{name}", data=your_data)'

    def predict(self) -> str | None:
        data = self.run.manifest.data
        if not data.source:
            return None
        words = [self._data(data.test or data.source), *self._data_dir()]
        return self.on_run("predict", *words, "--out", self._inside("predictions.csv"))

    def export(self) -> str:
        return self.on_run("export", "--to", "merlin", "--out", self._inside("exported"))

    def repeat(self) -> str:
        genome = None if self.run.searched else self._inside("result.json")
        return self._training(self.run.manifest.command, genome, "again")

    def train_point(self, trial: int) -> str:
        """It trains a point of the Pareto front, on the same split and device."""
        genome = self._inside(self.run.folder.front.name, f"trial-{trial}.json")
        return self._training("train", genome, str(trial))

    def _training(self, name: str, genome: str | None, suffix: str) -> str:
        data, home = self.run.manifest.data, self.run.folder.path.resolve()
        beside = os.path.normpath(self.run.path / ".." / f"{home.name}-{suffix}")
        options = {"genome": genome, "config": self._inside(self.run.folder.repeat.name)}
        options |= {"test": data.test and self._data(data.test), "out": _as_argument(beside)}
        given = {option: value for option, value in options.items() if value}
        if self.needs_python or not data.source:
            keywords = ", ".join(f"{option}={value!r}" for option, value in given.items())
            source = repr(self._data(data.source)) if data.source else "your_data"
            return f"photonas.{name}({source}, {keywords})"
        words = [word for option, value in given.items() for word in (f"--{option}", value)]
        return shlex.join(["photonas", name, self._data(data.source), *self._data_dir(), *words])

    def _inside(self, *names: str) -> str:
        return _as_argument(str(self.run.path.joinpath(*names)))

    def _data_dir(self) -> list[str]:
        folder = self.run.manifest.data.data_dir
        return ["--data-dir", self._data(folder)] if folder else []

    def _data(self, source: str) -> str:
        """A run stores a dataset's name, or a whole path."""
        path, here = Path(source), Path.cwd().resolve()
        if self.run.path.is_absolute() or not path.is_relative_to(here):
            return source
        near = str(path.relative_to(here))
        is_a_name = near in self.run.registry.entries["dataset"] and near != "."
        return f".{os.sep}{near}" if is_a_name else _as_argument(near)


def _as_argument(path: str) -> str:
    """One that is not taken for an option, or for a home folder."""
    return f".{os.sep}{path}" if path.startswith(("-", "~")) else path


def config(run: Snapshot) -> str:
    plan, options = (
        run.plan,
        {name: value for name, value in run.manifest.settings.items() if value != []},
    )
    if profile := run.folder.profile(run.settings.qpu):
        options["qpu"] = str(run.path / profile.name)
    if not run.searched:
        return _table(options | {"final_epochs": plan.final_epochs})
    plan = plan.with_budgets(run.result.cuts if run.result else {})
    options |= {name: getattr(plan, name) for name in BUDGETS} | {"initial": plan.initial or None}
    if plan.choose_epochs:  # naming a length would end that choice
        del options["final_epochs"]
    if plan.patience:  # and likewise a number of generations
        del options["generations"]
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
