"""The figures of the test rows that belong to one task."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas import files
from photonas.report import chart
from photonas.report.chart import GREY, VIOLET, Chart
from photonas.report.run_charts import class_matrix
from photonas.runs.snapshot import Snapshot

DRAWN_ROWS = 1500
"""A scatter plot shows at most so many. Its CSV has those too, and test_predictions.csv has all."""


def _of_classes(run: Snapshot) -> dict[str, Chart]:
    counts = getattr(run.finished(), "confusion", None)
    if counts is None:
        raise files.unreadable(run.folder.result, "it lacks 'confusion'")
    return {"confusion": confusion(counts, run.setup.task.classes)}


def confusion(counts: Sequence[Sequence[int]], classes: Sequence[Any]) -> Chart:
    """Shaded by the square root of the row's share, so that rare mistakes show."""
    shades = np.sqrt(np.array(counts) / np.maximum(np.sum(counts, 1, keepdims=True), 1))
    return class_matrix(counts, shades, classes, "Predicted class", "True class", "{:d}")


def _of_numbers(run: Snapshot) -> dict[str, Chart]:
    path = run.folder.test_predictions
    try:
        table = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(1, 2), ndmin=2)
    except (OSError, ValueError) as error:
        raise files.unreadable(path, error) from error
    true, predicted = table[:: len(table) // (DRAWN_ROWS + 1) + 1].T
    return {"predicted": against_true(true, predicted), "residuals": residuals(true, predicted)}


def against_true(true: NDArray, predicted: NDArray) -> Chart:
    axes = chart.new_axes("True value", "Predicted value", height=chart.TALL, grid="both")
    ends = [min(true.min(), predicted.min()), max(true.max(), predicted.max())]
    _scatter(axes, true, predicted)
    axes.plot(ends, ends, color=GREY, ls="--", lw=1.2, label="No error")
    rows = zip(true.tolist(), predicted.tolist(), strict=True)
    return chart.finish(axes, ["true", "predicted"], rows)


def residuals(true: NDArray, predicted: NDArray) -> Chart:
    axes = chart.new_axes("Predicted value", "True minus predicted", height=chart.TALL)
    _scatter(axes, predicted, true - predicted)
    axes.axhline(0, color=GREY, ls="--", lw=1.2, label="No error")
    rows = zip(predicted.tolist(), (true - predicted).tolist(), strict=True)
    return chart.finish(axes, ["predicted", "residual"], rows)


def _scatter(axes: Any, x: NDArray, y: NDArray) -> None:
    alpha = 0.7 if len(x) < 300 else 0.35
    axes.plot(x, y, "o", color=VIOLET, alpha=alpha, mew=0, ms=4, label="Test rows")
    chart.as_amount(axes.xaxis, ticks=4)
    chart.as_amount(axes.yaxis)


BY_TASK: dict[str, Callable[[Snapshot], dict[str, Chart]]] = {
    "classification": _of_classes,
    "regression": _of_numbers,
}
NAMES = "confusion", "predicted", "residuals"
