"""From the user's labels to classes numbered from 0."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data import limits
from photonas.data.columns import listed
from photonas.errors import InputError

NO_LABEL = re.compile(r"|NA|\?|(?i:n/a|nan|null|<na>)|#(N/A|[A-Z/0]+[!?])")
"""How files say that a cell is empty. "None" and "-" are often classes."""
NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)([.,]\d+)?(e[-+]?\d+)?|inf|infinity)", re.I | re.A)
MOST_FRACTIONS = 20
"""Classes may be 0.5 and 1.5. With more such values than this, the target is a measurement."""


@dataclass(frozen=True, eq=False)
class Labels:
    """
    Attributes:
        found: The distinct labels, with None for none.
        codes: Each row's place in `found`.
        rows: What messages call each row: its number, or its file.
        written: They are cells of a file, so text may stand for a number or for no label.
    """

    source: str
    found: list[Any]
    codes: NDArray
    rows: Any
    written: bool = False

    @classmethod
    def read(cls, y: Any, source: str, rows: Any, written: bool = False) -> Labels:
        if written and hasattr(y, "dictionary_encode"):
            coded = y.dictionary_encode()
            found, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        else:
            found, codes = _distinct(y, source, len(rows))
        found = [_tidy(label, written) for label in found]
        if written:
            # Beside EU and AS, NA is North America.
            code = all(re.fullmatch("([A-Z]{2})?", str(label or "")) for label in found)
            found = [
                None if isinstance(v, str) and NO_LABEL.fullmatch(v) and not (code and v) else v
                for v in found
            ]
        return cls(source, found, codes, rows, written)

    def place(self, row: int) -> str:
        name = self.rows[row]
        return f"{self.source}, {name if isinstance(name, str) else f'row {name}'}"

    def classes(self) -> list[Any]:
        """The sorted classes, all of one type."""
        found = [label for label in self.found if label is not None]
        if not found:
            raise InputError(f"{self.source} has no labels.")
        numeric = np.array([self._number(label) is not None for label in self.found])
        if numeric.sum() < len(found):
            words = ~numeric & np.array([label is not None for label in self.found])
            if numeric.sum() > max(MOST_FRACTIONS, 10 * words.sum()):
                self._refuse_measurement(int(numeric.sum()))
            classes: list[Any] = sorted({str(label) for label in found})
        else:
            values = [self._number(label) for label in found]
            floats = any(isinstance(value, float) for value in values)
            classes = sorted({float(value) if floats else value for value in values})
            for code, label in enumerate(self.found):
                if label is not None and abs(self._number(label)) == math.inf:
                    row = int((self.codes == code).argmax())
                    raise InputError(f"{self.place(row)}: the label is infinite.")
            scattered = len(classes) > len(self.codes) / 2
            fractions = any(value % 1 for value in classes)
            if sum([len(classes) > MOST_FRACTIONS, scattered, fractions]) >= 2:
                self._refuse_measurement(len(classes))
        limits.check(self.source, len(classes), limits.CLASSES, "classes")
        if len(classes) < 2:
            raise InputError(
                f"{self.source} has one class, {classes[0]!r}. A classifier needs two or more."
            )
        return classes

    def number(self, classes: list[Any]) -> NDArray[np.int64]:
        """Each row's place in `classes`, or -1 if it has no label."""
        places = {None: -1} | {label: i for i, label in enumerate(classes)}
        text, loose = isinstance(classes[0], str), replace(self, written=True)
        result = []
        for code, label in enumerate(self.found):
            key = None if label is None else str(label) if text else loose._number(label)
            if isinstance(classes[0], bool):
                key = {"false": False, "true": True}.get(str(label).lower(), key)
            if key not in places or (key is None and label is not None):
                raise InputError(
                    f"{self.place(int((self.codes == code).argmax()))}: {label!r} is not one of "
                    f"the training classes, {listed(classes)}."
                )
            result.append(places[key])
        return np.array(result, np.int64)[self.codes]

    def _number(self, label: Any) -> Any:
        if not isinstance(label, str):
            return label if isinstance(label, int | float) else None
        if not (self.written and NUMBER.fullmatch(label)):
            return None
        return int(label) if label.lstrip("+-").isdecimal() else float(label.replace(",", "."))

    def _refuse_measurement(self, distinct: int) -> None:
        raise InputError(
            f"{self.source} is a continuous target, with {distinct:,} different numbers, and "
            "photonas classifies. Name the column of classes with --target, or bin the values."
        )


def _distinct(y: Any, source: str, count: int) -> tuple[list[Any], NDArray]:
    if y is None:
        raise InputError(f"{source} has no labels.")
    array = np.asarray(y)
    if array.dtype.kind == "U":
        array = np.asarray(y, object)  # or NaN in a list of text would be "nan"
    if array.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{source} has {count:,} samples and labels of shape {array.shape}. "
            "It needs one label for each sample."
        )
    if array.dtype.kind in "biuf":
        found, codes = np.unique(array.ravel(), return_inverse=True)
        return found.tolist(), codes
    import pandas as pd

    codes, found = pd.factorize(array.ravel().astype(object))
    return [*found, None], np.where(codes < 0, len(found), codes)


def _tidy(label: Any, written: bool) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    label = label.decode(errors="replace") if isinstance(label, bytes) else label
    if isinstance(label, str):
        return (unicodedata.normalize("NFC", label).strip() if written else label) or None
    return None if isinstance(label, float) and math.isnan(label) else label
