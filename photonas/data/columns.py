"""Which columns are features and how each becomes numbers, learnt from the training rows alone."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data import limits
from photonas.data.tables import UNNAMED, Table, as_table
from photonas.errors import InputError

CATEGORIES = 32
"""A text column's commonest values get a feature each. Any other value sets none of them."""
LARGEST = 1e100
"""Squares of larger numbers overflow when they are summed."""
ENOUGH_ROWS = 16
"""With fewer, a column's values can all differ by chance."""
MEDIAN_ROWS = 100_000
INDEX = re.compile(rf"{UNNAMED.pattern}|#|(?i:id|idx|index|row|no\.|nr\.?|(row|level)_(0|nr|num))")
IDENTIFIER = re.compile(r"(?i:.*[-_. ]id|id[-_. ].*|([ug]?u|row)?id)|.*[a-z]I[dD]")


@dataclass(frozen=True)
class Column:
    """
    Attributes:
        position: Its place in `Columns.names`.
        kind: "number", "date" (days since 1970) or "text".
        fill: The median, which stands in for a missing number or date.
        categories: The values of a text that have a feature, "" being a missing cell.
        unit: What the numbers are written with, such as "%"; or which part of a date comes first.
    """

    name: str
    position: int
    kind: str
    fill: float = 0.0
    categories: list[str] = field(default_factory=list)
    unit: str = ""

    @property
    def width(self) -> int:
        return len(self.categories) if self.kind == "text" else 1


@dataclass(frozen=True)
class Columns:
    """Its fields are stored as JSON.

    Attributes:
        names: Every column of the training table but the label. Unless `named`, their numbers.
        dropped: Why each of the others is not used.
        mark: The training table's decimal mark.
        label: Where the label stood among the training table's columns, if it was one of them.
    """

    names: list[str]
    named: bool
    used: list[Column]
    dropped: dict[str, str]
    mark: str = ""
    label: int | None = None

    @property
    def indicators(self) -> NDArray[np.bool_]:
        """For each feature, whether it stands for a category."""
        return np.repeat([c.kind == "text" for c in self.used], [c.width for c in self.used])

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Columns:
        return replace(cls(**stored), used=[Column(**column) for column in stored["used"]])

    @classmethod
    def fit(cls, table: Table, label: int | None = None) -> Columns:
        names = [table.name(i) for i in range(len(table.columns))]
        found = [_fit(table, i) for i in range(len(names))]
        used = [column for column in found if isinstance(column, Column)]
        dropped = {
            name: why for name, why in zip(names, found, strict=True) if isinstance(why, str)
        }
        if not used:
            reasons = "".join(f" Column {name!r} is {why}." for name, why in dropped.items())
            raise InputError(f"{table.source} has no feature beside its label.{reasons[:400]}")
        return cls(names, table.names is not None, used, dropped, table.mark, label)

    def encode(self, X: Any, source: str = "X") -> NDArray[np.float64]:
        table = as_table(X, source)
        if not table.mark and self.mark == ",":
            table = replace(table, mark=_inherited_mark(table))
        places, width = self._places(table), len(self.indicators)
        limits.check(table.source, len(table) * width, limits.NUMBERS, "numbers, once encoded,")
        result, start = np.zeros((len(table), width), order="F"), 0
        for column, place in zip(self.used, places, strict=True):
            if column.kind == "text":
                chosen = _choices(table.columns[place], column.categories)
                rows = np.flatnonzero(chosen >= 0)
                result[rows, start + chosen[rows]] = 1
            else:
                values = _values(table, place, column)
                result[:, start] = np.where(np.isnan(values), column.fill, values)
            start += column.width
        return result

    def _places(self, table: Table) -> list[int]:
        """Where the used columns are in `table`: by name if both tables have names."""
        if self.named and table.names:
            exact = {name: i for i, name in enumerate(table.names)}
            found = {c.name: exact.get(c.name) or table.find(c.name) for c in self.used}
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

    @classmethod
    def fit(cls, table: Table, label: int | None = None) -> Encoded:
        columns = Columns.fit(table, label)
        return cls(columns, columns.encode(table))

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
    indexed = INDEX.fullmatch(name) or IDENTIFIER.fullmatch(name)
    return list(range(bool(indexed), len(table.columns)))


def _inherited_mark(table: Table) -> str:
    """After training on decimal commas, 1,234 has one too. A file with 1.234 alone has points."""
    texts = (column for column in table.columns if not isinstance(column, np.ndarray))
    commas = (re.fullmatch(r"[-+]?\d+,\d+", cell) for text in texts for cell in text[:100].tolist())
    return "," if any(commas) else ""


