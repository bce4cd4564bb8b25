"""Figures of the stored analyses. Each takes its analysis's result, and that result's metric."""

from textwrap import fill
from typing import Any

import numpy as np

from photonas.report import chart
from photonas.report.chart import GREY, INK, LILAC, ORANGE, TEAL, VIOLET, Chart
from photonas.report.classes import matrix
from photonas.tasks.metric import Metric

Stored = dict[str, Any]
VERDICT_COLORS = {"better": TEAL, "worse": ORANGE, "no difference": GREY}


def differences(baseline: Stored, metric: Metric) -> Chart:
    controls = [model for model in baseline["models"].values() if "difference" in model]
    scale, unit = (100, "points") if metric.percent else (1, metric.label)
    own = next(iter(baseline["models"]))
    subject = own if own == "hybrid" else "model"
    axes = chart.new_axes(f"The {subject}'s lead over the control ({unit})", grid="x")
    axes.axvline(0, color=INK, lw=1)
    for place, model in enumerate(controls):
        color = VERDICT_COLORS[model["verdict"]]
        axes.plot(
            scale * np.array(model["interval"]),
            [place] * 2,
            color=color,
            lw=2.5,
            solid_capstyle="round",
        )
        axes.plot(scale * model["difference"], place, "o", color=color, mec="white", ms=9)
    axes.set_yticks(
        range(len(controls)),
        [fill(model["label"].replace("same ", "same\xa0"), 15) for model in controls],
    )
    reach = 1.12 * scale * np.abs([model["interval"] for model in controls]).max()
    axes.set(xlim=(-reach, reach), ylim=(len(controls) - 0.5, -0.5))
    chart.as_amount(axes.xaxis)
    axes.set_title("← control is better", loc="left", fontsize=9, color=GREY)
    axes.set_title(f"{subject} is better →", loc="right", fontsize=9, color=GREY)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    header = [
        "model",
        "parameters",
        baseline["metric"],
        f"{subject}_lead",
        "low",
        "high",
        "verdict",
    ]
    rows = [
        [
            m["label"],
            m["parameters"],
            m["score"],
            m.get("difference"),
            *m.get("interval", [None] * 2),
            m.get("verdict"),
        ]
        for m in baseline["models"].values()
    ]
    return chart.finish(axes, header, rows)


def fronts(baseline: Stored, metric: Metric) -> Chart | None:
    """The best validation score at each size, with and without the circuit."""
    found = baseline.get("fronts") or {}
    if not found or not all(found.values()):
        return None
    axes = chart.new_axes("Trained parameters", f"Validation {metric.label}")
    largest, rows = max(points[-1][0] for points in found.values()), []
    for points, label, color in zip(
        found.values(), ("Photonic", "Classical"), (VIOLET, ORANGE), strict=True
    ):
        sizes, scores = [size for size, _ in points], [metric.sign * value for _, value in points]
        style: dict[str, Any] = {"drawstyle": "steps-post", "markevery": slice(-1), "label": label}
        axes.plot([*sizes, largest], [*scores, scores[-1]], "o-", color=color, ms=4, **style)
        rows += [(label, *point) for point in zip(sizes, scores, strict=True)]
    chart.log_x(axes)
    chart.as_score(axes.yaxis, metric)
    return chart.finish(axes, ["model", "parameters", f"validation_{chart.column(metric)}"], rows)


