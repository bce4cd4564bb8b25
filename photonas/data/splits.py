"""Checking a dataset, and sealing its test split."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.contracts import Dataset
from photonas.errors import InputError

SMALLEST_CLASS = 3
SMALLEST_IMAGE = 4


@dataclass(frozen=True, eq=False)
class Splits:
    """Raw samples, and labels as positions in `classes`."""

    X: Any
    y: NDArray[np.int64]
    X_test: Any
    y_test: NDArray[np.int64]
    classes: list[Any]

    @property
    def images(self) -> bool:
        return self.X.ndim > 2

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.classes).encode())
        for part in (self.X, self.y, self.X_test, self.y_test):
            digest.update(repr(part.shape).encode())
            digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()

    def describe(self) -> str:
        """What was understood, in a sentence."""
        size = " × ".join(map(str, self.X.shape[1:]))
        kind = f"images of {size}" if self.images else f"rows of {size} features"
        return (
            f"{len(self.y) + len(self.y_test):,} {kind}, {len(self.classes)} classes; "
            f"{len(self.y):,} for training and {len(self.y_test):,} sealed for the test."
        )


def split(dataset: Dataset, name: str, test_fraction: float, seed: int) -> Splits:
    """The dataset's own test set or, without one, a stratified share of its rows."""
    from sklearn.model_selection import train_test_split

    X = np.asarray(dataset.X)
    found, y = np.unique(np.asarray(dataset.y), return_inverse=True)
    classes = found.tolist()
    if len(classes) < 2:
        raise InputError(f"{name} has one class. A classifier needs two or more.")
    if dataset.X_test is not None:
        return Splits(X, y, np.asarray(dataset.X_test), np.searchsorted(found, dataset.y_test), classes)
    if not test_fraction:
        return Splits(X, y, X[:0], y[:0], classes)
    X, X_test, y, y_test = train_test_split(X, y, test_size=test_fraction, stratify=y, random_state=seed)
    return Splits(X, y, X_test, y_test, classes)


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
