from typing import Any

import click

import photonas
from photonas.cli.options import TRAINING, with_options


@click.command("train")
@click.option(
    "--genome", metavar="FILE", required=True, help="JSON: genes, or a run's result.json."
)
@with_options(TRAINING)
def command(**options: Any) -> None:
    """Train one architecture, with no search."""
    run = photonas.train(**options)
    from photonas.report.summary import summary

    click.echo(summary(run))
