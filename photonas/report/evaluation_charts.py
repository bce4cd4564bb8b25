"""Figures of a cross-validation."""

from textwrap import fill
from typing import Any

import numpy as np

from photonas.evaluation.cross.folder import Evaluation
from photonas.report import chart
from photonas.report.chart import GREY, INK, LILAC, ORANGE, TEAL, VIOLET, Chart

LOOKS: dict[str, dict[str, Any]] = {
    "classical": {"color": ORANGE, "ls": "--", "marker": "s"},
    "searched": {"color": ORANGE, "marker": "s"},
    "frozen": {"color": LILAC, "ls": "--", "marker": "v"},
    "distinguishable": {"color": LILAC, "marker": "^"},
    "svm": {"color": TEAL, "marker": "D"},
    "boosting": {"color": INK, "marker": "P"},
    "constant": {"color": GREY, "ls": ":"},
}


def folds(evaluation: Evaluation) -> Chart:
    """The constant answer would squeeze the others together, so only the CSV has it."""
    result, metric = evaluation.result, evaluation.metric
    axes = chart.new_axes(f"Test {metric.label}", grid="x", height=chart.TALL)
    *models, _ = result["models"].values()
    *scores, _ = result["scores"].values()
    for place, its in enumerate(scores):
        color, first = GREY if place else VIOLET, not place
        heights = place + np.linspace(-0.14, 0.14, len(its))
        axes.plot(its, heights, "o", color=color, alpha=0.55, mew=0, label="A fold" * first)
        axes.plot(np.mean(its), place, "|", color=INK, ms=20, mew=2, label="The mean" * first)
    axes.set_yticks(range(len(models)), [fill(model["label"], 15) for model in models])
    axes.set_ylim(len(models) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    chart.as_score(axes.xaxis, metric, ticks=4)
    rows = [(name, n, s) for name, its in result["scores"].items() for n, s in enumerate(its, 1)]
    return chart.finish(axes, ["model", "fold", result["metric"]], rows)


def train_rows(evaluation: Evaluation) -> Chart:
    result, metric, parts = evaluation.result, evaluation.metric, evaluation.by_size
    axes, rows = chart.new_axes("Training rows", f"Test {metric.label}", height=4.4), []
    for place, (name, model) in enumerate(result["models"].items()):
        points = [
            (size, *(part["models"][name]["metrics"][result["metric"]][n] for n in ("mean", "sd")))
            for size, part in parts
            if name in part["models"]
        ]
        sizes, means, spreads = np.array(points).T
        look: dict[str, Any]
        if place:
            look = LOOKS[name.removesuffix("-control")] | {"lw": 1.2, "ms": 4}
        else:
            look = {"color": VIOLET, "marker": "o", "lw": 2.2, "zorder": 5}
            axes.fill_between(
                sizes, means - spreads, means + spreads, color=VIOLET, alpha=0.12, lw=0
            )
        axes.plot(sizes, means, label=model["label"], **look)
        rows += [(name, *point) for point in points]
    chart.log_x(axes)
    chart.as_score(axes.yaxis, metric)
    chart.legend_above(axes, *axes.get_legend_handles_labels(), columns=2)
    return chart.finish(axes, ["model", "train_rows", result["metric"], "sd"], rows)
