"""A table's raw cells, and where each came from."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data import limits
from photonas.errors import InputError

UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")
"""What pandas, and our readers, call a column that has no name."""


@dataclass(frozen=True, eq=False)
class Table:
    """
    Attributes:
        source: What messages call the table.
        names: None if the columns are known by their position alone.
        columns: Each is a NumPy array of numbers, or an Arrow array of text.
        kinds: "date" or "text" where the column's type settles it, and otherwise "".
        rows: The rows' numbers, from 1: in a file, as a spreadsheet shows them.
        array: It was an array of samples, whose every column is meant as a feature.
        mark: The decimal mark, if the cells show it.
        notes: What its reader left out.
    """

    source: str
    names: list[str] | None
    columns: list[Any]
    kinds: list[str]
    rows: NDArray
    array: bool = False
    mark: str = ""
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: NDArray | slice) -> Table:
        columns = [c[which] if isinstance(which, slice) else c.take(which) for c in self.columns]
        return replace(self, columns=columns, rows=self.rows[which])

    def name(self, column: int) -> str:
        return self.names[column] if self.names else str(column + 1)

    def title(self, column: int) -> str:
        return f"column {self.names[column]!r}" if self.names else f"column {column + 1}"

    def find(self, name: str) -> int | None:
        """The column of that name or, failing that, the only one that differs in case alone."""
        names, name = self.names or [self.name(i) for i in range(len(self.columns))], tidy(name)
        if name in names:
            return names.index(name)
        alike = [i for i, each in enumerate(names) if each.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def select(self, chosen: Iterable[int]) -> Table:
        kept = list(chosen)
        return replace(
            self,
            names=self.names and [self.names[i] for i in kept],
            columns=[self.columns[i] for i in kept],
            kinds=[self.kinds[i] for i in kept],
        )

    def without(self, column: int) -> Table:
        return self.select(i for i in range(len(self.columns)) if i != column)

    def bad_cell(self, row: int, column: int, reason: str) -> InputError:
        cell = self.columns[column][row]
        value = cell.item() if isinstance(cell, np.generic) else cell.as_py()[:60]
        place = f"{self.source}, row {self.rows[row]}, {self.title(column)}"
        return InputError(f"{place}: {value!r} {reason}.")


def tidy(name: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).split())


def is_frame(X: Any) -> bool:
    return hasattr(X, "iloc") and X.ndim == 2


def as_array(X: Any, source: str) -> NDArray:
    if hasattr(X, "toarray"):
        raise InputError(f"{source} is a sparse matrix. Make it dense, with .toarray().")
    try:
        array = np.asarray(X.astype(float).filled(np.nan) if np.ma.is_masked(X) else X)
    except ValueError as error:
        sizes = [np.shape(row) for row in X]
        row = next((i for i, size in enumerate(sizes) if size != sizes[0]), 0)
        raise InputError(
            f"{source}, row {row + 1}: its shape is {sizes[row]}, and row 1's is {sizes[0]}."
        ) from error
    if array.dtype.kind == "c":
        raise InputError(f"{source} holds complex numbers. Give their parts as separate features.")
    # NumPy turns every cell of a list into text if one is.
    return np.asarray(X, object) if array.dtype.kind == "U" else array


def as_table(X: Any, source: str) -> Table:
    """From a DataFrame, an array or a list of rows."""
    if isinstance(X, Table):
        return X
    if isinstance(X, list) and X and isinstance(X[0], dict):
        import pandas as pd

        X = pd.DataFrame(X)
    if is_frame(X):
        return replace(_from_frame(X, source), array=list(X.columns) == list(range(X.shape[1])))
    X = as_array(X, source)
    if X.ndim != 2:
        raise InputError(f"{source} must be rows of features, (N, features), not {X.shape}.")
    limits.check(source, X.shape[1], limits.COLUMNS, "columns")
    if X.dtype.kind in "biuf":
        return Table(source, None, list(X.T), [""] * X.shape[1], np.arange(len(X)) + 1, array=True)
    import pandas as pd

    return as_table(pd.DataFrame(X), source)


def read_pieces(frames: Iterable[Any], source: str) -> Iterator[Table]:
    """A file's DataFrames as tables. The first piece to show the decimal mark sets it for all."""
    mark, start = "", 0
    for frame in frames:
        if not is_frame(frame):
            raise InputError(f"The reader of {source} must return a Dataset or DataFrames.")
        table = _from_frame(frame, source, mark)
        rows = frame.index.to_numpy() if frame.index.name == "row" else table.rows + start
        mark, start = table.mark, start + len(table)
        yield replace(table, rows=rows, notes=tuple(frame.attrs.get("notes", ())))


def join(pieces: Iterable[Table]) -> Table:
    import pyarrow as pa

    from photonas.data import cells

    tables, rows = [], 0
    for table in pieces:
        tables.append(table)
        rows += len(table)
        limits.check(table.source, rows, limits.ROWS, "rows")
        limits.check(table.source, rows * len(table.columns), limits.NUMBERS, "cells")
    columns = [
        np.concatenate(parts)
        if all(isinstance(part, np.ndarray) for part in parts)
        else pa.concat_arrays([cells.as_text(p) if isinstance(p, np.ndarray) else p for p in parts])
        for parts in zip(*(table.columns for table in tables), strict=True)
    ]
    numbers = np.concatenate([table.rows for table in tables])
    return replace(tables[0], columns=columns, rows=numbers, mark=tables[-1].mark)


def _from_frame(frame: Any, source: str, mark: str = "") -> Table:
    from photonas.data import cells

    limits.check(source, frame.shape[1], limits.COLUMNS, "columns")
    names = None if list(frame.columns) == list(range(frame.shape[1])) else list(map(tidy, frame))
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{source} has {count} columns named {name!r}. Rename one.")
    columns, kinds = [], []
    for name, series in frame.items():
        series = series.infer_objects() if series.dtype == object else series
        code, categorical = series.dtype.kind, series.dtype.name == "category"
        kinds.append("text" if categorical else "date" if code == "M" else "")
        nested = series.dtype == object and any(
            np.ndim(cell) or isinstance(cell, dict) for cell in series[:3]
        )
        if code == "c" or nested:
            raise InputError(f"{source}, column {name!r}: a cell must be one real number or text.")
        if code == "M":
            columns.append(cells.days(series))
        elif code == "m":
            columns.append(series.dt.total_seconds().to_numpy())
        elif code in "biuf" and not categorical:
            plain = isinstance(series.dtype, np.dtype) or not series.hasnans
            columns.append(series.to_numpy() if plain else series.to_numpy(float, na_value=np.nan))
        else:
            try:
                columns.append(cells.as_text(np.asarray(series) if categorical else series))
            except UnicodeError as error:
                raise InputError(f"{source}, column {name!r} is not UTF-8 text.") from error
    texts = [column for column in columns if not isinstance(column, np.ndarray)]
    mark = mark or cells.table_mark(texts, frame.attrs.get("delimiter") == ";")
    return Table(source, names, columns, kinds, np.arange(len(frame)) + 1, mark=mark)
