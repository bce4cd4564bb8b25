"""Predictions as lines of CSV, for a run's test rows and for `photonas predict`."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from photonas import files
from photonas.tasks.metric import Predictions
from photonas.tasks.task import Task

PIECE_NUMBERS = 2**21
LONGEST_HEADER = 2**20
HEADER = re.compile(r'prediction(,("p_([^"]|"")*"|p_[^,\r\n]*))*(,file)?\r?\n')
"""How a file that `predict` wrote begins."""


def header(names: Sequence[str]) -> bytes:
    return f"{','.join(files.csv_cells(names))}\n".encode()


def answers(task: Task, values: NDArray) -> Any:
    """Targets or predicted values as cells, in the user's terms."""
    if not task.classes:
        return pa.array(values).cast(pa.string())
    return pa.array(files.csv_cells(task.classes)).take(values)


def prediction_columns(task: Task, predictions: Predictions, kind: Any = np.float32) -> list[Any]:
    columns = [answers(task, predictions.values)]
    if predictions.probabilities is not None:
        by_class = predictions.probabilities.T.astype(kind)
        columns += [pa.array(each).cast(pa.string()) for each in by_class]
    return columns


def lines(columns: Sequence[Any]) -> bytes:
    return ("\n".join(pc.binary_join_element_wise(*columns, ",").to_pylist()) + "\n").encode()


def write_test_predictions(
    path: Path,
    task: Task,
    rows: NDArray,
    targets: NDArray,
    predictions: Predictions,
    folds: NDArray | None = None,
) -> None:
    """In the order of the input. A cross-validation's also have `folds`, and every digit."""
    probabilities = [] if predictions.probabilities is None else task.probability_names
    places = {"row": rows} if folds is None else {"fold": folds, "row": rows}
    order, size = np.argsort(rows), PIECE_NUMBERS // (len(probabilities) + 16)
    with files.writing(path) as file:
        file.write(header([*places, "target", "prediction", *probabilities]))
        for start in range(0, len(order), size):
            part = order[start : start + size]
            known = [pa.array(each[part]).cast(pa.string()) for each in places.values()]
            found = prediction_columns(
                task, predictions[part], np.float32 if folds is None else float
            )
            file.write(lines([*known, answers(task, targets[part]), *found]))


@dataclass(frozen=True, eq=False)
class Tested:
    """A file that `write_test_predictions` wrote."""

    rows: NDArray
    targets: NDArray
    predictions: Predictions
    folds: NDArray | None

    @classmethod
    def read(cls, path: Path, task: Task) -> Tested:
        from pyarrow import csv as arrow

        labels = pa.string() if task.classes else pa.float64()
        types = {"fold": pa.int64(), "row": pa.int64(), "target": labels, "prediction": labels}
        try:
            table = arrow.read_csv(
                path,
                arrow.ReadOptions(block_size=16 * LONGEST_HEADER),
                arrow.ParseOptions(newlines_in_values=True),
                arrow.ConvertOptions(
                    column_types=types | dict.fromkeys(task.probability_names, "double")
                ),
            )
            rest = table.columns[table.column_names.index("prediction") + 1 :]
            if len(rest) not in (0, len(task.classes)) or not len(table):
                raise ValueError("it lacks rows or columns")
            targets, values = (_values(task, table[name]) for name in ("target", "prediction"))
            return cls(
                table["row"].to_numpy(),
                targets,
                Predictions(values, np.column_stack(rest).astype(float) if rest else None),
                table["fold"].to_numpy() if "fold" in table.column_names else None,
            )
        except (OSError, ValueError, KeyError) as error:
            raise files.unreadable(path, error) from error


def _values(task: Task, cells: Any) -> NDArray:
    if not task.classes:
        return cells.to_numpy()
    written = [next(csv.reader([cell]))[0] for cell in files.csv_cells(task.classes)]
    places = pc.index_in(cells, pa.array(written))
    if places.null_count:
        raise ValueError("it names a class that the run lacks")
    return places.to_numpy().astype(np.int64)


def write_blocks(path: Path, rows: NDArray, blocks: NDArray) -> None:
    """In the order of the input, and only if some test rows belong together."""
    if len(blocks) and blocks.max() + 1 < len(blocks):
        files.write_arrays(path, {"blocks": blocks[np.argsort(rows)]}, {})


def read_blocks(path: Path, count: int) -> NDArray:
    return files.read_arrays(path)[0]["blocks"] if path.exists() else np.arange(count)
