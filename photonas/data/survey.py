"""What each column of a table holds, and which are features.

A column's kind is read from the whole table, so that it does not depend on the split. Its median
and its categories are learnt from the training rows alone.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data import names
from photonas.data.columns import Column, Columns, Encoded, numbers
from photonas.data.options import DataOptions
from photonas.data.tables import Table, as_table
from photonas.errors import InputError, unknown

CATEGORIES = 32
"""So many of a text column's commonest values get a feature each, if they occur twice."""
MOST_CATEGORIES, CATEGORY_ROWS, CATEGORY_CELLS = 256, 5, 32_000_000
"""So do further values with enough rows, as far as a column's share of the memory allows."""
ENOUGH_ROWS = 16
"""With fewer, a column's values can all differ by chance."""
MEDIAN_ROWS = 100_000
IDENTIFIER, HARDLY_REPEATS, DROPPED = "an identifier", "text that hardly repeats", "--drop"


@dataclass(frozen=True, eq=False)
class Surveyed:
    """
    Attributes:
        values: Its numbers, with NaN for gaps; or for text, each cell's place in `texts`.
        texts: The distinct cells of text, sorted, with "" for the missing ones.
        unfit: Why it is no feature, or "" if it is one.
    """

    column: Column
    values: NDArray
    texts: list[str] = field(default_factory=list)
    unfit: str = ""

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        if self.column.kind == "text":
            return self.values >= (self.texts[0] == "")
        return ~np.isnan(self.values.reshape(len(self.values), -1)[:, 0])

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self.values[self.present]))

    @cached_property
    def whole(self) -> bool:
        """Whether it holds whole numbers."""
        return self.column.kind == "number" and not (self.values[self.present] % 1).any()

    @cached_property
    def ordered(self) -> bool:
        """Whether the table is sorted by it, either way."""
        steps = np.diff(self.values[self.present])
        return bool((steps >= 0).all() or (steps <= 0).all())

    @cached_property
    def stands_together(self) -> bool:
        """Whether the rows of each value follow each other."""
        return np.count_nonzero(np.diff(self.values)) + 1 == self.distinct

    @property
    def many(self) -> bool:
        """With few values, a column such as type_id is a category, where ring_id is not."""
        return self.distinct > min(CATEGORIES, len(self.values) / 10)


@dataclass(frozen=True, eq=False)
class Survey:
    """`kept` and `categorical` are the places of the columns that those options name."""

    table: Table
    found: list[Surveyed]
    kept: set[int]
    categorical: set[int]

    @classmethod
    def of(cls, table: Table, options: DataOptions) -> Survey:
        drop = places(table, options.drop, "--drop")
        keep = places(table, options.keep, "--keep")
        categorical = places(table, options.categorical, "--categorical")
        if both := drop & (keep | categorical):
            raise InputError(f"{table.source}, {table.title(min(both))} is both dropped and kept.")
        groups = table.find(options.groups) if options.groups else None
        kept, found = keep | categorical, []
        for place in range(len(table.columns)):
            try:
                each = _as_text(table, place) if place in categorical else survey(table, place)
            except InputError as error:
                name = table.name(place)
                # Identifiers such as 17, 18 and 18b are text.
                named = names.is_identifier(name) or names.is_individual(name)
                named |= place == 0 and bool(names.INDEX.fullmatch(name))
                if not (named or place in drop or place == groups):
                    raise InputError(
                        f"{error} Or give --categorical {name!r} to read the column as text, or "
                        f"--drop {name!r} to leave it out."
                    ) from None
                each = _as_text(table, place)
            if place in drop:
                each = replace(each, unfit=DROPPED)
            elif place not in kept:
                each = replace(each, unfit=_unfit(each, table))
            found.append(each)
        return cls(table, found, kept, categorical)

    def without(self, reasons: Mapping[int, str]) -> Survey:
        """These columns are no features, unless the user keeps them."""
        found = [
            replace(each, unfit=reasons[i]) if i in reasons and i not in self.kept else each
            for i, each in enumerate(self.found)
        ]
        return replace(self, found=found)

    @property
    def features(self) -> list[Surveyed]:
        return [each for each in self.found if not each.unfit]

    def fit(self, rows: NDArray, plain: bool) -> Columns:
        """From these training rows."""
        table, used, dropped = self.table, [], {}
        for place, each in enumerate(self.found):
            column = None if each.unfit else _fitted(each, rows, plain)
            if column and column.width and (table.array or each.present[rows].any()):
                used.append(column)
                continue
            why = each.unfit or (HARDLY_REPEATS if column and not column.width else "empty")
            if place in self.kept:
                raise InputError(
                    f"{table.source}, {table.title(place)} cannot be a feature: it is {why}."
                )
            dropped[each.column.name] = why
        if not used:
            reasons = "".join(f" Column {name!r} is {why}." for name, why in dropped.items())
            raise InputError(
                f"{table.source} has no feature beside its label.{reasons[:400]} "
                "--keep COLUMN makes one a feature."
            )
        all_names = [each.column.name for each in self.found]
        named = table.names is not None
        return Columns(all_names, named, used, dropped, table.mark, table.label, checks_units=True)

    def encode(self, columns: Columns, rows: NDArray) -> Encoded:
        """Without reading the cells a second time."""
        cells, kinds = list(self.table.columns), list(self.table.kinds)
        for column in columns.used:
            if column.kind != "text":
                cells[column.position] = self.found[column.position].values
                kinds[column.position] = column.kind
        for place, each in enumerate(self.found):
            if each.column.name in columns.dropped:  # rather than copy text that is not used
                cells[place] = each.values
        return Encoded(
            columns, columns.encode(replace(self.table, columns=cells, kinds=kinds)[rows])
        )


