"""The hybrid's genes for a table, and the genomes that its search starts from."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from photonas.families import portfolio
from photonas.families.family import Problem

MANY_CLASSES = 30
"""So many classes do not fit through the 11 phases of a chip with 12 modes."""
MOST_WAVES = 256
"""Sines, over all columns."""
MOST_WEIGHTS = 300_000
"""In the first layer."""
MOST_NOISY_COLUMNS = 2000
"""With more, drawing the noise of `augment` or `swap_noise` takes longer than the training."""
FIRST = {
    "pca": False,
    "dense_depth": 2,
    "dense_width": 128,
    "dense_activation": "silu",
    "dense_dropout": 0.1,
    "feature_scales": None,
    "waves": 0,
    "frequency": 1.0,
    "inputs": 11,
    "photons": 2,
    "q_output_size": 512,
    "clf_depth": 1,
    "clf_dropout": 0.0,
    "lr": 0.01,
    "augment": 0.0,
    "swap_noise": 0.0,
    "label_smoothing": 0.0,
}
"""For the genes that a start leaves out."""


def batch_size(rows: int) -> int:
    """About 25 steps an epoch."""
    return min(max(2 ** round(math.log2(max(rows, 1) / 25)), 16), 64 if rows < 20_000 else 128)


def options(problem: Problem) -> dict[str, Sequence[Any]]:
    """Genes that made no difference on the suite have one option."""
    columns, classes = problem.shape.sample[0], problem.task.has_classes
    widths = [w for w in (16, 32, 64, 128, 256) if w == 16 or w * columns <= MOST_WEIGHTS]
    found: dict[str, Sequence[Any]] = {name: [value] for name, value in FIRST.items()}
    found |= {
        "batch_size": [batch_size(problem.rows)],
        "dense_depth": [0, 1, 2, 3],
        "dense_width": widths[-3:],
        "dense_activation": ["relu", "silu", "sine"],
        "dense_dropout": [0.0, 0.1, 0.3],
        "feature_scales": [None, "trained", *(["relevance"] if columns > 100 else [])],
        "waves": [n for n in (0, 2, 4, 8, 16) if n * columns <= MOST_WAVES],
        "frequency": [0.3, 1.0, 3.0],
        "inputs": [5, 8, 11, *([23] if _has_many_classes(problem) else [])],
        "photons": [2, 3],
        "phase_activation": list(problem.encoders),
        "phase_scale_init": [0.3, 0.5, 1.0],
        "clf_depth": [1, 2],
        "lr": [1e-3, 2e-3, 5e-3, 1e-2, 2e-2],
        "weight_decay": [0.0, 1e-4, 1e-3, 3e-3, 1e-2],
        "label_smoothing": [0.0, 0.1],
    }
    if columns <= MOST_NOISY_COLUMNS:
        found["augment"] = [0.0, 0.5, 1.0, 2.0] if classes else [0.0, 0.25, 0.5]
        found["swap_noise"] = [0.0, 0.05, 0.1, 0.2, 0.3] if classes else [0.0]
    return found


def starts(problem: Problem) -> list[dict[str, Any]]:
    """The suite has no table of very many classes or columns, so those get starts of their own."""
    own: list[dict[str, Any]] = []
    if _has_many_classes(problem):
        wide = {"inputs": 23, "augment": 2.0, "dense_width": 256, "dense_dropout": 0.0}
        own += [wide | {"dense_depth": depth} for depth in (1, 0)]
    if problem.shape.sample[0] > max(problem.rows, 100):
        relevant = {"feature_scales": "relevance", "lr": 1e-3, "dense_width": 32}
        own += [relevant | {"dense_depth": depth} for depth in (0, 1)]
    allowed, learnt = options(problem), portfolio.portfolio(problem.task.name)
    return [fitted(FIRST | genome, allowed) for genome in (*own, *learnt)]


def fitted(genome: Mapping[str, Any], allowed: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """With the nearest options that this table's number of columns allows."""
    nearest = {
        name: min(allowed[name], key=lambda option: abs(option - genome[name]))
        for name in ("dense_width", "waves", "augment", "swap_noise")
    }
    return {**genome, **nearest, "batch_size": allowed["batch_size"][0]}


def _has_many_classes(problem: Problem) -> bool:
    return problem.task.outputs > MANY_CLASSES
