"""What a test set of the user's own has in common with the training data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.errors import InputError
from photonas.splits import copies
from photonas.splits.ties import Ties

NEARLY_ALL = 0.9
FEW_ROWS = 10
"""A smaller test set may be a trial of the command, and gives no score worth guarding."""


def shared_samples(X: Any, X_test: Any, source: str) -> tuple[list[str], NDArray | None]:
    """A remark on the test samples that are copies of training ones; and the test's own copies.

    A test set that is a copy of the training data is refused.
    """
    train, test = (np.asarray(part).reshape(len(part), -1) for part in (X, X_test))
    features = _Stacked(train, test)
    if X.ndim > 2:
        keys = np.append(copies.image_keys(train), copies.image_keys(test))
    else:
        keys = copies.keys(features)
    found = copies.find(keys, features)
    if found is None:  # any equal rows are so by chance, unless all of them are
        same = np.array_equal(np.sort(keys[: len(train)]), np.sort(keys[len(train) :]))
        count = returned = len(test) * same
    else:
        ours, theirs = found[: len(train)], found[len(train) :]
        count, returned = int(np.isin(theirs, ours).sum()), int(np.isin(ours, theirs).sum())
    have = f"{count:,} of its {len(test):,} samples"
    if returned >= NEARLY_ALL * len(train) or count >= max(NEARLY_ALL * len(test), FEW_ROWS + 1):
        raise InputError(
            f"{source} is a copy of the training data: {have} are there too. Give a test set of "
            "other samples, or none, and some rows are held out."
        )
    remark = (
        f"The test set overlaps the training data: {have} are copies, which flatters the score."
    )
    return [remark] if count else [], None if found is None else found[len(train) :]


def shared_ties(ours: Ties, rows: NDArray, theirs: Ties, held: NDArray) -> list[str]:
    """Remarks on the test rows whose group is trained on, or whose time is not later."""
    remarks = []
    if ours.groups is not None and theirs.groups is not None:
        shared = set(ours.groups[rows]) & set(theirs.groups[held]) - {""}
        if count := sum(group in shared for group in theirs.groups[held]):
            remarks.append(
                f"The test set shares {len(shared):,} of its groups ({count:,} rows) with the "
                "training data, so its score does not hold for new groups."
            )
    if ours.time is not None and theirs.time is not None:
        count = int((theirs.time[held] <= ours.time[rows].max()).sum())
        if count:
            remarks.append(
                f"The test set is not all later than the training data: {count:,} of its "
                f"{len(held):,} rows are not, so its score does not hold for the future."
            )
    return remarks


class _Stacked:
    """The columns of two tables, one below the other, made as they are asked for."""

    def __init__(self, train: NDArray, test: NDArray) -> None:
        self.parts = train, test

    def __iter__(self) -> Iterator[NDArray]:
        for train, test in zip(*(part.T for part in self.parts), strict=True):
            column = np.append(train, test).astype(np.float64)
            # A copy may have been saved in float32. Whole numbers, such as times, need every digit.
            with np.errstate(over="ignore"):
                yield np.where(column % 1 == 0, column, column.astype(np.float32))