def encode_array(X: Any, plain: bool) -> Encoded:
    """A table whose every row is a training row."""
    found, rows = Survey.of(as_table(X, "X"), DataOptions()), np.arange(len(X))
    return found.encode(found.fit(rows, plain), rows)


def places(table: Table, given: Iterable[str], option: str) -> set[int]:
    """The columns that an option names."""
    found = set()
    for name in given:
        if (place := table.find(name)) is None:
            valid = [table.name(i) for i in range(len(table.columns))]
            error = unknown("column", name, valid[:100])
            raise InputError(
                f"{table.source}: {option} takes a column other than the label. {error}"
            )
        found.add(place)
    return found


def survey(table: Table, place: int) -> Surveyed:
    raw, kind, unit = table.columns[place], table.kinds[place], ""
    if not kind and not isinstance(raw, np.ndarray):
        from photonas.data import cells, lists

        kind, unit = ("list", "") if lists.are_written(raw) else cells.kind(raw, CATEGORIES)
    if kind == "text":
        return _as_text(table, place)
    column = Column(table.name(place), place, kind or "number", unit=unit, length=0)
    values = numbers(table, place, column)
    return Surveyed(replace(column, length=values.shape[1] if kind == "list" else 1), values)


def _as_text(table: Table, place: int) -> Surveyed:
    from photonas.data import cells

    raw = table.columns[place]
    if table.kinds[place] == "list":
        raw = np.array([str(cell) for cell in raw.to_pylist()], object)
    texts, codes = cells.categories(cells.as_text(raw) if isinstance(raw, np.ndarray) else raw)
    return Surveyed(Column(table.name(place), place, "text"), codes, texts)


def _unfit(each: Surveyed, table: Table) -> str:
    name, text, rows = each.column.name, each.column.kind == "text", len(table)
    if not text and table.array:
        return ""
    if not each.present.any():
        return "empty"
    if not (text or each.whole):
        return ""
    if names.is_bare_identifier(name) or (names.INDEX.fullmatch(name) and not each.column.position):
        return IDENTIFIER
    named = names.is_identifier(name) or names.is_individual(name)
    if named and each.many and not table.kinds[each.column.position]:
        return IDENTIFIER
    if text:
        scattered = rows >= ENOUGH_ROWS and len(each.texts) > rows / 2
        return HARDLY_REPEATS if scattered and np.bincount(each.values).max() < 3 else ""
    if table.names:
        serial = names.is_record(name) and _differ(each)
        return IDENTIFIER if serial or (names.is_counter(name) and counts_rows(each)) else ""
    from_the_start = np.nanmin(each.values) in (0, 1) and np.nanmax(each.values) < 2 * rows
    return IDENTIFIER if from_the_start and counts_rows(each) else ""


def _differ(each: Surveyed) -> bool:
    return each.distinct == int(each.present.sum()) >= ENOUGH_ROWS


def counts_rows(each: Surveyed) -> bool:
    """Whole numbers that all differ, and lie closer together than measurements could by chance."""
    if not (each.whole and _differ(each)):
        return False
    values = each.values[each.present]
    return bool(np.ptp(values) < 2 * len(values) or not np.ptp(np.diff(values)))


def _fitted(each: Surveyed, rows: NDArray, plain: bool) -> Column:
    values = each.values[rows]
    if each.column.kind == "text":
        counts = np.bincount(values)
        commonest = np.argsort(counts, kind="stable")[::-1]
        most = 0 if plain else min(MOST_CATEGORIES, CATEGORY_CELLS // len(rows))
        first, further = commonest[:CATEGORIES], commonest[CATEGORIES:most]
        codes = np.append(first[counts[first] > 1], further[counts[further] >= CATEGORY_ROWS])
        return replace(each.column, categories=[each.texts[code] for code in np.sort(codes)])
    values, gaps = values[~np.isnan(values)], int((~each.present[rows]).sum())
    if not len(values):
        return each.column
    fill = float(np.median(values[:: len(values) // MEDIAN_ROWS + 1]))
    return replace(each.column, fill=fill, flagged=gaps > 1 and not plain)
