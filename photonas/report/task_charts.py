"""The figures of the test rows that belong to one task."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from photonas.report import chart, classes, curves
from photonas.report.chart import GREY, VIOLET, Chart
from photonas.runs.tables import Tested
from photonas.tasks.task import Task

DRAWN_ROWS = 1500
"""A scatter plot shows at most so many. Its CSV has those too, and test_predictions.csv has all."""


def draw(task: Task, tested: Tested | None, counts: Any) -> dict[str, Chart]:
    """`counts` are a classifier's confusion matrix. It is all that a run of format 1 has."""
    return BY_TASK[task.name](task, tested, counts)


def _of_classes(task: Task, tested: Tested | None, counts: Any) -> dict[str, Chart]:
    charts = {"confusion": classes.confusion(counts, task.classes)}
    if tested and tested.predictions.probabilities is not None and tested.targets.var():
        given = tested.targets, tested.predictions.probabilities, task.classes
        charts["roc"] = curves.roc(*given)
        charts["precision-recall"] = curves.precision_recall(*given)
        charts["calibration"] = curves.calibration(*given)
    return charts


def _of_numbers(task: Task, tested: Tested, counts: None) -> dict[str, Chart]:
    step = len(tested.rows) // (DRAWN_ROWS + 1) + 1
    true, predicted = tested.targets[::step], tested.predictions.values[::step]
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


BY_TASK: dict[str, Callable[..., dict[str, Chart]]] = {
    "classification": _of_classes,
    "regression": _of_numbers,
}
NAMES = "confusion", "roc", "precision-recall", "calibration", "predicted", "residuals"
