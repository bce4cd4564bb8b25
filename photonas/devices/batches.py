"""`photonas predict --processor`: one quote for a whole file, and then its samples."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray
from tqdm import tqdm

from photonas.devices.processor import NoEventsError, ProcessorPredictor
from photonas.errors import InputError
from photonas.prediction import pieces, write_predictions

if TYPE_CHECKING:
    from photonas.runs.run import Run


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
    quote = predictor.quote_batches(samples for samples, _ in pieces(run, data, data_dir))
    print(quote, file=sys.stderr)
    if quote.circuits:
        if predictor.spend is None and consent():
            predictor.spend = quote.eur
        if not predictor.can_pay(quote):
            raise InputError(f"Nothing was sent. To agree to the price, add --spend {quote.price}.")

    done = 0

    def predict_proba(samples: Any) -> NDArray:
        nonlocal done
        try:
            probabilities = predictor.predict_proba(samples)
        except NoEventsError as error:
            in_file = [done + sample for sample in error.samples]
            raise NoEventsError(in_file, error.probabilities) from None
        done += len(probabilities)
        return probabilities

    with tqdm(total=quote.samples, unit="sample", disable=None, leave=False) as bar:
        predictor.on_sample = bar.update
        rows = write_predictions(run, data, out, predict_proba=predict_proba, data_dir=data_dir)
    if predictor.short:
        print(
            f"{predictor.short:,} samples got under 90% of their {predictor.shots:,} events, "
            "so their predictions are less certain.",
            file=sys.stderr,
        )
    return rows
