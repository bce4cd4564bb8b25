"""`photonas predict --processor`: one quote for a whole file, and then its samples."""

import sys
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from photonas.devices.processor import NoEventsError, ProcessorPredictor
from photonas.errors import InputError
from photonas.prediction import pieces, write_predictions
from photonas.progress import Progress
from photonas.runs.run import Run, snapshot
from photonas.tasks.metric import Predictions


def write_on_processor(
    run: Run,
    data: str,
    out: Path | None,
    data_dir: Path | None,
    consent: Callable[[], bool],
    **options: Any,
) -> int:
    """`options` are `ProcessorPredictor`'s. `consent` is asked if `spend` is not among them."""
    predictor = ProcessorPredictor(run, **options)

    def batches() -> Iterator[Any]:
        return (samples for samples, _ in pieces(snapshot(run), data, data_dir))

    quote = predictor.quote_batches(batches())
    print(quote, file=sys.stderr)
    if quote.circuits:
        if predictor.spend is None and consent():
            predictor.spend = float(quote.price)
        if not predictor.can_pay(quote):
            short = "" if predictor.spend is None else f", since {predictor.spend:g} is too little"
            raise InputError(
                f"Nothing was sent{short}. To agree to the price, in {quote.unit}, add --spend "
                f"{quote.price}."
            )

    done = 0

    def predict(samples: Any) -> Predictions:
        nonlocal done
        if not done:  # only now is `out` known to be writable
            predictor.send_batches(batches(), update)
        try:
            predictions = predictor.predictions(samples, sent=True)
        except NoEventsError as error:
            in_file = [done + sample for sample in error.samples]
            raise NoEventsError(in_file, error.values, error.probabilities) from None
        done += len(predictions.values)
        return predictions

    with Progress(sys.stderr.isatty()).stage("Measuring") as update:
        if not quote.circuits:
            measured = count(1)
            predictor.on_sample = lambda: update(next(measured) / quote.samples)
        rows = write_predictions(snapshot(run), data, out, predict=predict, data_dir=data_dir)
    if predictor.short:
        print(
            f"{predictor.short:,} samples got under 90% of their {predictor.shots:,} events, "
            "so their predictions are less certain.",
            file=sys.stderr,
        )
    return rows
