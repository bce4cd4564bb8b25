import click


@click.command("report")
@click.argument("run")
def command(run: str) -> None:
    """Write RUN/report.html, and its figures as SVG, PDF and CSV under RUN/figures.

    RUN may also be the folder of an evaluation.
    """
    from photonas.report import write_report

    click.echo(write_report(run, classical=True))
