"""A run's folder: its files, its lock, and the record of what it was started with."""

from __future__ import annotations

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from photonas import files
from photonas.data.sources import locate
from photonas.data.splits import Splits
from photonas.errors import InputError
from photonas.searching.experiment import Recipe

FORMAT = 1
SETTINGS = {"target", "test_fraction", "preset", "seed", "metric", "sampler", "qpu"} | {
    "max_seconds", "max_cost", "pareto", "simulator"
}  # fmt: skip
"""The options that decide a run's results, beside those in its plan."""
PACKAGES = ("photonas", "torch", "numba", "numpy", "optuna", "scikit-learn", "merlinquantum")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "run.json"
        self.journal = path / "study.log"
        self.preprocessor = path / "preprocessor.safetensors"
        self.model = path / "model.safetensors"
        self.result = path / "result.json"
        self.report = path / "report.html"
        self.front = path / "front"
        self.work = path / ".work"
        """Shared samples and checkpoints. It is removed when the work is done."""

    def read_manifest(self) -> dict[str, Any]:
        if not self.manifest.is_file():
            raise InputError(f"{self.path} is not a photonas run: it has no {self.manifest.name}.")
        manifest = files.read_json(self.manifest)
        found = manifest.get("format")
        if isinstance(found, int) and found > FORMAT:
            raise InputError(
                f"{self.path} is a run of format {found}, and this photonas reads up to format "
                f"{FORMAT}. Upgrade photonas."
            )
        for key in (
            "format",
            "command",
            "study",
            "settings",
            "plan",
            "data",
            "plugins",
            "versions",
        ):
            if key not in manifest:
                raise files.unreadable(self.manifest, f"it lacks {key!r}")
        return manifest

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The operating system holds the lock, so it ends with its process however that ends."""
        if not self.manifest.exists() and self.path.exists():  # noqa: SIM102
            if not self.path.is_dir() or any(self.path.glob("[!.]*")):
                raise InputError(
                    f"{self.path} exists and is not a photonas run. Choose another --out."
                )
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock")
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another photonas process is already running in {self.path}."
            ) from None
        except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        try:
            for draft in self.path.glob(".*.part"):
                draft.unlink()
            yield
        finally:
            lock.release()

    def profile(self, qpu: str | None) -> Path | None:
        """Where the run keeps its copy of a device that was given as a file."""
        return self.path / f"qpu{Path(qpu).suffix}" if qpu and Path(qpu).suffix else None

    def reopen(self, manifest: dict[str, Any]) -> None:
        """Mark the run as unfinished. Its model stays until a new one replaces it."""
        self.result.unlink(missing_ok=True)
        self.report.unlink(missing_ok=True)
        files.write_json(self.manifest, manifest)
        qpu = manifest["settings"]["qpu"]
        if (profile := self.profile(qpu)) and Path(qpu).is_file():
            files.write(profile, Path(qpu).read_bytes())

    def clean(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    def claim(self, command: str, recipe: Recipe, splits: Splits) -> dict[str, Any]:
        """Start a run here, or check that the one here differs at most in `generations`."""
        manifest = _manifest(command, recipe, splits, self.path.resolve().name)
        if not self.manifest.exists():
            files.write_json(self.manifest, manifest)
            return manifest
        stored = self.read_manifest()
        before, now = _identity(stored), _identity(manifest)
        if changed := [name for name in now | before if before.get(name) != now.get(name)]:
            name = changed[0]
            values = (
                ""
                if name == "data"
                else f" It was {before.get(name)!r} and is now {now.get(name)!r}."
            )
            raise InputError(
                f"Cannot resume {self.path}: the {name} has changed.{values} "
                "Restore it, or choose another --out."
            )
        return stored | {"plan": manifest["plan"], "data": manifest["data"]}


def _manifest(command: str, recipe: Recipe, splits: Splits, name: str) -> dict[str, Any]:
    settings, plan, registry = recipe.settings, recipe.plan, recipe.registry
    used = [("encoder", each) for each in plan.space["phase_activation"].options] + [
        ("proxy", plan.proxy)
    ]
    plugins = {}
    for kind, each in used + ([("qpu", settings.qpu)] if settings.qpu else []):
        entry = registry.entry(kind, each)
        # The built-ins keep their behaviour from one release to the next.
        origin = (
            entry.package
            if entry.package == "photonas"
            else f"{entry.package} {entry.version}".strip()
        )
        plugins[f"{kind} {each}"] = (
            f"{origin}: {entry.value!r}" if kind == "qpu" and is_dataclass(entry.value) else origin
        )
    return {
        "format": FORMAT,
        "command": command,
        "study": f"{name}-{secrets.token_hex(3)}",
        "settings": settings.model_dump(include=SETTINGS),
        "plan": plan.to_json(),
        "data": {
            "source": locate(settings.data, registry),
            "test": None if settings.test is None else locate(settings.test, registry),
            "data_dir": str(settings.data_dir.resolve()) if settings.data_dir else None,
            "fingerprint": splits.fingerprint,
            "description": splits.describe(),
            "train_rows": len(splits.y),
        },
        "plugins": plugins,
        "versions": {package: version(package) for package in PACKAGES},
    }


def _identity(manifest: dict[str, Any]) -> dict[str, Any]:
    """In the order that makes the first difference the cause of the others."""
    plan = manifest["plan"]
    return {
        "command": manifest["command"],
        **{f"option {name}": value for name, value in manifest["settings"].items()},
        "data": manifest["data"]["fingerprint"],
        **{f"gene {name}": gene["options"] for name, gene in plan["space"].items()},
        **{f"group of {name}": gene["group"] for name, gene in plan["space"].items()},
        **{f"option {n}": value for n, value in plan.items() if n not in ("space", "generations")},
        **{f"plugin for the {name}": origin for name, origin in manifest["plugins"].items()},
    }
