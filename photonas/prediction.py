"""`photonas predict`: from a file of samples to a CSV of predictions, a piece at a time."""

from __future__ import annotations

import math
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from photonas import files
from photonas.data import images, sources
from photonas.data.columns import Encoded
from photonas.data.tables import Table, as_table
from photonas.errors import InputError

if TYPE_CHECKING:
    from photonas.runs.run import Run

PIECE_NUMBERS = 2**21


def write_predictions(
    run: Run,
    data: sources.Source,
    out: Path | None = None,
    *,
    predict_proba: Callable[[Any], NDArray] | None = None,
    data_dir: Path | None = None,
) -> int:
    """Write the CSV to `out` or to stdout, whole or not at all. Return its number of rows.

    `predict_proba` is given pieces of the data, as `run.preprocessor.transform` takes them.
    """
    run.finished()
    if out is not None:
        _check_destination(out, run, data)
    predict, rows = predict_proba or run.predict_proba, 0
    labels = pa.array(files.csv_cells(run.classes))
    with _whole(out) as draft:
        for samples, names in pieces(run, data, data_dir):
            if not rows:
                header = ["prediction", *(f"p_{label}" for label in run.classes)]
                draft.write(
                    f"{','.join(files.csv_cells(header + ['file'] * bool(names)))}\n".encode()
                )
            probabilities = np.asarray(predict(samples))
            columns = [
                labels.take(probabilities.argmax(1)),
                *(pa.array(p).cast(pa.string()) for p in probabilities.T.astype(np.float32)),
                *([pa.array(files.csv_cells(names))] if names else []),
            ]
            lines = pc.binary_join_element_wise(*columns, ",").to_pylist()
            draft.write(("\n".join(lines) + "\n").encode())
            rows += len(lines)
    return rows


def pieces(
    run: Run, data: sources.Source, data_dir: Path | None = None
) -> Iterator[tuple[Any, list[str]]]:
    """Checked samples in the input's order, with their files' names if they are image files."""
    intake, name = run.preprocessor.intake, sources.source_name(data)
    size = PIECE_NUMBERS // max(math.prod(intake.sample), len(run.classes)) + 1
    found = sources.read(data, run.recipe.registry, data_dir)
    root = name if Path(name).is_dir() else Path(name).parent
    parts: Iterable[Any] = (found.X, found.X_test) if isinstance(found, sources.Loaded) else found
    for part in (part for part in parts if part is not None):
        paths = images.are_files(part)
        if not (paths or isinstance(part, Table)):
            if not np.ndim(part) or not len(part):
                raise InputError(f"{name} is empty: it has no rows of data.")
            # These are in memory already, and checking them whole keeps the rows' numbers.
            part = as_table(part, name) if intake.columns else intake.read(part, name)
        for start in range(0, len(part), size):
            piece = part[start : start + size]
            values = intake.read(piece, name)
            names = [os.path.relpath(path, root) for path in piece] if paths else []
            yield Encoded(intake.columns, values) if intake.columns else values, names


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


def _check_destination(out: Path, run: Run, data: sources.Source) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. --out names a CSV file.")
    if out.suffix.lower() in {".xlsx", ".xls", ".ods", ".parquet", ".npz", ".gz"} | images.SUFFIXES:
        raise InputError(f"Predictions are written as CSV, so {out} would mislead. End it in .csv.")
    if not out.is_file():
        return
    for source in (data, run.settings.data, run.settings.test):
        path = sources.path_of(source, run.recipe.registry)
        if path and path.exists() and out.samefile(path):
            raise InputError(f"--out would overwrite the data in {path}. Choose another file.")
    if out.resolve().is_relative_to(run.path.resolve()) and out.suffix.lower() != ".csv":
        raise InputError(f"--out would overwrite {out}, a file of the run. Choose another file.")
