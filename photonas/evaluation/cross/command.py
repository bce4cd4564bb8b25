"""One `evaluate`, from its settings to evaluation.json."""

import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from photonas.data import sources
from photonas.errors import InputError, PhotonasError
from photonas.evaluation.cross.fold import Fold
from photonas.evaluation.cross.folder import EvaluationFolder
from photonas.evaluation.cross.results import publish
from photonas.evaluation.cross.settings import EvaluationSettings
from photonas.evaluation.cross.steps import Steps
from photonas.execution.dispatcher import Dispatcher
from photonas.execution.interface import Workers
from photonas.execution.sharing import side_by_side
from photonas.families.family import Candidate
from photonas.planning.plan import BUDGETS
from photonas.planning.planner import check_space, data_options, make_setup
from photonas.planning.samplers import make_sampler
from photonas.progress import Progress
from photonas.registry import Registry
from photonas.runs.folder import numbered
from photonas.runs.manifest import Manifest
from photonas.runs.probes import EncoderProbes
from photonas.searching.session import Session, divide, fit_preprocessor
from photonas.splits.folds import outer_folds, with_fewer_rows
from photonas.splits.reading import Reading


def execute(settings: EvaluationSettings, workers: Workers) -> EvaluationFolder:
    """All input is checked, for every fold, before the folder is touched."""
    name = Path(settings.data).stem if isinstance(settings.data, str | os.PathLike) else "data"
    folder = EvaluationFolder(settings.out or Path("runs", f"{name}-evaluation"))
    progress = Progress(settings.progress)
    reading, folds, manifest = plan_folds(settings, folder, workers)
    if not settings.out:
        others = map(EvaluationFolder, numbered(folder.name))
        folder = next(each for each in others if each.is_free or _goes_on(each, manifest))
        folds = [replace(fold, folder=folder.fold(fold.number, fold.rows)) for fold in folds]
    with folder.lock():
        if folder.manifest.exists():
            manifest = _continued(Manifest.read(folder), manifest, folder)
        EncoderProbes(folder, folds[0].setup, Dispatcher(workers).call).check_all()
        manifest.write(folder)
        progress.say(f"{sources.source_name(settings.data)}: {manifest.data.description}")
        if settings.metric == "auto" and (metric := folds[0].setup.metric).balanced:
            progress.say(f"One class dominates, so the metric is {metric.label} (--metric).")
        folder.clean()
        if left := [fold for fold in folds if not fold.load()]:
            with progress.stage("Evaluating", 1 - len(left) / len(folds)) as update:
                runner = _Runner(reading, folder, progress, update, folds, left)
                side_by_side(workers, [partial(runner.run, fold) for fold in left])
        else:
            progress.say(f"{folder.name} has finished already.")
        publish(folder, folds)
        folder.clean()
    return folder


def plan_folds(
    settings: EvaluationSettings, folder: EvaluationFolder, workers: Workers
) -> tuple[Reading, list[Fold], Manifest]:
    """Those with all their training rows come first."""
    registry, options = Registry(settings.plugins), data_options(settings)
    loaded = sources.load(settings.data, registry, options)
    if loaded.test:
        loaded = replace(loaded, test=None, notes=(*loaded.notes, "the dataset's own test set"))
    reading = Reading.of(loaded, options)
    whole = outer_folds(reading, settings.folds)
    sizes = sorted(set(settings.train_rows), reverse=True)
    by_rows = {None: whole} | {rows: with_fewer_rows(reading, whole, rows) for rows in sizes}

    folds: list[Fold] = []
    digest = hashlib.sha256()
    for rows, divisions in by_rows.items():
        for number, division in enumerate(divisions, 1):
            try:
                splits = reading.splits(*division)
                # The first fold settles the metric for all.
                setup = make_setup(folds[0].setup.settings if folds else settings, registry, splits)
                if not folds or setup.plan.space != folds[-1].setup.plan.space:
                    check_space(setup, workers.local)
                make_sampler(settings, setup.plan)  # it checks the initial genomes
            except InputError as error:
                raise (
                    InputError(f"With --train-rows {rows}: {error}") if rows else error
                ) from None
            if not folds:
                manifest = Manifest.of("evaluate", setup, splits, folder.path.resolve().name)
                sides = f"{settings.folds} folds"
                manifest.data.description = splits.describe_as(len(reading.rows), sides)
            if not rows:
                digest.update(splits.fingerprint.encode())
            tested = splits.y_test, splits.test_rows, splits.test_blocks
            folds.append(Fold(number, rows, division, setup, folder.fold(number, rows), *tested))
    manifest.data.fingerprint = digest.hexdigest()
    manifest.asked = _asked(settings)
    return reading, folds, manifest


def _asked(settings: EvaluationSettings) -> dict[str, Any]:
    """The budgets as they were given. Each fold fills in the others for its own rows."""
    asked = {name: getattr(settings, name) for name in ("folds", *BUDGETS)}
    plan = {"space": list(settings.space or ()), "initial": len(settings.initial or ())}
    return asked | plan


def _goes_on(folder: EvaluationFolder, new: Manifest) -> bool:
    try:
        _continued(Manifest.read(folder), new, folder)
    except InputError:
        return False
    return True


def _continued(stored: Manifest, new: Manifest, folder: EvaluationFolder) -> Manifest:
    """Of the options that decide results, only `train_rows` may differ."""
    for name, value in new.asked.items():
        if (before := stored.asked.get(name)) != value:
            raise InputError(
                f"Cannot resume {folder.name}: the option {name} has changed. It was {before!r} "
                f"and is now {value!r}. Restore it, or choose another --out."
            )
    return stored.continued_by(new, folder.name)


class _Runner:
    """Runs folds, each in a thread of its own."""

    def __init__(
        self,
        reading: Reading,
        folder: EvaluationFolder,
        progress: Progress,
        update: Callable[..., None],
        folds: list[Fold],
        left: list[Fold],
    ) -> None:
        self._reading, self._folder = reading, folder
        self._progress, self._update = progress, update
        self._shares = {fold: float(fold not in left) for fold in folds}
        self._done = len(folds) - len(left)
        self._preparing, self._noting, self._showing = (threading.Lock() for _ in range(3))

    def run(self, fold: Fold, workers: Workers) -> None:
        setup, steps = fold.setup, Steps(fold.title, self._progress, partial(self._show, fold))
        dispatcher = Dispatcher(workers, setup.settings.timeout, fold.folder / "failure.txt")

        def on_trained(candidates: list[Candidate]) -> None:
            with self._noting:
                EncoderProbes(self._folder, setup, dispatcher.call).add(candidates)

        self._folder.work.mkdir(exist_ok=True)
        samples = Path(tempfile.mkdtemp(prefix="samples-", dir=self._folder.work))
        try:
            # One at a time: it bounds the memory, and a limit on threads is the whole process's.
            with self._preparing:
                splits = self._reading.splits(*fold.division)
                parts = divide(setup, splits, fit_preprocessor(setup, splits), workers, samples)
                del splits
            fold.run(Session(setup, parts, dispatcher, steps), steps, on_trained)
        except PhotonasError as error:
            raise type(error)(f"{fold.title}: {error}") from error
        finally:
            shutil.rmtree(samples, ignore_errors=True)
        self._show(fold, 1.0, finished=True)

    def _show(self, fold: Fold, share: float, finished: bool = False) -> None:
        with self._showing:
            self._shares[fold], self._done = share, self._done + finished
            if total := sum(self._shares.values()) / len(self._shares):
                status = f"{self._done} of {len(self._shares)} folds done" if finished else ""
                self._update(total, status)
