"""Predictions as lines of CSV, for a run's test rows and for `photonas predict`."""

import re
from collections.abc import Sequence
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


def prediction_columns(task: Task, predictions: Predictions) -> list[Any]:
    columns = [answers(task, predictions.values)]
    if predictions.probabilities is not None:
        by_class = predictions.probabilities.T.astype(np.float32)
        columns += [pa.array(each).cast(pa.string()) for each in by_class]
    return columns


def lines(columns: Sequence[Any]) -> bytes:
    return ("\n".join(pc.binary_join_element_wise(*columns, ",").to_pylist()) + "\n").encode()


def write_test_predictions(
    path: Path, task: Task, rows: NDArray, targets: NDArray, predictions: Predictions
) -> None:
    """In the order of the input."""
    probabilities = [] if predictions.probabilities is None else task.probability_names
    order, size = np.argsort(rows), PIECE_NUMBERS // (len(probabilities) + 16)
    with files.writing(path) as file:
        file.write(header(["row", "target", "prediction", *probabilities]))
        for start in range(0, len(order), size):
            part = order[start : start + size]
            known = pa.array(rows[part]).cast(pa.string()), answers(task, targets[part])
            file.write(lines([*known, *prediction_columns(task, predictions[part])]))
