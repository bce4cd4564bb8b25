"""The user's labels, as classes numbered from 0 or as numbers. `tasks/targets.py` says which."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data import limits
from photonas.data.columns import LARGEST, listed
from photonas.data.tables import such_cells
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
        y: One label for each row: a NumPy array, or an Arrow array of text.
        rows: What messages call each row: its number, or its file.
        written: They are cells of a file, so text may stand for a number or for no label.
        categorical: Their form says that they are classes, as one-hot rows and folders do.
        name, mark: The name of their column and the decimal mark of its table, if known.
    """

    source: str
    y: Any
    rows: Any
    written: bool = False
    categorical: bool = False
    name: str = ""
    mark: str = ""

    @classmethod
    def read(cls, y: Any, source: str, rows: Any, **known: Any) -> Labels:
        if y is None:
            raise InputError(f"{source} has no labels.")
        if hasattr(y, "dictionary_encode") and known.get("written"):
            from photonas.data import cells, lists

            if hasattr(y, "offsets") or lists.are_written(y):
                with suppress(cells.BadCell):
                    found = lists.numbers(y)
                    y = found if _is_one_hot(found) or hasattr(y, "offsets") else y
            if not (isinstance(y, np.ndarray) or hasattr(y, "offsets")):
                return cls(source, y, rows, **known)
        if getattr(getattr(y, "dtype", None), "name", "") == "category":
            known["categorical"] = True
        array = np.asarray(y)
        if array.dtype.kind == "U":
            array = np.asarray(y, object)  # or NaN in a list of text would be "nan"
        if _is_one_hot(array):
            array, known["categorical"] = array.argmax(1), True
        if array.shape not in ((len(rows),), (len(rows), 1)) or np.ndim(array.flat[0]):
            raise InputError(
                f"{source} has {len(rows):,} samples and labels of shape {array.shape}. "
                "It needs one label for each sample, or a row with a single 1 among zeros."
            )
        return cls(source, array.ravel(), rows, **known)

    def part(self, rows: slice) -> Labels:
        return replace(self, y=self.y[rows], rows=self.rows[rows])

    @property
    def found(self) -> list[Any]:
        """The distinct labels, with None for none."""
        return self._distinct[0]

    @property
    def codes(self) -> NDArray:
        """Each row's place in `found`."""
        return self._distinct[1]

    @cached_property
    def _distinct(self) -> tuple[list[Any], NDArray]:
        found, codes = _distinct(self.y)
        found = [_tidy(label, self.written) for label in found]
        if self.written:
            # Beside EU and AS, NA is North America.
            code = all(re.fullmatch("([A-Z]{2})?", str(label or "")) for label in found)
            found = [
                None if isinstance(v, str) and NO_LABEL.fullmatch(v) and not (code and v) else v
                for v in found
            ]
        return found, codes

    @property
    def typed(self) -> bool:
        """Whether they came as numbers."""
        return isinstance(self.y, np.ndarray) and self.y.dtype.kind in "biuf"

    @property
    def floating(self) -> bool:
        """Whether they are stored as real numbers, as 90.0 is."""
        if self.typed:
            return self.y.dtype.kind == "f"
        return all(re.search(r"[.,]0+$|e[-+]\d", str(v)) for v in self.found if v is not None)

    @cached_property
    def _text(self) -> Any:
        import pyarrow.compute as pc

        from photonas.data import cells

        text = cells.as_text(self.y) if isinstance(self.y, np.ndarray) else self.y
        return pc.if_else(cells.matches(text, NO_LABEL.pattern), "", text)

    @cached_property
    def kind(self) -> tuple[str, str]:
        """Whether most are a "number", a "date" or "text"; and the numbers' unit."""
        if self.typed:
            return "number", ""
        from photonas.data import cells

        return cells.kind(self._text, limits.CLASSES)

    def numbers(self) -> NDArray[np.float64]:
        """NaN where a row has no label."""
        if self.typed:
            values = self.y.astype(np.float64)
        else:
            from photonas.data import cells

            kind, unit = self.kind
            try:
                text = cells.without_unit(self._text, unit) if kind == "number" and unit else None
                values = cells.numbers(self._text if text is None else text, self.mark)
            except cells.BadCell as error:
                row = error.rows[0]
                reason = error.reason if kind == "number" else "is no number for a regression"
                raise InputError(
                    f"{self.place(row)}: {self._text[row].as_py()[:60]!r} {reason}."
                    f"{such_cells(len(error.rows))} For classes, give --task classification."
                ) from None
        if (huge := np.abs(values) > LARGEST).any():
            raise InputError(
                f"{self.place(int(huge.argmax()))}: the label is infinite or too large."
            )
        return values

    def place(self, row: int) -> str:
        name = self.rows[row]
        return f"{self.source}, {name if isinstance(name, str) else f'row {name}'}"

    def classes(self) -> list[Any]:
        """The sorted classes, all of one type."""
        found = [label for label in self.found if label is not None]
        if not found:
            raise InputError(f"{self.source} has no labels.")
        numeric = np.array([_number(label, self.written) is not None for label in self.found])
        if numeric.sum() < len(found):
            words = ~numeric & np.array([label is not None for label in self.found])
            if numeric.sum() > max(MOST_FRACTIONS, 10 * words.sum()):
                self._refuse_measurement(int(numeric.sum()))
            classes: list[Any] = sorted({str(label) for label in found})
        else:
            values = [_number(label, self.written) for label in found]
            floats = any(isinstance(value, float) for value in values)
            classes = sorted({float(value) if floats else value for value in values})
            for code, label in enumerate(self.found):
                if label is not None and abs(_number(label, self.written)) == math.inf:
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

    def places(self, classes: list[Any]) -> NDArray[np.int64]:
        """Each row's place in `classes`, or -1 if it has no label."""
        places = {None: -1} | {label: i for i, label in enumerate(classes)}
        text = isinstance(classes[0], str)
        result = []
        for code, label in enumerate(self.found):
            key = None if label is None else str(label) if text else _number(label, True)
            if isinstance(classes[0], bool):
                key = {"false": False, "true": True}.get(str(label).lower(), key)
            if key not in places or (key is None and label is not None):
                raise InputError(
                    f"{self.place(int((self.codes == code).argmax()))}: {label!r} is not one of "
                    f"the training classes, {listed(classes)}."
                )
            result.append(places[key])
        return np.array(result, np.int64)[self.codes]

    def _refuse_measurement(self, distinct: int) -> None:
        raise InputError(
            f"{self.source} is a continuous target, with {distinct:,} different numbers, which "
            "cannot be classes. Give --task regression, or name another column with --target."
        )


