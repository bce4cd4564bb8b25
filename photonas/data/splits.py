"""Checking a dataset, and sealing its test split."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.contracts import Dataset
from photonas.data import images, limits
from photonas.data.columns import Encoded, listed
from photonas.data.intake import Intake
from photonas.data.labels import Labels
from photonas.data.sources import Loaded, counted
from photonas.data.tables import Table, as_array, as_table, is_frame
from photonas.errors import InputError

SMALLEST_CLASS = 3
"""A row to train on, one to validate on and one to test."""


@dataclass(frozen=True, eq=False)
class Splits:
    """Unscaled samples, and labels as positions in `classes`.

    `X` and `X_test` are arrays, or pass for them: a table's are `Encoded`.
    """

    X: Any
    y: NDArray[np.int64]
    X_test: Any
    y_test: NDArray[np.int64]
    classes: list[Any]
    target: str = ""
    notes: tuple[str, ...] = ()

    @property
    def images(self) -> bool:
        return self.X.ndim > 2

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.classes).encode())
        if isinstance(self.X, Encoded):
            columns = self.X.columns
            digest.update(repr([(c.name, c.categories) for c in columns.used]).encode())
        for part in map(np.asarray, (self.X, self.y, self.X_test, self.y_test)):
            digest.update(repr(part.shape).encode())
            digest.update(np.ascontiguousarray(part.T if part.ndim == 2 else part).data)
        return digest.hexdigest()

    def describe(self) -> str:
        """What was understood, in a few sentences."""
        notes, total = list(self.notes), len(self.y) + len(self.y_test)
        if isinstance(self.X, Encoded):
            columns = self.X.columns
            kind = f"rows of {counted(len(columns.used), 'feature')}"
            for name, word in (("text", "as categories"), ("date", "as dates")):
                if names := [column.name for column in columns.used if column.kind == name]:
                    kind += f" ({listed(names, 5)} {word})"
            for why in dict.fromkeys(columns.dropped.values()):
                names = [name for name, each in columns.dropped.items() if each == why]
                notes.append(f"column{'s' * (len(names) > 1)} {listed(names, 5)} ({why})")
        else:
            kind = f"images of {' × '.join(map(str, self.X.shape[1:]))}"
        return (
            f"{total:,} {kind}, {len(self.classes)} classes"
            f"{f' in {self.target}' if self.target else ''} ({listed(self.classes, 10)}); "
            f"{len(self.y):,} for training and {len(self.y_test):,} sealed for the test."
            + (f" Left out: {'; '.join(notes)}." if notes else "")
        )


def split(dataset: Dataset, name: str, test_fraction: float, seed: int) -> Splits:
    """The dataset's own test set or, without one, a stratified share of its rows."""
    data = (
        dataset
        if isinstance(dataset, Loaded)
        else Loaded(dataset.X, dataset.y, dataset.X_test, dataset.y_test, name)
    )
    test = data.test
    if test is None and (data.X_test is not None or data.y_test is not None):
        test = Loaded(data.X_test, data.y_test, name=f"{name} (test set)")
    X, labels = _samples(data)
    classes = labels.classes()
    y = labels.number(classes)
    rows, notes = np.flatnonzero(y >= 0), _notes(data, y)
    if test is None:
        rows, held = _hold_out(rows, y, classes, labels, test_fraction, seed)
        X_test, y_test = _take(X, held), y[held]
    else:
        X_test, test_labels = _samples(test)
        y_test = test_labels.number(classes)
        notes += tuple(f"{note} in {test.name}" for note in _notes(test, y_test))
        if not len(held := np.flatnonzero(y_test >= 0)):
            raise InputError(f"{test_labels.source} has no labels.")
        X_test, y_test = _take(X_test, held), y_test[held]
    X = _take(X, rows)
    if isinstance(X, Table):
        X = Encoded.fit(X, data.label)
    elif isinstance(X, list):
        X = images.Decoded(images.decode_training(X))
    intake = Intake.of(X)
    X_test = intake.read(X_test, test.name if test else name) if len(y_test) else np.asarray(X)[:0]
    if intake.columns:
        X_test = Encoded(intake.columns, X_test)
    elif intake.resizes:
        X_test = images.Decoded(X_test)
    else:
        X_test = X_test.reshape(len(X_test), *X.shape[1:])
    return Splits(X, y[rows], X_test, y_test, classes, _target(data), notes)


def _target(data: Loaded) -> str:
    if data.label is None:
        return ""
    return f"column {data.target if data.X.names is None else repr(data.target)}"


def _samples(data: Loaded) -> tuple[Any, Labels]:
    """A `Table`, a list of image files or an array of images, and their labels."""
    X, name = data.X, data.name
    if X is None:
        raise InputError(f"{name} has labels but no samples.")
    rows: Any
    if images.are_files(X):
        limits.check(name, len(X), limits.IMAGE_FILES, "images")
        X, rows = list(X), [str(path) for path in X]
    else:
        if not (isinstance(X, Table) or is_frame(X)):
            array = as_array(X, name)
            limits.check(name, array.size, limits.NUMBERS, "numbers")
            X = array if array.ndim > 1 else X
        X = images.check(X, name) if getattr(X, "ndim", 2) > 2 else as_table(X, name)
        limits.check(name, len(X), limits.ROWS, "rows")
        rows = X.rows if isinstance(X, Table) else range(1, len(X) + 1)
    if not len(rows):
        raise InputError(f"{name} is empty: it has no rows of data.")
    source = f"{name}, {_target(data)}" if data.label is not None else name
    return X, Labels.read(data.y, source, rows, data.written)


def _take(X: Any, rows: NDArray) -> Any:
    if len(rows) == len(X):  # all of them, which are in order
        return X
    return [X[row] for row in rows] if isinstance(X, list) else X[rows]


def _notes(data: Loaded, y: NDArray) -> tuple[str, ...]:
    unlabelled = int((y < 0).sum())
    thing = "image" if images.are_files(data.X) else "row"
    return data.notes + ((f"{counted(unlabelled, thing)} with no label",) if unlabelled else ())


def _hold_out(
    rows: NDArray, y: NDArray, classes: list[Any], labels: Labels, fraction: float, seed: int
) -> tuple[NDArray, NDArray]:
    from sklearn.model_selection import train_test_split

    if not fraction:
        return rows, rows[:0]
    counts = np.bincount(y[rows])
    if counts.min() < SMALLEST_CLASS:
        small = int(counts.argmin())
        raise InputError(
            f"{labels.place(int((y == small).argmax()))}: the class {classes[small]!r} has only "
            f"{counted(counts[small], 'sample')}, and a split needs {SMALLEST_CLASS}. Mend its "
            f"spelling, remove it or add more. The classes are {listed(classes)}."
        )
    size = min(max(math.ceil(fraction * len(rows)), len(classes)), len(rows) - len(classes))
    train, test = train_test_split(rows, test_size=size, stratify=y[rows], random_state=seed)
    if len(absent := np.setdiff1d(y[test], y[train])):
        raise InputError(
            f"{labels.source}: a test share of {fraction} leaves the class "
            f"{classes[absent[0]]!r} nothing to train on."
        )
    return train, test


def stratified_order(labels: NDArray, seed: int | tuple[int, ...]) -> NDArray:
    """A shuffle in which every stretch of rows has the classes in nearly their true shares.

    Each class's first row comes before all others, so that even a short start holds every class.
    """
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.bincount(labels)
    place = np.concatenate([np.linspace(0, 1, count, endpoint=False) for count in counts])
    return by_class[np.argsort(place, kind="stable")]
