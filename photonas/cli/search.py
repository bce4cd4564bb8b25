from typing import Any

import click

from photonas.cli.options import data, flags
from photonas.options import SEARCH


@click.command("search", params=[data(), *flags(SEARCH)])
def command(**options: Any) -> None:
    """Search, then train the winner in full.

    DATA is a dataset's name, a table or a folder of images. Repeat the command to resume.
    """
    from photonas.api import searched

    run = searched(options)
    from photonas.report.summary import summary

    click.echo(summary(run))
