"""From the folds' predictions to evaluation.json, and to the files that it can be checked by."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from photonas import files
from photonas.contracts import DEFAULT_SHOTS, CircuitDescription
from photonas.errors import PhotonasError
from photonas.evaluation.analysis import Fit
from photonas.evaluation.controls import limit_notes
from photonas.evaluation.cross.fold import OWN, Fold
from photonas.evaluation.cross.folder import EvaluationFolder
from photonas.evaluation.verdict import LABELS, conclude, interference, rivals
from photonas.families.photonic import Photonic
from photonas.qpu import DEFAULT_SECONDS, lack
from photonas.runs.tables import write_blocks, write_test_predictions
from photonas.tasks.intervals import across_folds
from photonas.tasks.metric import Predictions

CONTROLS = LABELS | {"constant": "Constant answer"}
BY_SIZE = "table.tex", "table.csv", *(f"figures/train-rows.{end}" for end in ("svg", "pdf", "csv"))
"""What a report wrote of the sizes of training set, which may now be others."""


def publish(folder: EvaluationFolder, folds: Sequence[Fold]) -> dict[str, Any]:
    whole, setup = [fold for fold in folds if not fold.rows], folds[0].setup
    sizes = [(len(fold.targets), len(fold.division[0])) for fold in whole]
    # Smaller training sets overlap less, so this errs on the wide side for them.
    overlap = float(np.divide(*np.sum(sizes, 0)))
    by_size = [folder.path / name for name in BY_SIZE]
    for outdated in (folder.result, folder.report, *by_size):
        outdated.unlink(missing_ok=True)
    shutil.rmtree(folder.predictions("").parent, ignore_errors=True)
    parts = {
        rows: _part(folder, [fold for fold in folds if fold.rows == rows], overlap)
        for rows in sorted({fold.rows for fold in folds}, key=lambda rows: rows or 0)
    }
    starts = np.cumsum([0, *(fold.blocks.max() + 1 for fold in whole)])
    blocks = np.concatenate([fold.blocks + n for fold, n in zip(whole, starts, strict=False)])
    write_blocks(folder.test_blocks, np.concatenate([fold.test_rows for fold in whole]), blocks)
    traits = {n: v for n, v in vars(setup.metric).items() if n not in ("function", "limits")}
    evaluation = {
        "task": setup.task.name,
        "family": setup.settings.family,
        "metric": setup.settings.metric,
        "metric_traits": traits,
        "folds": len(whole),
        "test_sizes": [test for test, _ in sizes],
        "overlap": overlap,
        **parts.pop(None),
        "train_rows": {str(rows): part for rows, part in parts.items()},
    }
    files.write_sealed_json(folder.result, evaluation)
    return files.read_json(folder.result)


def _part(folder: EvaluationFolder, folds: list[Fold], overlap: float) -> dict[str, Any]:
    """For one size of the training set."""
    setup, family = folds[0].setup, folds[0].setup.settings.family
    fits, notes = _fits(folds)
    models = {name: _model(folds, name, fits, overlap) for name in fits}
    verdict = summary = interfered = sentence = None
    if issubclass(setup.family, Photonic):
        verdict, summary = conclude(family, models, setup.metric)
        photons = max(fit.notes["circuit"]["photons"] for fit in fits[OWN])
        interfered, sentence = interference(models, setup.metric, photons)
    largest = int(np.argmax([len(fold.division[0]) for fold in folds]))
    rows, sample = len(folds[largest].division[0]), folds[largest].setup.problem.shape.sample
    standard = {name: its[largest].notes for name, its in fits.items()}
    notes += limit_notes(standard, rows, int(np.prod(sample)))
    if not setup.qpu.ideal:
        notes.append("The circuits are trained and scored under the device's noise.")

    # A plugin's family may have a standard model's name.
    names = {name: f"{name}-control" if name == family else name for name in fits} | {OWN: family}
    for name, its in fits.items():
        path = folder.predictions(re.sub(r"[^\w-]", "_", names[name]), folds[0].rows)
        models[name]["predictions"] = path.relative_to(folder.path).as_posix()
        write_test_predictions(
            path,
            setup.task,
            np.concatenate([fold.test_rows for fold in folds]),
            np.concatenate([fold.targets for fold in folds]),
            Predictions.joined([fit.predictions for fit in its]),
            np.concatenate([np.full(len(fold.targets), fold.number) for fold in folds]),
        )
    metric = setup.settings.metric
    return {
        "train_sizes": [len(fold.division[0]) for fold in folds],
        "scores": {names[name]: each["metrics"][metric]["scores"] for name, each in models.items()},
        "verdict": verdict,
        "summary": summary,
        "interference": interfered,
        "interference_summary": sentence,
        "notes": notes,
        "device": _on_the_device(folds, fits[OWN]),
        "models": {names[name]: model for name, model in models.items()},
    }


def _on_the_device(folds: list[Fold], own: list[Fit]) -> dict[str, Any] | None:
    """Whether each fold's winner fits it, and the chip's time for a sample."""
    circuits, setup = [fit.notes["circuit"] for fit in own], folds[0].setup
    if not all(circuits):
        return None
    described = [
        CircuitDescription(**each | {"shots": each["shots"] or DEFAULT_SHOTS}) for each in circuits
    ]
    estimates = [setup.qpu.estimate(each) for each in described]
    lacks = (lack(setup.qpu.backend, each) for each in described)
    return {
        "qpu": Path(setup.qpu.name).name,
        "fits": [bool(each.fits) for each in estimates],
        "lack": next(filter(None, lacks), None),
        "quantum_ms": [float(each.quantum_ms) for each in estimates],
        "max_seconds": setup.settings.max_seconds or DEFAULT_SECONDS,
    }


def _fits(folds: list[Fold]) -> tuple[dict[str, list[Fit]], list[str]]:
    """By model, and a note for each that is left out because it failed in some fold."""
    by_fold, fits, notes = [fold.load() or {} for fold in folds], {}, []
    for name in (OWN, *CONTROLS):
        its = [each[name] for each in by_fold if name in each]
        if error := next((fit.error for fit in its if fit.error), None):
            if name in rivals(folds[0].setup.settings.family):
                raise PhotonasError(
                    f"{CONTROLS[name]} failed to train, so there is no verdict. {error}"
                )
            notes.append(f"{CONTROLS[name]} failed to train, and is left out. {error}")
        elif len(its) == len(folds):
            fits[name] = its
    return fits, notes


def _model(
    folds: list[Fold], name: str, fits: dict[str, list[Fit]], overlap: float
) -> dict[str, Any]:
    setup = folds[0].setup
    settings, metric, task = setup.settings, setup.metric, setup.task
    by_fold = [
        task.scores(fold.targets, fit.predictions)
        | {settings.metric: metric.score(fold.targets, fit.predictions)}
        for fold, fit in zip(folds, fits[name], strict=True)
    ]
    scores = {n: [each[n] for each in by_fold] for n in by_fold[0] if all(n in e for e in by_fold)}
    model = {
        "label": CONTROLS.get(name, settings.family.title()),
        "metrics": {
            n: {"mean": float(np.mean(each)), "sd": float(np.std(each, ddof=1)), "scores": each}
            for n, each in scores.items()
        },
        "fits": [{"parameters": fit.parameters} | fit.notes for fit in fits[name]],
    }
    if name == OWN:
        return model
    leads = [
        task.difference(metric, fold.targets, [own.predictions], [its.predictions], fold.blocks)
        for fold, own, its in zip(folds, fits[OWN], fits[name], strict=True)
    ]
    return model | across_folds(leads, overlap).to_json()
