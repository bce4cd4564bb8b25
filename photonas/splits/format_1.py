"""The splits of a run that was stored in format 1, which had classes and a stratified split."""

from typing import Any

import numpy as np

from photonas.data import images, sources
from photonas.data.columns import Encoded
from photonas.data.intake import Intake
from photonas.data.options import DataOptions
from photonas.data.preprocess import Preprocessor
from photonas.data.splitter import Splitter
from photonas.data.survey import IDENTIFIER, Survey, counts_rows
from photonas.data.tables import Table
from photonas.registry import Registry
from photonas.splits.inputs import Input
from photonas.splits.splits import Splits, fingerprint
from photonas.tasks.classification import Classification
from photonas.tasks.targets import Targets


def read_format_1_splits(
    data: sources.Source,
    options: DataOptions,
    registry: Registry,
    preprocessor: Preprocessor | None,
) -> Splits:
    """A table is read with the stored preprocessor's columns. Without it, they are chosen anew."""
    loaded = sources.load(data, registry, options, asks=False)
    given = Input.of(loaded, format_1=True)
    targets = of_test = Targets.read(given.labels, Classification.name)
    given = test = given.labelled(targets.positions)
    share = 0.0 if loaded.test else options.test_fraction
    rows, held = Splitter(targets.values).hold_out(share, options.split_seed)
    if loaded.test:
        test = Input.of(loaded.test, format_1=True)
        of_test = targets.of_test_set(test.labels)
        test, held = test.labelled(of_test.positions), np.arange(len(of_test.positions))
    y, y_test = targets.values[rows], of_test.values[held]

    X: Any = given.take(rows)
    X_test: Any = test.take(held)
    if isinstance(X, Table):
        columns = preprocessor.columns if preprocessor else None
        columns = columns or _survey(given.X).fit(rows, plain=True)
        X, X_test = (
            Encoded(columns, columns.without_gaps(columns.encode(part))) for part in (X, X_test)
        )
    else:
        if isinstance(X, list):
            X = images.decode_training(X, images.fitted_size(images.median_size(X)))
        intake = Intake.of(X)
        pixels = intake.pixels(X_test, test.data.name) if len(held) else np.asarray(X)[:0]
        # As `Decoded`, they pass without the check of their scale that this format lacked.
        X_test = images.Decoded(pixels.reshape(len(held), *X.shape[1:]))
    return Splits(
        X,
        y,
        X_test,
        y_test,
        targets.task(rows),
        Splitter(y),
        test_rows=of_test.positions[held],
        test_blocks=np.arange(len(held)),
        fingerprint=fingerprint(targets.classes, X, (X, y, X_test, y_test)),
        target=given.target,
        notes=given.notes,
    )


def _survey(table: Table) -> Survey:
    """Whatever counted the rows was an identifier."""
    survey = Survey.of(table, DataOptions())
    counters = [] if table.array else [each for each in survey.features if counts_rows(each)]
    return survey.without({each.column.position: IDENTIFIER for each in counters})
