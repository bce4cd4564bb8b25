"""The folder that a `search` or `train` works in, and its setup there."""

from contextlib import suppress
from pathlib import Path

from photonas import files
from photonas.data.sources import source_name
from photonas.errors import InputError
from photonas.planning.plan import Plan
from photonas.planning.planner import make_setup
from photonas.planning.setup import Setup
from photonas.registry import Registry
from photonas.runs.folder import RunFolder, numbered
from photonas.runs.manifest import Manifest
from photonas.runs.result import Result
from photonas.searching.session import read_run_splits
from photonas.settings import Settings
from photonas.space import Genome
from photonas.splits import Splits


def place(
    settings: Settings, genome: Genome | None, command: str, extends: bool
) -> tuple[RunFolder, Setup, Splits]:
    """`out` or else, of runs/NAME, runs/NAME-2 and so on, the first that holds this run or none."""
    registry = Registry(settings.plugins)
    if settings.out:
        folder = RunFolder(settings.out)
        stored = Manifest.read(folder) if folder.manifest.exists() else None
        return folder, *_set_up(settings, registry, genome, stored, folder)
    name = Path(source_name(settings.data)).stem + ("" if genome is None else "-trained")
    fresh = None
    for folder in map(RunFolder, numbered(Path("runs", name))):
        with suppress(InputError):
            if (stored := Manifest.read(folder)).data.format == 1:
                found = _set_up(settings, registry, genome, stored, folder)
                if _goes_on(folder, Manifest.of(command, *found, name), settings, extends):
                    return folder, *found
        if not fresh:
            fresh = _set_up(settings, registry, genome, None, folder)
            new = Manifest.of(command, *fresh, name)
        if folder.is_free or _goes_on(folder, new, settings, extends):
            return folder, *fresh
    raise AssertionError


def finished_result(folder: RunFolder, metric: str) -> Result | None:
    """None if a part of the model is missing or damaged, so that it is made again."""
    try:
        stored = files.read_json(folder.result)
        files.read_arrays(folder.model)
        files.read_arrays(folder.preprocessor)
    except InputError:
        return None
    if "task" in stored and not folder.test_predictions.exists():  # format 1 stored none
        return None
    return Result.parse(stored, metric, folder.result)


def _goes_on(folder: RunFolder, new: Manifest, settings: Settings, extends: bool) -> bool:
    try:
        stored = Manifest.read(folder)
        stored.continued_by(new, folder.name)
        result = finished_result(folder, new.settings["metric"])
    except InputError:
        return False
    if not result:
        return True
    if extends:
        return (result.generations or 0) <= new.plan["generations"]
    return stored.plan == new.plan and result.stands_under(settings.time_limit)


def _set_up(
    settings: Settings,
    registry: Registry,
    genome: Genome | None,
    stored: Manifest | None,
    folder: RunFolder,
) -> tuple[Setup, Splits]:
    """A run of format 1 goes on under that format's rules for its data, and with its own plan."""
    splits = read_run_splits(settings, registry, stored, folder)
    if not stored or stored.data.format > 1:
        return make_setup(settings, registry, splits, genome), splits
    if settings.metric == "auto":
        settings = settings.model_copy(update={"metric": "accuracy"})
    return make_setup(settings, registry, splits, genome, Plan.from_json(stored.plan)), splits
