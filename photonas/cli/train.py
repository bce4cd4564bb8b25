from typing import Any

import click

import photonas
from photonas.cli.options import TRAINING, summarise, with_options


@click.command("train")
@click.option(
    "--genome", metavar="FILE", required=True, help="JSON: genes, or a run's result.json."
)
@with_options(TRAINING)
def command(**options: Any) -> None:
    """Train one architecture, with no search."""
    summarise(photonas.train(**options))
