import sys
from pathlib import Path
from typing import Any

import click

import photonas
from photonas.errors import InputError


@click.command("predict")
@click.argument("run")
@click.argument("data")
@click.option("--out", type=Path, metavar="FILE", help="The CSV file to write. Default: stdout.")
@click.option("--data-dir", type=Path, metavar="DIR", help="Where a named dataset's files lie.")
@click.option(
    "--processor",
    metavar="local|PLATFORM",
    help="Run the circuit in Perceval: with noise here, on a platform of Quandela's cloud such as "
    "qpu:belenos, or on one of Scaleway such as scaleway:QPU-BELENOS-12PQ.",
)
@click.option(
    "--qpu",
    metavar="NAME",
    help="The processor's profile. Default: the platform's namesake, the run's, or ascella.",
)
@click.option(
    "--shots",
    type=click.IntRange(1, 10**8),
    metavar="N",
    help="Post-selected events. Default: the run's, or 1000.",
)
@click.option("--url", metavar="URL", help="The cloud's address. Default: Perceval's setting.")
@click.option(
    "--project", metavar="ID", help="The Scaleway project. Default: $SCW_DEFAULT_PROJECT_ID."
)
@click.option(
    "--spend",
    type=click.FloatRange(0),
    metavar="AMOUNT",
    help="Consent to pay up to this much: credits on Quandela's cloud, euros on Scaleway.",
)
def command(
    run: str,
    data: str,
    out: Path | None,
    data_dir: Path | None,
    processor: str | None,
    **options: Any,
) -> None:
    """Write a CSV of predictions: the label and each class's probability, or the number.

    DATA is a table, a folder of images, an NPZ file or a dataset's name. Columns are matched by
    name, and the label column may be absent.
    """
    from photonas.prediction import write_predictions
    from photonas.runs.run import snapshot

    if processor:
        from photonas.devices.batches import write_on_processor

        rows = write_on_processor(
            photonas.load(run), data, out, data_dir, _consent, processor=processor, **options
        )
    elif given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"--{given[0]} goes with --processor. Without one, the model is ideal.")
    else:
        rows = write_predictions(snapshot(run), data, out, data_dir=data_dir)
    if out:
        click.echo(f"Wrote {rows:,} predictions to {out}.", err=True)


def _consent() -> bool:
    """Only a person at a terminal can agree, not text that was piped in."""
    try:
        return sys.stdin.isatty() and click.confirm("Send them, and pay?", err=True)
    except click.Abort:
        return False