def against_classical(baseline: Stored, metric: Metric) -> Chart | None:
    if "classical" not in baseline["models"]:
        return None
    axes = chart.new_axes("Epoch", f"Test {metric.label}")
    columns: dict[str, list[Any]] = {}
    means = []
    for name, color in (("classical", ORANGE), ("hybrid", VIOLET)):
        model = baseline["models"][name]
        mean, spread = metric.sign * np.mean(model["curves"], 0), np.std(model["curves"], 0, ddof=1)
        low, high = (np.clip(edge, *metric.limits) for edge in (mean - spread, mean + spread))
        epochs = range(1, len(mean) + 1)
        axes.fill_between(epochs, low, high, color=color, alpha=0.16, lw=0)
        axes.plot(
            epochs,
            mean,
            color=color,
            lw=1.5,
            marker=chart.marker(epochs),
            ms=3,
            label=model["label"],
        )
        columns |= {
            "epoch": list(epochs),
            f"{name}_mean": mean.tolist(),
            f"{name}_sd": spread.tolist(),
        }
        means += [mean, high]
    chart.zoom_on_plateau(axes, means, metric)
    chart.as_count(axes.xaxis)
    chart.as_score(axes.yaxis, metric)
    return chart.finish(axes, list(columns), zip(*columns.values(), strict=True))


def ladder(result: Stored, metric: Metric) -> Chart:
    models = list(result["models"].values())
    axes = chart.new_axes("", f"Test {metric.label}", height=chart.TALL)
    labels, scores = [fill(model["label"], 9) for model in models], [m["score"] for m in models]
    intervals = [model["interval"] or [model["score"]] * 2 for model in models]
    low, high = np.transpose(intervals)
    axes.bar(labels, scores, 0.66, color=[LILAC] * (len(models) - 1) + [VIOLET])
    axes.vlines(labels, low, high, color=INK, lw=1.2)
    for place, (score, top) in enumerate(zip(scores, np.maximum(high, 0), strict=True)):
        style: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "weight": "bold"}
        axes.annotate(metric.text(score), (place, top), (0, 4), **style)
    if result["constant_score"] is not None:
        axes.axhline(
            result["constant_score"], color=ORANGE, ls="--", lw=1.2, label="Constant answer"
        )
    axes.margins(y=0.1)
    axes.tick_params(axis="x", length=0)
    chart.as_score(axes.yaxis, metric)
    rows = [
        [model["label"].replace("+", "with"), model["parameters"], model["score"], *interval]
        for model, interval in zip(models, intervals, strict=True)
    ]
    header = ["model", "parameters", f"test_{chart.column(metric)}", "low", "high"]
    return chart.finish(axes, header, rows)


def proxy(result: Stored, metric: Metric) -> Chart:
    epochs = range(1, len(result["pearson"]) + 1)
    axes = chart.new_axes("Epoch", f"Correlation with epoch {epochs[-1]}")
    for name, label, color in (
        ("pearson", "Pearson r", VIOLET),
        ("spearman", "Spearman ρ", ORANGE),
    ):
        axes.plot(epochs, np.array(result[name], float), "o-", color=color, ms=3.5, label=label)
    axes.axhline(result["threshold"], color=GREY, ls=":", lw=1.2)
    if result["budget"]:
        axes.axvline(
            result["budget"], color=INK, ls="--", lw=1, label=f"Both pass {result['threshold']}"
        )
    axes.set_xlim(0.3, epochs[-1] + 0.7)
    chart.as_count(axes.xaxis)
    rows = zip(epochs, result["pearson"], result["spearman"], strict=True)
    return chart.finish(axes, ["epoch", "pearson", "spearman"], rows)


def class_cosines(result: Stored, metric: Metric) -> Chart:
    cosines = result["class_cosines"]
    return matrix(cosines, np.array(cosines), result["classes"], ("", "", "Cosine"), "{:.2f}", 2)


def input_cosines(result: Stored, metric: Metric) -> Chart:
    edges, counts = result["input_cosine_edges"], result["input_cosine_counts"]
    axes = chart.new_axes(
        "Cosine between the circuit's output and input", "Samples", height=chart.TALL
    )
    axes.stairs(counts, edges, fill=True, color=LILAC)
    axes.axvline(result["input_cosine_mean"], color=VIOLET, label="Mean")
    axes.set(xlim=(-1, 1), xticks=[-1, -0.5, 0, 0.5, 1])
    chart.as_count(axes.yaxis)
    return chart.finish(
        axes, ["from", "to", "samples"], zip(edges, edges[1:], counts, strict=False)
    )
