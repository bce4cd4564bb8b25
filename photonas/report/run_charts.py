"""Figures of what every run has: its search, its training and its test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial

from photonas.evaluation.importance import Effect
from photonas.families.job import Outcome
from photonas.report import chart
from photonas.report.chart import GREY, INK, LILAC, ORANGE, VIOLET, Chart
from photonas.report.history import TOP, Generation
from photonas.runs.result import Result
from photonas.runs.trials import COSTS
from photonas.tasks.metric import Metric

GENES_SHOWN = 10


def convergence(history: Sequence[Generation], metric: Metric) -> Chart:
    axes = chart.new_axes("Generation", f"Validation {metric.label}")
    x = [each.number for each in history]
    axes.plot(x, [each.top[0] for each in history], color=VIOLET, label="Best")
    axes.plot(
        x, [each.mean for each in history], color=ORANGE, marker=chart.marker(x), ms=3, label="Mean"
    )
    axes.plot(
        x,
        [each.worst for each in history],
        color=GREY,
        lw=1,
        marker=chart.marker(x),
        ms=3,
        label="Worst",
    )
    records = [each for each in history if each.improved]
    axes.plot(
        [r.number for r in records],
        [r.record for r in records],
        "D",
        color=VIOLET,
        mec="white",
        ms=7,
        label="New record",
    )
    starts = [record.number for record in records]
    for start, end in zip(starts, [*starts[1:], x[-1] + 1], strict=True):
        if end - start > 3:
            axes.axvspan(start + 0.5, end - 0.5, color=GREY, alpha=0.08, lw=0)
    chart.as_count(axes.xaxis)
    chart.as_score(axes.yaxis, metric)
    rows = [(g.number, g.top[0], g.mean, g.worst, g.record, g.improved) for g in history]
    return chart.finish(
        axes, ["generation", "best", "mean", "worst", "best_so_far", "new_record"], rows
    )


def top_candidates(history: Sequence[Generation], metric: Metric) -> Chart:
    axes = chart.new_axes("Generation", f"Validation {metric.label}")
    rows = [[each.number, *each.top, *[None] * (TOP - len(each.top))] for each in history]
    x, *places = np.array(rows, float).T
    for place, values in enumerate(places):
        style: dict[str, Any] = {"lw": 1, "alpha": 0.7 - 0.12 * place} if place else {}
        label = {0: "Best", 1: "Second to fifth"}.get(place)
        axes.plot(x, values, color=VIOLET, marker=chart.marker(rows), ms=3, label=label, **style)
    chart.as_count(axes.xaxis)
    chart.as_score(axes.yaxis, metric)
    return chart.finish(axes, ["generation", *(f"place_{n + 1}" for n in range(TOP))], rows)


def importance(effects: dict[str, Effect]) -> Chart:
    names = list(effects)[:GENES_SHOWN]
    shares, clear = map(np.array, zip(*(effects[name] for name in names), strict=True))
    axes = chart.new_axes("Variance in rank that only this gene explains", grid="x")
    for which, color, label in (
        (clear, VIOLET, "Beyond chance"),
        (~clear, LILAC, "Could be chance"),
    ):
        if which.any():
            bars = axes.barh(np.flatnonzero(which), shares[which], 0.66, color=color, label=label)
            axes.bar_label(bars, fmt="{:.1%}", padding=3, fontsize=9)
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.tick_params(axis="y", length=0)
    axes.set_xlim(0, 1.18 * max(shares.max(), 0.01))
    chart.as_percent(axes.xaxis)
    rows = [(name, *effect) for name, effect in effects.items()]
    return chart.finish(axes, ["gene", "share_of_variance", "beyond_chance"], rows)


def score_curve(outcome: Outcome, metric: Metric, saved: float) -> Chart:
    """The `saved` model's score may differ from the last epoch's: in its rows, or in its noise."""
    axes = chart.new_axes("Epoch", f"Test {metric.label}")
    curve = [metric.sign * fitness for fitness in outcome.curve]
    epochs = range(1, len(curve) + 1)
    axes.plot(
        epochs,
        curve,
        color=VIOLET,
        marker=chart.marker(epochs),
        ms=3,
        label="After each epoch",
    )
    axes.plot(epochs[-1], saved, "o", color=INK, mec="white", ms=7, label="The saved model")
    chart.zoom_on_plateau(axes, [curve, [saved]], metric)
    chart.as_count(axes.xaxis)
    chart.as_score(axes.yaxis, metric)
    return chart.finish(
        axes, ["epoch", f"test_{chart.column(metric)}"], zip(epochs, curve, strict=True)
    )


def loss_curve(outcome: Outcome, name: str, tested: bool) -> Chart:
    axes = chart.new_axes("Epoch", name)
    epochs = range(1, len(outcome.train_loss) + 1)
    losses = {"training": outcome.train_loss} | (
        {"test": outcome.validation_loss} if tested else {}
    )
    for (name, values), color in zip(losses.items(), (ORANGE, VIOLET), strict=False):
        axes.plot(
            epochs,
            values,
            color=color,
            marker=chart.marker(epochs),
            ms=3,
            label=f"{name.title()} rows",
        )
    axes.set_ylim(bottom=0)
    chart.as_count(axes.xaxis)
    header = ["epoch", *(f"{name}_loss" for name in losses)]
    return chart.finish(axes, header, zip(epochs, *losses.values(), strict=True))


def pareto(
    trials: Sequence[FrozenTrial],
    front: Sequence[FrozenTrial],
    winner: int | None,
    metric: Metric,
    against: str,
) -> Chart:
    timed, cost = against == "time", COSTS[against]
    title = "Time per sample on the device (ms)" if timed else "Trained parameters"
    axes = chart.new_axes(title, f"Validation {metric.label}")

    def points(some: Sequence[FrozenTrial]) -> tuple[list[float], list[float]]:
        return [t.user_attrs[cost] for t in some], [metric.sign * t.values[0] for t in some]

    axes.plot(*points(trials), "o", color=GREY, alpha=0.35, mew=0, ms=4, label="Candidates")
    times, values = points(front)
    line = [*times, max(points(trials)[0])], [*values, values[-1]]
    axes.plot(
        *line,
        "o-",
        color=VIOLET,
        drawstyle="steps-post",
        markevery=slice(-1),
        label="Pareto front, by trial",
    )
    for place, (trial, *point) in enumerate(zip(front, times, values, strict=True)):
        offset = (-5, 5) if place % 2 == 0 or len(front) < 6 else (7, -11)
        look: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "fontsize": 8}
        axes.annotate(str(trial.number), (point[0], point[1]), offset, color=VIOLET, **look)
    axes.margins(y=0.1)
    if chosen := [trial for trial in trials if trial.number == winner]:
        axes.plot(*points(chosen), "o", color=ORANGE, mfc="none", mew=2, ms=11, label="Winner")
    if min(points(trials)[0]) > 0:
        chart.log_x(axes)
    chart.as_score(axes.yaxis, metric)
    best = {trial.number for trial in front}
    rows = [(t.number, t.user_attrs[cost], t.values[0], t.number in best) for t in trials]
    return chart.finish(
        axes, ["trial", "ms_per_sample" if timed else cost, "fitness", "on_front"], rows
    )


def shots(result: Result, metric: Metric) -> Chart:
    axes = chart.new_axes("Shots per sample", f"Test {metric.label}")
    counts, scores = zip(*result.score_by_shots, strict=True)
    ideal: Any = result.ideal_test_score
    axes.plot(counts, scores, "o-", color=VIOLET, label="Under noise")
    axes.axhline(ideal, color=GREY, ls="--", lw=1.2, label="Ideal circuit")
    axes.plot(
        np.array([result.shots]),
        np.array([result.test_score]),
        "o",
        color=ORANGE,
        mfc="none",
        mew=2,
        ms=11,
        label="This model",
    )
    chart.log_x(axes)
    chart.as_score(axes.yaxis, metric)
    rows = [(count, score, ideal) for count, score in result.score_by_shots]
    name = f"test_{chart.column(metric)}"
    return chart.finish(axes, ["shots", name, f"ideal_{name}"], rows)
