"""run.json: what a run was started with, and whether another command may go on with it."""

import math
import secrets
from dataclasses import is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from photonas import files
from photonas.data.sources import locate
from photonas.errors import InputError
from photonas.networks.own_circuit import OwnCircuits
from photonas.planning.plan import Plan
from photonas.planning.setup import Setup
from photonas.runs.folder import RunFolder
from photonas.settings import Settings
from photonas.splits import Splits

FORMAT = 2
SETTINGS = (
    *("target", "test_fraction", "groups", "time", "drop", "keep", "categorical", "image_size"),
    *("family", "preset", "seed", "split_seed", "sampler", "simulator"),
    *("qpu", "max_seconds", "max_cost", "budget", "max_parameters", "pareto", "against"),
    *("task", "metric"),
)
"""The options that decide a run's results, beside those in its plan."""
INFERRED = "task", "metric"
BELENOS_READINGS = (
    "modes=24, photons=12, clock_mhz=3.0, transmittance=0.06",
    "modes=24, photons=12, clock_mhz=4.94, transmittance=0.027",
)
"""That profile as format 1 recorded it, and as it is now."""
PACKAGES = ("photonas", "torch", "numba", "numpy", "optuna", "scikit-learn", "merlinquantum")


class DataRecord(BaseModel):
    """
    Attributes:
        source, test: Where the data is. None if it was given in memory.
        test_rows: 0 in a run of format 1, which had no use for it.
        format: The format whose rules read and split it.
        task, sample: None only in a run of format 1 that has no preprocessor yet.
        label, test_key: As in `Splits`. Format 1 had neither.
    """

    source: str | None
    test: str | None
    data_dir: str | None
    fingerprint: str
    description: str
    train_rows: int
    test_rows: int = 0
    format: int
    task: dict[str, Any] | None
    sample: tuple[int, ...] | None
    label: str | None = None
    test_key: str | None = None


class Manifest(BaseModel):
    """`asked` is an evaluation's: the options whose defaults differ from fold to fold."""

    format: int
    command: str
    study: str
    settings: dict[str, Any]
    plan: dict[str, Any]
    data: DataRecord
    circuit: dict[str, Any] | None
    plugins: dict[str, str]
    versions: dict[str, str]
    asked: dict[str, Any] = {}

    @classmethod
    def of(cls, command: str, setup: Setup, splits: Splits, name: str) -> Manifest:
        settings, own = setup.settings, setup.problem.circuit
        data = DataRecord(
            source=locate(settings.data, setup.registry),
            test=None if settings.test is None else locate(settings.test, setup.registry),
            data_dir=str(settings.data_dir.resolve()) if settings.data_dir else None,
            fingerprint=splits.fingerprint,
            description=splits.describe(),
            train_rows=len(splits.y),
            test_rows=len(splits.y_test),
            format=FORMAT,
            task=setup.task.to_json(),
            sample=splits.sample,
            label=splits.label,
            test_key=splits.test_key,
        )
        return cls(
            format=FORMAT,
            command=command,
            study=f"{name}-{secrets.token_hex(3)}",
            settings={name: getattr(settings, name) for name in SETTINGS},
            plan=setup.plan.to_json(),
            data=data,
            circuit=own.to_json() if own else None,
            plugins=_plugins(setup),
            versions={package: version(package) for package in PACKAGES},
        )

    @classmethod
    def read(cls, folder: RunFolder) -> Manifest:
        if not folder.manifest.is_file():
            if folder.kind == "run" and (folder.path / "evaluation.json").exists():
                raise InputError(
                    f"{folder.name} is an evaluation, which keeps no model. `search` makes one."
                )
            raise InputError(
                f"{folder.name} is not a photonas {folder.kind}: it has no {folder.manifest.name}."
            )
        stored = files.read_json(folder.manifest)
        found = stored.get("format")
        if isinstance(found, int) and found > FORMAT:
            raise InputError(
                f"{folder.name} is a run of format {found}, and this photonas reads up to format "
                f"{FORMAT}. Upgrade photonas."
            )
        try:
            manifest = cls.model_validate(_from_format_1(stored, folder) if found == 1 else stored)
            Settings(data=None, **manifest.settings)
            Plan.from_json(manifest.plan)
            manifest.own_circuits()
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise files.invalid(folder.manifest, error) from error
        return manifest

    def write(self, folder: RunFolder) -> None:
        files.write_json(folder.manifest, self.model_dump())

    def continued_by(self, new: Manifest, name: Path) -> Manifest:
        """Refuse a command that differs in anything but `generations`, and where the data lies."""
        before, now = self._identity(), new._identity()
        changes = [
            f"the {key} has changed."
            + ("" if key == "data" else f" It was {before.get(key)!r} and is now {now.get(key)!r}.")
            for key in now | before
            if before.get(key) != now.get(key)
        ]
        if not self.has_circuits(new.own_circuits()):
            changes.insert(0, "the circuit has changed.")
        if changes:
            raise InputError(
                f"Cannot resume {name}: {changes[0]} Restore it, or choose another --out."
            )
        data = new.data.model_copy(update={"format": self.data.format})
        return self.model_copy(update={"plan": new.plan, "data": data})

    def own_circuits(self) -> OwnCircuits | None:
        return OwnCircuits.from_json(self.circuit) if self.circuit else None

    def has_circuits(self, other: OwnCircuits | None) -> bool:
        own = self.own_circuits()
        return own.same_as(other) if own and other else own is other

    def _identity(self) -> dict[str, Any]:
        """In the order that makes the first difference the cause of the others."""
        plan, space = self.plan, self.plan["space"]
        return {
            "command": self.command,
            **{f"option {n}": self.settings.get(n) for n in SETTINGS if n not in INFERRED},
            "data": self.data.fingerprint,
            **{f"option {name}": self.settings[name] for name in INFERRED},
            **{f"gene {name}": gene["options"] for name, gene in space.items()},
            **{f"group of {name}": gene["group"] for name, gene in space.items()},
            **{
                f"option {n}": plan[n]
                for n in plan
                if n not in ("space", "generations", "patience")
            },
            **{f"plugin for the {name}": origin for name, origin in self.plugins.items()},
        }


