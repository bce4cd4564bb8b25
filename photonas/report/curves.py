"""How well a classifier's probabilities rank the test rows, and how true they are."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from photonas.report import chart
from photonas.report.chart import GREY, INK, LILAC, ORANGE, TEAL, VIOLET, Chart
from photonas.report.classes import tick_labels

NAMED = VIOLET, ORANGE, TEAL, INK
"""The colours of the classes with the smallest areas. The others are pale."""
DRAWN_CLASSES, DRAWN_POINTS, BINS = 30, 200, 10

Curve = tuple[NDArray, NDArray, float]
"""Its x, its y and its area."""


def _counts(positive: NDArray, scores: NDArray) -> tuple[NDArray, NDArray]:
    """The true and the false positives at each threshold, from the highest down."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    hits = np.cumsum(positive[order])[ends]
    return hits, ends + 1 - hits


def roc_points(positive: NDArray, scores: NDArray) -> Curve:
    y, x = (np.append(0, each / each[-1]) for each in _counts(positive, scores))
    return x, y, float(np.trapezoid(y, x))


def precision_points(positive: NDArray, scores: NDArray) -> Curve:
    """Precision against recall. The area is the average precision."""
    hits, alarms = _counts(positive, scores)
    recall, precision = np.append(0, hits / hits[-1]), np.append(1, hits / (hits + alarms))
    return recall, precision, float(np.diff(recall) @ precision[1:])


def calibration_points(happened: NDArray, stated: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """For bins with about as many rows each: the mean probability, the share and the count."""
    bins = np.clip(len(stated) // 20, 2, BINS)
    places = np.searchsorted(np.quantile(stated, np.arange(1, bins) / bins), stated)
    counts = np.bincount(places)
    x, y = (np.bincount(places, v)[counts > 0] / counts[counts > 0] for v in (stated, happened))
    return x, y, counts[counts > 0]


def roc(targets: NDArray, probabilities: NDArray, classes: Sequence[Any]) -> Chart:
    axes = _square("False positive rate", "True positive rate")
    axes.plot([0, 1], [0, 1], color=GREY, ls="--", lw=1)
    # Of two classes, one's curve is the other's mirrored.
    wanted = np.unique(targets)[len(classes) == 2 :]
    rows = _draw(axes, roc_points, targets, probabilities, classes, wanted, "default")
    return chart.finish(axes, ["class", "false_positive_rate", "true_positive_rate", "area"], rows)


def precision_recall(targets: NDArray, probabilities: NDArray, classes: Sequence[Any]) -> Chart:
    axes, wanted = _square("Recall", "Precision"), np.unique(targets)
    rows = _draw(axes, precision_points, targets, probabilities, classes, wanted, "steps-pre")
    return chart.finish(axes, ["class", "recall", "precision", "average_precision"], rows)


def calibration(targets: NDArray, probabilities: NDArray, classes: Sequence[Any]) -> Chart:
    if len(classes) == 2:
        axes = _square(f"Probability given to {tick_labels(classes, 30)[1]}", "Share in that class")
        x, y, counts = calibration_points(targets == 1, probabilities[:, 1])
    else:
        axes = _square("Probability given to the predicted class", "Share classified correctly")
        x, y, counts = calibration_points(probabilities.argmax(1) == targets, probabilities.max(1))
    axes.plot([0, 1], [0, 1], color=GREY, ls="--", lw=1, label="Calibrated")
    axes.plot(x, y, "o-", color=VIOLET, label="Test rows")
    rows = zip(x.tolist(), y.tolist(), counts.tolist(), strict=True)
    return chart.finish(axes, ["mean_probability", "share", "rows"], rows)


def _square(x: str, y: str) -> Axes:
    axes = chart.new_axes(x, y, height=chart.TALL, grid="both")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return axes


def _draw(
    axes: Axes,
    points: Callable[[NDArray, NDArray], Curve],
    targets: NDArray,
    probabilities: NDArray,
    classes: Sequence[Any],
    wanted: NDArray,
    style: str,
) -> list[tuple[Any, ...]]:
    """Each class against the rest, the hardest first."""
    curves = {each: _thinned(points(targets == each, probabilities[:, each])) for each in wanted}
    labels, lines, names, rows = tick_labels(classes, 44), [], [], []
    for place, each in enumerate(sorted(curves, key=lambda each: curves[each][2])[:DRAWN_CLASSES]):
        x, y, area = curves[each]
        if place < len(NAMED):
            lines += axes.plot(x, y, color=NAMED[place], drawstyle=style, zorder=9 - place, lw=1.5)
            names.append(f"{labels[each]} ({area:.3f})")
        else:
            axes.plot(x, y, color=LILAC, drawstyle=style, lw=0.7)
        rows += [
            (classes[each], *point, area) for point in zip(x.tolist(), y.tolist(), strict=True)
        ]
    chart.legend_above(axes, lines, names, columns=2 if max(map(len, names)) < 27 else 1)
    return rows


def _thinned(curve: Curve) -> Curve:
    """Points at even steps along it."""
    x, y, area = curve
    if len(x) <= DRAWN_POINTS:
        return curve
    way = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    kept = np.unique(np.searchsorted(way, np.linspace(0, way[-1], DRAWN_POINTS)))
    return x[kept], y[kept], area
