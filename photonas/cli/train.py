from typing import Any

import click

import photonas
from photonas.cli.options import data, flags
from photonas.options import TRAIN


@click.command("train", params=[data(), *flags(TRAIN)])
@click.option(
    "--genome", metavar="FILE", required=True, help="JSON: some genes, or a run's result.json."
)
def command(**options: Any) -> None:
    """Train one architecture, with no search."""
    run = photonas.train(**options)
    from photonas.report.summary import summary

    click.echo(summary(run))
