"""The training rows and the test set, and what the user is told about them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data.columns import Columns, Encoded, listed
from photonas.data.splitter import Splitter
from photonas.data.survey import HARDLY_REPEATS, IDENTIFIER
from photonas.tasks.task import Task
from photonas.wording import counted


@dataclass(frozen=True, eq=False)
class Splits:
    """Unscaled samples, and their targets.

    Attributes:
        X, X_test: Arrays, or what passes for them: a table's are `Encoded`.
        splitter: Divides the training rows further.
        test_rows: Each test sample's position among its input's samples, from 0.
        test_blocks: Test rows that are not independent of each other share a number.
        target: What messages call the label's column.
        notes: What was left out.
        remarks: Sentences on what was inferred, and on how the rows were split.
        weights: How much each training row counts, if they differ.
        label: The name of the label's column.
        test_key: Equal for the same test samples, whichever of their columns are used.
    """

    X: Any
    y: NDArray
    X_test: Any
    y_test: NDArray
    task: Task
    splitter: Splitter
    test_rows: NDArray
    test_blocks: NDArray
    fingerprint: str
    target: str = ""
    notes: Sequence[str] = ()
    remarks: Sequence[str] = ()
    weights: NDArray | None = None
    label: str | None = None
    test_key: str | None = None

    @property
    def images(self) -> bool:
        return self.X.ndim > 2

    @property
    def sample(self) -> tuple[int, ...]:
        """The shape of one prepared sample."""
        if isinstance(self.X, Encoded):
            return (len(self.X.columns.indicators),)
        return (*self.X.shape[1:], 1)[:3]

    def describe(self) -> str:
        """What was understood, in a few sentences."""
        sides = f"{len(self.y):,} for training and {len(self.y_test):,} sealed for the test"
        return self.describe_as(len(self.y) + len(self.y_test), sides)

    def describe_as(self, rows: int, sides: str) -> str:
        """For so many rows, which are divided as `sides` says."""
        notes, advice = list(self.notes), ""
        if isinstance(self.X, Encoded):
            dropped = self.X.columns.dropped
            kind = f"rows of {_features(self.X.columns)}"
            for why in dict.fromkeys(dropped.values()):
                names = [name for name, each in dropped.items() if each == why]
                notes.append(f"column{'s' * (len(names) > 1)} {listed(names, 5)} ({why})")
            if {IDENTIFIER, HARDLY_REPEATS} & set(dropped.values()):
                advice = " --keep COLUMN makes a column a feature."
        else:
            kind = f"images of {' × '.join(map(str, self.X.shape[1:]))}"
        opening = f"{rows:,} {kind}, {self.task.describe(self.target)}; {sides}."
        left_out = [f"Left out: {'; '.join(notes)}.{advice}"] if notes else []
        return " ".join([opening, *self.remarks, *left_out])


def _features(columns: Columns) -> str:
    text = counted(len(columns.used), "feature")
    for kind, words in (("text", "as categories"), ("date", "as dates"), ("list", "as lists")):
        if names := [column.name for column in columns.used if column.kind == kind]:
            text += f" ({listed(names, 5)} {words})"
    if names := [column.name for column in columns.used if column.flagged]:
        text += f" ({listed(names, 5)} with gaps flagged)"
    return text


def fingerprint(meaning: object, X: Any, arrays: Iterable[Any]) -> str:
    """Of the arrays, of what the targets mean, and of the columns of `X` if it is a table."""
    digest = hashlib.sha256(repr(meaning).encode())
    if isinstance(X, Encoded):
        digest.update(repr([(c.name, c.categories) for c in X.columns.used]).encode())
    for part in map(np.asarray, arrays):
        digest.update(repr(part.shape).encode())
        for piece in part.T if part.ndim == 2 else [part]:
            if piece.dtype.kind == "f" and part.ndim == 2:
                piece = np.where(np.isnan(piece), np.nan, piece)  # NaN has many bit patterns
            digest.update(np.ascontiguousarray(piece).data)
    return digest.hexdigest()
