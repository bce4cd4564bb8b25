import click

import photonas


@click.command("compare")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option(
    "--format", "form", default="table", metavar="table|csv|latex", help="Default: table."
)
def command(runs: tuple[str, ...], form: str) -> None:
    """Set finished runs, or evaluations, side by side.

    Those with the same test rows also get a paired difference, with its 95% interval.
    """
    comparison = photonas.compare(runs, format=form)
    click.echo(comparison, nl=False)
    if form == "csv":  # the others hold these
        for note in comparison.notes:
            click.echo(note, err=True)
