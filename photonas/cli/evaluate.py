from copy import copy
from typing import Any

import click

import photonas
from photonas.cli import search


def _search_options() -> list[click.Parameter]:
    """Those that do not apply are hidden, and get a message that says why."""
    params: list[Any] = [copy(param) for param in search.command.params]
    for param in params:
        param.hidden = param.name in ("test", "storage")
        if param.name == "out":
            param.help = "The evaluation's folder. Default: under runs/."
        if param.name == "generations":
            param.help = "Generations of each search."
        if param.name == "split_seed":
            param.help = "Fixes the folds alone. Default: --seed."
    return params


@click.command("evaluate", params=_search_options())
@click.option("--folds", type=int, help="How many. Default: 5.")
@click.option(
    "--train-rows",
    type=int,
    multiple=True,
    callback=lambda _, __, sizes: list(sizes) or None,
    help="Also train on only so many rows of each fold. It may be repeated.",
)
def command(**options: Any) -> None:
    """Cross-validate the whole search, and its controls.

    Each fold runs the search and each control's on its training rows, and tests the winners on the
    others. Repeat the command to resume.
    """
    photonas.evaluate(**options)
    from photonas.evaluation.cross.settings import EvaluationSettings
    from photonas.report.summary import evaluation_summary

    click.echo(evaluation_summary(EvaluationSettings.parse(options).folder))