def _is_one_hot(array: NDArray) -> bool:
    if array.ndim != 2 or array.shape[1] < 2 or array.dtype.kind not in "biuf":
        return False
    return bool(((array == 0) | (array == 1)).all() and (array.sum(1) == 1).all())


def _number(label: Any, written: bool) -> Any:
    if not isinstance(label, str):
        return label if isinstance(label, int | float) else None
    if not (written and NUMBER.fullmatch(label)):
        return None
    return int(label) if label.lstrip("+-").isdecimal() else float(label.replace(",", "."))


def _distinct(array: Any) -> tuple[list[Any], NDArray]:
    if not isinstance(array, np.ndarray):
        coded = array.dictionary_encode()
        return coded.dictionary.to_pylist(), coded.indices.to_numpy()
    if array.dtype.kind in "biuf":
        found, codes = np.unique(array, return_inverse=True)
        return found.tolist(), codes
    import pandas as pd

    codes, found = pd.factorize(array.astype(object))
    return [*found, None], np.where(codes < 0, len(found), codes)


def _tidy(label: Any, written: bool) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    label = label.decode(errors="replace") if isinstance(label, bytes) else label
    if isinstance(label, str):
        return (unicodedata.normalize("NFC", label).strip() if written else label) or None
    return None if isinstance(label, float) and math.isnan(label) else label
