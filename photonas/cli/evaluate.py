from typing import Any

import click

from photonas.cli.options import data, flags
from photonas.options import ALL, EVALUATE

OWN_HELP = {
    "out": "The evaluation's folder. Default: runs/NAME-evaluation.",
    "generations": "Generations of each search.",
    "time_limit": "A limit on each search.",
    "split_seed": "Fixes the folds alone. Default: the seed.",
}


def _flags() -> list[click.Parameter]:
    """Those that do not apply are hidden, and get a message that says why."""
    params: list[Any] = flags(ALL)
    for param in params:
        param.hidden, param.help = param.name not in EVALUATE, OWN_HELP.get(param.name, param.help)
    return params


@click.command("evaluate", params=[data(), *_flags()])
def command(**options: Any) -> None:
    """Cross-validate the whole search, and its controls.

    Each fold runs the search and each control's on its training rows, and tests the winners on the
    others. Repeat the command to resume.
    """
    from photonas.api import evaluated

    folder = evaluated(options)
    from photonas.report.summary import evaluation_summary

    click.echo(evaluation_summary(folder.name))
