import click


@click.command("report")
@click.argument("run")
def command(run: str) -> None:
    """Write RUN/report.html, and its figures as SVG and CSV under RUN/figures."""
    from photonas.report import write_report

    click.echo(write_report(run, classical=True))
