"""The folds of a cross-validation, checked before any training."""

import numpy as np
from numpy.typing import NDArray

from photonas.data.splitter import VALIDATION_SHARE, Division
from photonas.errors import InputError
from photonas.splits.reading import Reading
from photonas.tasks.targets import SMALLEST_CLASS
from photonas.wording import counted

FEWEST_TRAINING_ROWS = 10


def outer_folds(reading: Reading, count: int) -> list[Division]:
    """Exactly `count`. With a time, the earliest comes first."""
    rows, source = reading.rows, reading.targets.labels.source
    _check_sizes(reading, count)
    try:
        divisions = reading.splitter.folds(count, reading.options.split_seed)[::-1]
    except InputError:
        divisions = []
    folds = [(np.sort(rows[train]), np.sort(rows[held])) for train, held in divisions]
    if len(folds) < count or not all(_can_validate(reading, train) for train, _ in folds):
        raise reading.ties.too_few(rows, count)
    for number, (train, held) in enumerate(folds, 1):
        if len(train) < FEWEST_TRAINING_ROWS:
            raise InputError(
                f"{source} has too few rows for {count} folds: fold {number} would train on "
                f"{len(train)}, and a search needs {FEWEST_TRAINING_ROWS}."
            )
        if not np.ptp(reading.targets.values[held]):
            raise InputError(
                f"{source}: the test rows of fold {number} all have the same label, so they cannot "
                f"tell models apart. There are too few rows or groups for {count} folds: give "
                "fewer --folds, or more data."
            )
        reading.check_training_rows(train, f"fold {number} of {count}")
    return folds


def with_fewer_rows(reading: Reading, folds: list[Division], rows: int) -> list[Division]:
    """The same test rows. A smaller training set is a part of every larger one."""
    most = min(len(train) for train, _ in folds)
    least = max(FEWEST_TRAINING_ROWS, SMALLEST_CLASS * len(reading.targets.classes or ()))
    if not least <= rows <= most:
        raise InputError(
            f"--train-rows is from {least:,}, which a search on this data needs, to {most:,}, "
            f"which the smallest fold has to train on. It cannot be {rows:,}."
        )
    smaller = []
    for number, (train, held) in enumerate(folds):
        splitter = reading.splitter[np.searchsorted(reading.rows, train)]
        kept = np.sort(train[splitter.order((reading.options.split_seed, number))[:rows]])
        if not _can_validate(reading, kept):
            raise InputError(f"--train-rows {rows} leaves too few groups or times to validate on.")
        smaller.append((kept, held))
    return smaller


def _check_sizes(reading: Reading, count: int) -> None:
    targets, rows = reading.targets, reading.rows
    if len(rows) < 2 * count:
        raise InputError(
            f"{targets.labels.source} has {counted(len(rows), 'row')}, which is too few for "
            f"{count} folds. Give fewer --folds, or more data."
        )
    targets.check_splittable(rows)
    if targets.classes and reading.splitter.time is None:
        sizes = np.bincount(targets.values[rows])
        if sizes.min() < count:
            raise InputError(
                f"{targets.labels.source}: the class {targets.classes[sizes.argmin()]!r} has "
                f"{counted(int(sizes.min()), 'row')}, which is too few for {count} folds. Give "
                f"--folds {sizes.min()}, or more data."
            )


def _can_validate(reading: Reading, train: NDArray) -> bool:
    splitter = reading.splitter[np.searchsorted(reading.rows, train)]
    try:
        if not splitter.independent:
            splitter.hold_out(VALIDATION_SHARE, reading.options.split_seed)
    except InputError:
        return False
    return True