def _plugins(setup: Setup) -> dict[str, str]:
    """Where each thing that the run uses comes from."""
    settings, registry, encoders = (
        setup.settings,
        setup.registry,
        setup.plan.space.get("phase_activation"),
    )
    used = [("encoder", name) for name in (encoders.options if encoders else ())]
    used += [("proxy", setup.plan.proxy), ("family", settings.family)]
    if settings.metric in registry.entries["metric"]:
        used.append(("metric", settings.metric))
    if settings.qpu:
        used.append(("qpu", settings.qpu))
    plugins = {}
    for kind, name in used:
        entry = registry.entry(kind, name)
        # The built-ins keep their behaviour from one release to the next.
        origin = entry.package if entry.built_in else f"{entry.package} {entry.version}".strip()
        if kind == "qpu" and is_dataclass(entry.value):
            origin += f": {entry.value!r}"
        plugins[f"{kind} {name}"] = origin
    return plugins


def _from_format_1(stored: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    """Format 1 knew classes and the hybrid alone, and kept the classes with the preprocessor."""
    settings = Settings(data=None, **stored["settings"]).model_dump(include=set(SETTINGS))
    settings |= {"task": "classification", "split_seed": settings["seed"]}
    data = stored["data"] | {"format": 1, "task": None, "sample": None}
    try:
        notes = files.read_arrays(folder.preprocessor)[1]
        data["task"] = {"name": "classification", "classes": notes["classes"]}
        data["sample"] = notes["intake"]["sample"]
    except InputError:  # it is made again when the run resumes
        pass
    plan, circuit = dict(stored["plan"]), None
    if plan.pop("own_circuit"):
        sizes = {n: plan["space"][n]["options"][0] for n in ("inputs", "modes", "photons")}
        sizes["outputs"] = math.comb(sizes["modes"], sizes["photons"])
        circuit = {"genes": [], "variants": {"[]": sizes}}
    plugins = stored["plugins"] | {"family hybrid": "photonas"}
    if not settings["pareto"]:  # the new readings change times alone, so its scores still hold
        plugins = {name: origin.replace(*BELENOS_READINGS) for name, origin in plugins.items()}
    plan |= {"all_starts_race": False, "refine": False, "patience": 0, "brood": 1, "redraws": False}
    changes = {
        "settings": settings,
        "data": data,
        "plan": plan,
        "circuit": circuit,
    }
    return stored | changes | {"format": FORMAT, "plugins": plugins}
