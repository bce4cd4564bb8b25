"""The options that the commands that train share."""

from collections.abc import Callable
from typing import Any

import click


def _columns(flag: str, meaning: str) -> Any:
    """Where it is absent it is None, which leaves it to the config file."""
    return click.option(
        flag,
        metavar="COLUMN",
        multiple=True,
        callback=lambda _, __, names: list(names) or None,
        help=f"{meaning} It may be repeated.",
    )


WORKERS = [
    click.option(
        "--device",
        metavar="cpu|cuda",
        help="What candidates train on. Default: cpu. cuda is experimental.",
    ),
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
    click.option(
        "--target", metavar="COLUMN", help="A table's column to predict. Default: the last."
    ),
    click.option(
        "--task", metavar="classification|regression", help="Default: inferred from the target."
    ),
    click.option(
        "--groups",
        metavar="COLUMN",
        help="Rows of one group stay on one side of every split. Default: inferred; or none.",
    ),
    click.option(
        "--time", metavar="COLUMN", help="The latest rows are the test. Default: inferred; or none."
    ),
    _columns("--drop", "Leave this column out."),
    _columns("--keep", "Use this column, whatever it looks like."),
    _columns("--categorical", "Read this column as categories."),
    click.option("--image-size", type=int, help="The side that image files are resized to."),
    click.option("--test", metavar="DATA", help="Your own test set. Default: a fifth of the rows."),
    click.option("--data-dir", metavar="DIR", help="Where a named dataset's files already lie."),
    click.option("--preset", metavar="default|paper", help="`paper` is Q-PhotoNAS as published."),
    click.option(
        "--family",
        metavar="NAME",
        help="The kind of model: hybrid, which is the default, circuit, reservoir, kernel; "
        "without a circuit, classical, network, fourier, rbf; or a plugin's.",
    ),
    click.option("--max-parameters", type=int, help="Limit on the model's trained weights."),
    click.option(
        "--metric",
        metavar="NAME",
        help="What candidates are judged by: auto, which is the default; accuracy, "
        "balanced_accuracy, f1, roc_auc or log_loss; r2, rmse or mae.",
    ),
    click.option("--final-epochs", type=int, help="Epochs of the full training."),
    click.option("--seed", type=int, help="Fixes the split and every random draw. Default: 0."),
    click.option(
        "--split-seed", type=int, help="Fixes the choice of test rows alone. Default: --seed."
    ),
    click.option(
        "--qpu", metavar="NAME", help="Keep to what this device can run, under its noise."
    ),
    click.option(
        "--max-seconds",
        type=float,
        help="Limit on the chip's time a sample, without the cloud's wait. Default: 1.",
    ),
    click.option("--max-cost", type=float, help="Limit on the device's price a sample, in euros."),
    click.option(
        "--budget", type=float, metavar="EUROS", help="Limit on the price of the whole test set."
    ),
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
