import click

import photonas


@click.command("export")
@click.argument("run")
@click.option("--to", required=True, metavar="merlin|perceval", help="The model, or its circuit.")
@click.option("--out", required=True, metavar="DIR", help="The folder to write to.")
def command(run: str, to: str, out: str) -> None:
    """Write the trained model in a form that needs no photonas."""
    from photonas.export import export

    for path in export(photonas.load(run), to, out):
        click.echo(path)
