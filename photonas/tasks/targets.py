"""Which task the labels ask for, and the labels as its targets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from photonas.data import limits, names
from photonas.data.columns import listed
from photonas.data.labels import MOST_FRACTIONS, Labels
from photonas.data.tables import such_cells
from photonas.errors import InputError, unknown
from photonas.tasks.classification import Classification
from photonas.tasks.lookup import TASKS
from photonas.tasks.regression import Regression
from photonas.tasks.task import Task
from photonas.wording import counted

SMALLEST_CLASS = 3
"""A row to train on, one to validate on and one to test."""
FEW_CLASSES = 10
_NINES = [float("9" * count + end) for count in range(2, 11) for end in ("", ".9", ".99")]
CODES_FOR_MISSING = [-nines for nines in _NINES] + [nines for nines in _NINES if nines > 100]


@dataclass(frozen=True, eq=False)
class Targets:
    """
    Attributes:
        values: For each row that has a label, its class from 0 or its number.
        positions: Where those rows stand among all the rows.
        classes: None in a regression.
        inference: What to tell the user, if the task was inferred from numbers.
    """

    labels: Labels
    values: NDArray
    positions: NDArray
    classes: list | None
    inference: str = ""

    @classmethod
    def read(cls, labels: Labels, task: str | None) -> Targets:
        if task is not None and task not in TASKS:
            raise unknown("task", task, TASKS)
        chosen, inference = (task, "") if task else _infer(labels)
        classes = labels.classes() if chosen == Classification.name else None
        return cls(labels, *_values(labels, classes), classes, inference)

    def of_test_set(self, labels: Labels) -> Targets:
        if self.classes is None and len({labels.kind[1], self.labels.kind[1]} - {""}) > 1:
            raise InputError(
                f"{labels.source} is in {labels.kind[1]!r}, and {self.labels.source} in "
                f"{self.labels.kind[1]!r}. Write both in one unit."
            )
        return Targets(labels, *_values(labels, self.classes), self.classes)

    def task(self, rows: NDArray) -> Task:
        """The task of these training rows."""
        values = self.values[rows]
        if self.classes is not None:
            return Classification(self.classes)
        if not np.ptp(values):
            raise InputError(
                f"{self.labels.source} is {values[0]:g} in every training row, so there is nothing "
                "to predict."
            )
        return Regression.of(values)

    def check_spelling(self) -> None:
        """Pass and pass are one class that was typed in two ways. A and a may be two."""
        first: dict[str, int] = {}
        for code, label in enumerate(self.classes or ()):
            bare = str(label).strip()
            other = first.setdefault(bare.casefold() if len(bare) > 1 else bare, code)
            if self.classes and other != code:
                usual, rare = sorted((other, code), key=lambda each: -(self.values == each).sum())
                raise InputError(
                    f"{self.labels.place(self.positions[(self.values == rare).argmax()])}: the "
                    f"classes {self.classes[rare]!r} and {self.classes[usual]!r} differ only in "
                    "case or spaces. Spell them alike or, if they are two classes, rename one."
                )

    def check_splittable(self, rows: NDArray) -> None:
        if self.classes is None:
            if len(rows) < SMALLEST_CLASS:
                raise InputError(f"{self.labels.source} has too few rows to hold some out.")
            return
        counts = np.bincount(self.values[rows], minlength=len(self.classes))
        if counts.min() < SMALLEST_CLASS:
            small = int(counts.argmin())
            amounts = (
                "" if isinstance(self.classes[0], str) else " For amounts, give --task regression."
            )
            raise InputError(
                f"{self.labels.place(self.positions[(self.values == small).argmax()])}: the class "
                f"{self.classes[small]!r} has only {counted(counts[small], 'sample')}, and a split "
                f"needs {SMALLEST_CLASS}. Mend its spelling, remove it or add more. The classes "
                f"are {listed(self.classes)}.{amounts}"
            )

    def absent(self, rows: NDArray) -> list:
        """The classes that none of these rows has."""
        if self.classes is None:
            return []
        counts = np.bincount(self.values[rows], minlength=len(self.classes))
        return [self.classes[i] for i in np.flatnonzero(counts == 0)]


def _values(labels: Labels, classes: list | None) -> tuple[NDArray, NDArray]:
    values = labels.numbers() if classes is None else labels.places(classes)
    known = ~np.isnan(values) if classes is None else values >= 0
    if not known.any():
        raise InputError(f"{labels.source} has no labels.")
    if classes is None:
        _refuse_codes_for_missing(labels, values)
    return values[known], np.flatnonzero(known)


def _refuse_codes_for_missing(labels: Labels, values: NDArray) -> None:
    """Such as -9999, if it lies further from the other labels than they do from each other."""
    coded = np.isin(values, CODES_FOR_MISSING)
    others = values[~coded & ~np.isnan(values)]
    if not (coded.any() and len(np.unique(others)) > 2):
        return
    reach = np.ptp(others)
    far = coded & ((values < others.min() - reach) | (values > others.max() + reach))
    if far.any():
        row = int(far.argmax())
        raise InputError(
            f"{labels.place(row)}: {values[row]:.12g} seems to be a code for a missing label, "
            f"since the others run from {others.min():.4g} to {others.max():.4g}."
            f"{such_cells(far.sum())} Empty such cells, or remove their rows."
        )


def _infer(labels: Labels) -> tuple[str, str]:
    """The task's name, and a sentence that says so where another reading is possible."""
    if labels.categorical or labels.kind[0] != "number":
        return Classification.name, ""
    try:
        values = labels.numbers()
    except InputError:
        if len(labels.found) > MOST_FRACTIONS:
            raise
        return Classification.name, ""  # such as 1, 2, 3 and "more"
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= 2:
        return Classification.name, ""
    scattered = len(distinct) > max(MOST_FRACTIONS, counts.sum() / 2)
    # Codes are given out one after another, and seldom stored as real numbers.
    sparse = MOST_FRACTIONS < len(distinct) < 0.75 * np.ptp(distinct) and not names.is_class(
        labels.name
    )
    if (
        (distinct % 1).any()
        or scattered
        or len(distinct) > limits.CLASSES
        or (sparse and labels.floating)
    ):
        return Regression.name, "The label is read as an amount (--task overrules this)."
    if not labels.kind[1] and _are_codes(distinct, counts, labels.name):
        return (
            Classification.name,
            "The label's numbers are read as classes (--task overrules this).",
        )
    raise InputError(
        f"{labels.source} holds {len(distinct):,} different whole numbers from {distinct[0]:.0f} "
        f"to {distinct[-1]:.0f}, which may be classes or amounts. Give --task classification or "
        "--task regression."
    )


def _are_codes(distinct: NDArray, counts: NDArray, name: str) -> bool:
    """Whether whole numbers name classes: a few small ones, or a full set with like counts."""
    if names.is_amount(name):
        return False
    small = np.abs(distinct).max() <= 2 * max(len(distinct), FEW_CLASSES)
    full = distinct[0] in (0, 1) and np.ptp(distinct) == len(distinct) - 1
    if names.is_class(name) and (full or len(distinct) <= 2 * FEW_CLASSES):
        return True
    if len(distinct) <= FEW_CLASSES:
        return bool(small or len(distinct) <= FEW_CLASSES / 2)
    # Counts that differ by chance have a variance equal to their mean.
    alike = counts.var() <= 1.5 * counts.mean() + (counts.mean() / 4) ** 2
    return bool(alike and (full or (small and len(distinct) <= 2 * FEW_CLASSES)))