def _fit(table: Table, place: int) -> Column | str:
    """The column, or why it is no feature."""
    column, raw = Column(table.name(place), place, table.kinds[place]), table.columns[place]
    index = INDEX.fullmatch(column.name)
    named = index or IDENTIFIER.fullmatch(column.name)
    if not isinstance(raw, np.ndarray):
        from photonas.data import cells

        kind, unit = (column.kind, "") if column.kind else cells.kind(raw, CATEGORIES)
        column = replace(column, kind=kind, unit=unit)
    if column.kind == "text":
        return "an identifier" if index and place == 0 else _fit_text(table, column)
    column = replace(column, kind=column.kind or "number")
    try:
        values = _values(table, place, column)
    except InputError:
        if named and (place == 0 or not index):  # such as 17, 18, 18b
            return "an identifier"
        raise
    present = ~np.isnan(values)
    values = values[present]
    if not len(values):
        return column if table.array else "empty"
    if not table.array and column.kind == "number" and np.array_equal(values, values.round()):
        distinct = len(np.unique(values))
        if distinct == len(values) >= ENOUGH_ROWS:
            # Row numbers stay close together when a split or a filter takes some away.
            rising = place == 0 and (np.diff(values[np.argsort(table.rows[present])]) > 0).all()
            if rising or np.ptp(values) < 2 * distinct:
                return "an identifier"
        if (index and place == 0) or (named and _identifies(table, column, distinct)):
            return "an identifier"
    from sklearn.impute import SimpleImputer

    imputer = SimpleImputer(strategy="median").fit(values[:: len(values) // MEDIAN_ROWS + 1, None])
    return replace(column, fill=float(imputer.statistics_[0]))


def _identifies(table: Table, column: Column, distinct: int) -> bool:
    """With few values, a column such as type_id is a category, where patient_id is not."""
    return column.name.lower() == "id" or distinct > min(CATEGORIES, len(table) / 10)


def _fit_text(table: Table, column: Column) -> Column | str:
    from sklearn.preprocessing import OneHotEncoder

    from photonas.data import cells

    found, codes = cells.categories(table.columns[column.position])
    named = IDENTIFIER.fullmatch(column.name) and not table.kinds[column.position]
    if named and _identifies(table, column, len(found)):
        return "an identifier"
    if len(table) >= ENOUGH_ROWS and len(found) > len(table) / 2 and np.bincount(codes).max() < 3:
        return "text that hardly repeats"
    encoder = OneHotEncoder(max_categories=CATEGORIES + 1, min_frequency=2).fit(codes[:, None])
    rare = encoder.infrequent_categories_[0]
    common = np.setdiff1d(encoder.categories_[0], [] if rare is None else rare)
    if not len(common):
        return "text that hardly repeats"
    return replace(column, categories=[found[code] for code in common])


def _values(table: Table, place: int, column: Column) -> NDArray[np.float64]:
    raw = table.columns[place]
    if isinstance(raw, np.ndarray):
        values = raw.astype(np.float64)
        dated = table.kinds[place] == "date"
        if dated != (column.kind == "date") and not np.isnan(values).all():
            held, trained = ("dates", "numbers") if dated else ("numbers", "dates")
            raise InputError(
                f"{table.source}, {table.title(place)} holds {held}, but had {trained} in training."
            )
    else:
        from photonas.data import cells

        try:
            if column.kind == "date":
                values = cells.dates(raw, column.unit)
            else:
                values = cells.numbers(raw, table.mark, column.unit)
        except cells.BadCell as error:
            raise table.bad_cell(error.row, place, error.reason) from None
    if (huge := np.abs(values) > LARGEST).any():
        raise table.bad_cell(int(huge.argmax()), place, "is infinite or far too large")
    return values


def _choices(raw: Any, categories: list[str]) -> NDArray:
    """Each cell's place in `categories`, or -1."""
    from photonas.data import cells

    typed = isinstance(raw, np.ndarray)
    found, codes = cells.categories(cells.as_text(raw) if typed else raw)
    places = {category.casefold(): i for i, category in enumerate(categories)}
    if typed:  # whoever read the file took 007 for 7
        places |= {str(int(c)): i for i, c in enumerate(categories) if c.isdecimal()}
    places |= {category: i for i, category in enumerate(categories)}
    return np.array([places.get(v, places.get(v.casefold(), -1)) for v in found], int)[codes]
