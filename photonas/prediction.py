"""`photonas predict`: from a file of samples to a CSV of predictions, a piece at a time."""

import math
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from photonas import files
from photonas.data import images, sources
from photonas.data.columns import Encoded
from photonas.data.labels import Labels
from photonas.data.tables import Table, as_table
from photonas.errors import InputError
from photonas.evaluation.labelled import Scorer, labels_of
from photonas.runs import tables
from photonas.runs.snapshot import Snapshot
from photonas.tasks.metric import Predictions


def write_predictions(
    run: Snapshot,
    data: sources.Source,
    out: Path | None = None,
    *,
    predict: Callable[[Any], Predictions] | None = None,
    data_dir: Path | None = None,
) -> int:
    """Write the CSV to `out` or to stdout, whole or not at all. Return its number of rows.

    If the data has labels, their score goes to stderr. `predict` is given pieces of the data, as
    `run.preprocessor.transform` takes them.
    """
    run.finished()
    if out is not None:
        _check_destination(out, run, data)
    predict, task, rows = predict or run.predictor.predictions, run.setup.task, 0
    scorer = Scorer(run, data)
    with _whole(out) as draft:
        for samples, names, labels in _labelled_pieces(run, data, data_dir):
            predictions = predict(samples)
            scorer.add(labels, predictions)
            header = ["prediction", *task.probability_names]
            columns = tables.prediction_columns(task, predictions)
            if names:
                header.append("file")
                columns.append(pa.array(files.csv_cells(names)))
            if not rows:
                draft.write(tables.header(header))
            draft.write(tables.lines(columns))
            rows += len(predictions.values)
    if sentence := scorer.sentence():
        print(sentence, file=sys.stderr)
    return rows


def pieces(
    run: Snapshot, data: sources.Source, data_dir: Path | None = None
) -> Iterator[tuple[Any, list[str]]]:
    """Checked samples in the input's order, with their files' names if they are image files."""
    return ((samples, names) for samples, names, _ in _labelled_pieces(run, data, data_dir))


def _labelled_pieces(
    run: Snapshot, data: sources.Source, data_dir: Path | None
) -> Iterator[tuple[Any, list[str], Labels | None]]:
    intake, name = run.preprocessor.intake, sources.source_name(data)
    size = tables.PIECE_NUMBERS // max(math.prod(intake.sample), run.setup.task.outputs) + 1
    found = sources.read(data, run.registry, data_dir)
    root = name if Path(name).is_dir() else Path(name).parent
    parts: Iterable[tuple[Any, Any]] = (
        [(found.X, found.y), (found.X_test, found.y_test)]
        if isinstance(found, sources.Loaded)
        else ((table, None) for table in found)
    )
    written = isinstance(found, sources.Loaded) and found.written
    for part, y in (pair for pair in parts if pair[0] is not None):
        paths = images.are_files(part)
        if not (paths or isinstance(part, Table)):
            if not np.ndim(part) or not len(part):
                raise InputError(f"{name} is empty: it has no rows of data.")
            # These are in memory already, and checking them whole keeps the rows' numbers.
            part = as_table(part, name) if intake.columns else intake.read(part, name)
        labels = labels_of(run, part, y, name, written)
        for start in range(0, len(part), size):
            piece = part[start : start + size]
            values = intake.read(piece, name)
            names = [os.path.relpath(path, root) for path in piece] if paths else []
            samples = Encoded(intake.columns, values) if intake.columns else values
            yield samples, names, labels and labels.part(slice(start, start + size))


@contextmanager
def _whole(out: Path | None) -> Iterator[IO[bytes]]:
    """A draft, which reaches `out` or stdout only if the block ends well."""
    if out is None or (out.exists() and not out.is_file()):  # a pipe or device is not replaced
        with tempfile.TemporaryFile() as draft:
            yield draft
            draft.seek(0)
            with out.open("wb") if out else nullcontext(sys.stdout.buffer) as stream:
                shutil.copyfileobj(draft, stream)
                stream.flush()
        return
    with ExitStack() as stack:
        try:
            file = stack.enter_context(files.writing(out.resolve()))
        except OSError as error:
            raise InputError(f"Cannot write {out}: {error.strerror}.") from error
        yield file


def _check_destination(out: Path, run: Snapshot, data: sources.Source) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. --out names a CSV file.")
    if out.suffix.lower() in {".xlsx", ".xls", ".ods", ".parquet", ".npz", ".gz"} | images.SUFFIXES:
        raise InputError(f"Predictions are written as CSV, so {out} would mislead. End it in .csv.")
    if not out.is_file():
        return
    for source in (data, run.settings.data, run.settings.test):
        path = sources.path_of(source, run.registry)
        if path and path.exists() and out.samefile(path):
            raise InputError(f"--out would overwrite the data in {path}. Choose another file.")
    with out.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        start = file.read(tables.LONGEST_HEADER)
    if start and not tables.HEADER.match(start):
        raise InputError(
            f"--out would overwrite {out}, which is not a file of predictions. Choose another file."
        )
