"""What the commands that train share: their options, and the summary that they print."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from photonas.runs.run import Run

WORKERS = [
    click.option("--device", metavar="cpu|cuda", help="What candidates train on. Default: cpu."),
    click.option(
        "--workers",
        type=click.IntRange(0, 1024),
        help="Worker processes. Default: one for each core, or GPU.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask scheduler's workers."),
]
TRAINING = [
    click.argument("data", required=False),
    click.option("--out", metavar="DIR", help="The run's folder. Default: under runs/."),
    click.option("--target", metavar="COLUMN", help="A table's label column. Default: the last."),
    click.option("--test", metavar="DATA", help="Your own test set. Default: a fifth of the rows."),
    click.option("--data-dir", metavar="DIR", help="Where a named dataset's files already lie."),
    click.option("--preset", metavar="default|paper", help="`paper` is Q-PhotoNAS as published."),
    click.option("--metric", metavar="accuracy|balanced_accuracy", help="What fitness measures."),
    click.option("--final-epochs", type=int, help="Epochs of the full training."),
    click.option("--seed", type=int, help="Fixes the split and every random draw. Default: 0."),
    click.option(
        "--qpu", metavar="NAME", help="Keep to what this device can run, under its noise."
    ),
    click.option(
        "--max-seconds", type=float, help="Limit on the device's time a sample. Default: 1."
    ),
    click.option("--max-cost", type=float, help="Limit on the device's price a sample, in euros."),
    click.option("--simulator", metavar="native|merlin", help="`merlin` runs MerLin's own layer."),
    *WORKERS,
    click.option(
        "--timeout", type=float, help="Seconds after which one batch has hung. Default: over 300."
    ),
    click.option(
        "--report/--no-report", default=None, help="Write report.html at the end. Default: yes."
    ),
    click.option(
        "--config", metavar="FILE.toml", help="Any of these options, and changes to the space."
    ),
]


def with_options(options: list[Callable[..., Any]]) -> Callable[..., Any]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def summarise(run: Run) -> None:
    result = run.finished()
    lines = {}
    if result["test_size"]:
        low, high = result["test_interval"]
        lines["Test accuracy"] = (
            f"{result['test_accuracy']:.4f} (95% interval {low:.4f} to {high:.4f}, "
            f"{result['test_size']:,} rows)"
        )
        if run.settings.metric == "balanced_accuracy":
            lines["Balanced"] = f"{result['test_balanced_accuracy']:.4f}"
        if run.settings.qpu:
            lines["Noise"] = (
                f"{run.settings.qpu}, {result['shots']:,} shots; "
                f"without it {result['ideal_test_accuracy']:.4f}"
            )
    if result["fitness"] is not None:
        lines["Fitness"] = f"{result['fitness']:.4f} (trial {result['trial']})"
    lines["Model"] = (
        f"{result['modes']} modes, {result['photons']} photons, {result['parameters']:,} parameters"
    )
    lines["Genome"] = " ".join(f"{name}={value}" for name, value in result["genome"].items())
    lines["Run"] = str(run.path)
    if run.folder.report.exists():
        lines["Report"] = str(run.path / run.folder.report.name)
    for name, line in lines.items():
        click.echo(f"{name + ':':15}{line}")
