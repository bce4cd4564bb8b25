"""How a table's columns become numbers, once `survey.py` has chosen them."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data import limits, names
from photonas.data.tables import Table, as_table
from photonas.errors import InputError

LARGEST = 1e100
"""Squares of larger numbers overflow when they are summed."""


@dataclass(frozen=True)
class Column:
    """
    Attributes:
        position: Its place in `Columns.names`.
        kind: "number", "date" (days since 1970), "text" or "list" (of `length` numbers).
        fill: The median, which stands in for a missing number or date.
        categories: The values of a text that have a feature, "" being a missing cell.
        unit: What the numbers are written with, such as "%"; or which part of a date comes first.
        flagged: One more feature says whether its cell is missing.
    """

    name: str
    position: int
    kind: str
    fill: float = 0.0
    categories: list[str] = field(default_factory=list)
    unit: str = ""
    flagged: bool = False
    length: int = 1

    @property
    def width(self) -> int:
        return len(self.categories) if self.kind == "text" else self.length


@dataclass(frozen=True)
class Columns:
    """Its fields are stored as JSON.

    Attributes:
        names: Every column of the training table but the label. Unless `named`, their numbers.
        dropped: Why each of the others is not used.
        mark: The training table's decimal mark.
        label: Where the label stood among the training table's columns, if it was one of them.
        checks_units: False in runs of format 1, which took a unit's letters out of every cell.
    """

    names: list[str]
    named: bool
    used: list[Column]
    dropped: dict[str, str]
    mark: str = ""
    label: int | None = None
    checks_units: bool = False

    @cached_property
    def fill(self) -> NDArray[np.float64]:
        """For each encoded feature, what stands in for a gap."""
        return np.repeat([float(c.fill) for c in self.used], [c.width for c in self.used])

    @cached_property
    def flagged(self) -> NDArray[np.int64]:
        """The encoded features whose gaps are flagged."""
        starts = np.cumsum([0] + [column.width for column in self.used[:-1]])
        return starts[[column.flagged for column in self.used]].astype(np.int64)

    @property
    def indicators(self) -> NDArray[np.bool_]:
        """For each encoded feature and then each flag, whether it is a yes or no."""
        texts = np.repeat([c.kind == "text" for c in self.used], [c.width for c in self.used])
        return np.append(texts, np.ones(len(self.flagged), bool))

    def without_gaps(self, encoded: NDArray) -> NDArray[np.float64]:
        """With the gaps filled, and followed by the flags."""
        gaps = np.isnan(encoded)
        filled = np.where(gaps, self.fill, encoded)
        return np.hstack([filled, gaps[:, self.flagged]]) if len(self.flagged) else filled

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Columns:
        return replace(cls(**stored), used=[Column(**column) for column in stored["used"]])

    def encode(self, X: Any, source: str = "X") -> NDArray[np.float64]:
        """(rows, features), with NaN where a number is missing."""
        table = as_table(X, source)
        if not table.mark and self.mark == ",":
            table = replace(table, mark=_inherited_mark(table))
        places, width = self._places(table), len(self.fill)
        limits.check(table.source, len(table) * width, limits.NUMBERS, "numbers, once encoded,")
        result, start = np.zeros((len(table), width), order="F"), 0
        for column, place in zip(self.used, places, strict=True):
            if column.kind == "text":
                chosen = _choices(table.columns[place], column.categories)
                rows = np.flatnonzero(chosen >= 0)
                result[rows, start + chosen[rows]] = 1
            else:
                values = numbers(table, place, column, self.checks_units)
                result[:, start : start + column.width] = values.reshape(len(table), column.width)
            start += column.width
        return result

    def _places(self, table: Table) -> list[int]:
        """Where the used columns are in `table`: by name if both tables have names."""
        if self.named and table.names:
            found = {c.name: table.find(c.name) for c in self.used}
            if absent := [name for name, place in found.items() if place is None]:
                raise InputError(
                    f"{table.source} lacks {listed(absent)}, which the model was trained on. "
                    f"Its columns are {listed(table.names)}."
                )
            return [place for place in found.values() if place is not None]
        places = spare_index(table, len(self.names))
        if len(places) == len(self.names) + 1 and not table.array:
            del places[-1 if self.label is None else self.label]
        if len(places) == len(self.names):
            return [places[column.position] for column in self.used]
        if len(places) == len(self.used):
            return places
        raise InputError(
            f"{table.source} has {len(places)} columns, and the model takes {len(self.names)}"
            + (f": {listed(self.names)}." if self.named else ".")
        )


@dataclass(frozen=True, eq=False)
class Encoded:
    """A table's features, with the `Columns` that made them. It passes for their array."""

    columns: Columns
    values: NDArray[np.float64]
    ndim = 2

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Encoded:
        return Encoded(self.columns, self.values[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.array(self.values, dtype, copy=copy)


def listed(values: list[Any], most: int = 8) -> str:
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(repr(value)[:60] for value in values[:most]) + rest


def spare_index(table: Table, wanted: int) -> list[int]:
    """The columns' places, without a leading index if there are more than `wanted`."""
    name = table.name(0) if table.names and len(table.columns) > wanted else ""
    indexed = names.INDEX.fullmatch(name) or names.is_identifier(name)
    return list(range(bool(indexed), len(table.columns)))


def _inherited_mark(table: Table) -> str:
    """After training on decimal commas, 1,234 has one too. A file with 1.234 alone has points."""
    texts = (column for column in table.columns if not isinstance(column, np.ndarray))
    commas = (
        re.fullmatch(r"[-+]?\d+,\d+", str(cell)) for text in texts for cell in text[:100].tolist()
    )
    return "," if any(commas) else ""


def numbers(table: Table, place: int, column: Column, checks_units: bool = True) -> NDArray:
    """A column of numbers, dates or lists, with NaN for its gaps."""
    raw = table.columns[place]
    if isinstance(raw, np.ndarray):
        values, held = raw.astype(np.float64, copy=False), table.kinds[place] or "number"
        if held != column.kind and np.isnan(values).all():
            return np.full((len(table), column.length), np.nan)
    else:
        held = "list" if table.kinds[place] == "list" else column.kind
        values = _parsed(table, place, column, checks_units) if held == column.kind else raw
    if held != column.kind:
        raise InputError(
            f"{table.source}, {table.title(place)} holds {held}s, but had {column.kind}s in "
            "training."
        )
    if (huge := np.abs(values) > LARGEST).any():
        rows = np.unique(np.nonzero(huge)[0])
        raise table.bad_cells(rows, place, "is infinite or far too large")
    return values


def _parsed(table: Table, place: int, column: Column, checks_units: bool) -> NDArray:
    import pyarrow.compute as pc

    from photonas.data import cells, lists

    raw = table.columns[place]
    try:
        if column.kind == "list":
            return lists.numbers(raw, column.length)
        if column.kind == "date":
            return cells.dates(raw, column.unit)
        if column.unit and checks_units:
            raw = cells.without_unit(raw, column.unit)
        elif column.unit:
            raw = pc.utf8_trim_whitespace(pc.replace_substring(raw, column.unit, ""))
        return cells.numbers(raw, table.mark)
    except cells.BadCell as error:
        raise table.bad_cells(error.rows, place, error.reason) from None


def _choices(raw: Any, categories: list[str]) -> NDArray:
    """Each cell's place in `categories`, or -1."""
    from photonas.data import cells

    typed = isinstance(raw, np.ndarray)
    found, codes = cells.categories(cells.as_text(raw) if typed else raw)
    places = {_loosely(category): i for i, category in enumerate(categories)}
    if typed:  # whoever read the file took 007 for 7
        places |= {str(int(c)): i for i, c in enumerate(categories) if c.isdecimal()}
    places |= {category: i for i, category in enumerate(categories)}
    return np.array([places.get(v, places.get(_loosely(v), -1)) for v in found], int)[codes]


def _loosely(category: str) -> str:
    """A column of codes gains a decimal point as soon as pandas finds a gap in it."""
    return category.casefold().removesuffix(".0")
