from pathlib import Path

import click

import photonas


@click.command("predict")
@click.argument("run")
@click.argument("data")
@click.option("--out", type=Path, metavar="FILE", help="The CSV file to write. Default: stdout.")
@click.option("--data-dir", type=Path, metavar="DIR", help="Where a named dataset's files lie.")
def command(run: str, data: str, out: Path | None, data_dir: Path | None) -> None:
    """Write a CSV of predictions: the label, then one probability for each class.

    DATA is a table, a folder of images, an NPZ file or a dataset's name. Columns are matched by
    name, and the label column may be absent.
    """
    from photonas.prediction import write_predictions

    rows = write_predictions(photonas.load(run), data, out, data_dir=data_dir)
    if out:
        click.echo(f"Wrote {rows:,} predictions to {out}.", err=True)
