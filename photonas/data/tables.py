"""A table's raw cells, and where each came from."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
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
        columns: Each is a NumPy array of numbers, or an Arrow array of text or of lists.
        kinds: "date", "text" or "list" where the column's type settles it, and otherwise "".
        rows: The rows' numbers, from 1: in a file, as a spreadsheet shows them.
        array: It was an array of samples, whose every column is meant as a feature.
        mark: The decimal mark, if the cells show it.
        notes: What its reader left out.
        label: Where the label stood, if it was taken out. The others keep their numbers.
    """

    source: str
    names: list[str] | None
    columns: list[Any]
    kinds: list[str]
    rows: NDArray
    array: bool = False
    mark: str = ""
    notes: tuple[str, ...] = ()
    label: int | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: NDArray | slice) -> Table:
        columns = [
            c[which] if isinstance(which, slice) or isinstance(c, np.ndarray) else c.take(which)
            for c in self.columns
        ]
        return replace(self, columns=columns, rows=self.rows[which])

    def name(self, column: int) -> str:
        if self.names:
            return self.names[column]
        return str(column + 1 + (self.label is not None and column >= self.label))

    def title(self, column: int) -> str:
        return f"column {self.names[column]!r}" if self.names else f"column {self.name(column)}"

    def find(self, name: str) -> int | None:
        """The column of that name or, failing that, the only one that differs in case alone."""
        exact, alike = self._places
        name = tidy(name)
        name = name if name in exact else name.removeprefix("# ")  # as numpy.savetxt marks a header
        return exact.get(name, alike.get(name.casefold()))

    @cached_property
    def _places(self) -> tuple[dict[str, int], dict[str, int]]:
        exact = {self.name(i): i for i in range(len(self.columns))}
        counts = Counter(map(str.casefold, exact))
        return exact, {n.casefold(): i for n, i in exact.items() if counts[n.casefold()] == 1}

    def without_label(self, column: int) -> Table:
        def others(values: Any) -> Any:
            return values and values[:column] + values[column + 1 :]

        names, columns, kinds = map(others, (self.names, self.columns, self.kinds))
        return replace(self, names=names, columns=columns, kinds=kinds, label=column)

    def bad_cells(self, rows: NDArray, column: int, reason: str) -> InputError:
        """`reason` is about the first of these rows."""
        cell = self.columns[column][rows[0]]
        value = cell.item() if isinstance(cell, np.generic) else str(cell)[:60]
        place = f"{self.source}, row {self.rows[rows[0]]}, {self.title(column)}"
        return InputError(f"{place}: {value!r} {reason}.{such_cells(len(rows))}")


def such_cells(count: int) -> str:
    return f" It is the first of {count:,} such cells." if count > 1 else ""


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


def without_channel(X: NDArray) -> NDArray:
    """Spectra of shape (N, L, 1) or (N, 1, L) as (N, L)."""
    return X.reshape(len(X), max(X.shape[1:])) if X.ndim == 3 and min(X.shape[1:]) == 1 else X


def as_table(X: Any, source: str) -> Table:
    """From a DataFrame, an array or a list of rows."""
    if isinstance(X, Table):
        return X
    if isinstance(X, list) and X and isinstance(X[0], dict):
        import pandas as pd

        X = pd.DataFrame(X)
    if is_frame(X):
        return replace(_from_frame(X, source), array=list(X.columns) == list(range(X.shape[1])))
    X = without_channel(as_array(X, source))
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
    tables, rows = [], 0
    for table in pieces:
        tables.append(table)
        rows += len(table)
        limits.check(table.source, rows, limits.ROWS, "rows")
        limits.check(table.source, rows * len(table.columns), limits.NUMBERS, "cells")
    columns = [_joined(parts) for parts in zip(*(table.columns for table in tables), strict=True)]
    kinds = [max(each) for each in zip(*(table.kinds for table in tables), strict=True)]
    numbers = np.concatenate([table.rows for table in tables])
    return replace(tables[0], columns=columns, kinds=kinds, rows=numbers, mark=tables[-1].mark)


def _joined(parts: tuple[Any, ...]) -> Any:
    import pyarrow as pa

    from photonas.data import cells

    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    arrays = [cells.as_text(part) if isinstance(part, np.ndarray) else part for part in parts]
    for kind in {array.type for array in arrays} - {pa.large_string()}:
        # A piece whose lists are all missing was read as text.
        arrays = [a if a.type == kind else pa.nulls(len(a), kind) for a in arrays]
    return pa.concat_arrays(arrays)


def _lists(series: Any, source: str) -> Any:
    import pyarrow as pa

    try:
        return pa.array(series, from_pandas=True).cast(pa.large_list(pa.float64()))
    except (pa.ArrowException, TypeError) as error:
        raise InputError(
            f"{source}: a cell must be a real number, text or a flat list of numbers."
        ) from error


def _from_frame(frame: Any, source: str, mark: str = "") -> Table:
    from photonas.data import cells

    limits.check(source, frame.shape[1], limits.COLUMNS, "columns")
    names = None if list(frame.columns) == list(range(frame.shape[1])) else list(map(tidy, frame))
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{source} has {count} columns named {name!r}. Rename one.")
    columns, kinds = _wide_text(frame) or _typed_columns(frame, source)
    texts = [c for c, kind in zip(columns, kinds, strict=True) if kind != "list"]
    texts = [column for column in texts if not isinstance(column, np.ndarray)]
    mark = mark or cells.table_mark(texts, frame.attrs.get("delimiter") == ";")
    return Table(source, names, columns, kinds, np.arange(len(frame)) + 1, mark=mark)


def _wide_text(frame: Any) -> tuple[list[Any], list[str]] | None:
    """A few rows of many strings all at once, since pandas takes 30 µs to hand out a column."""
    from photonas.data import cells

    rows, width = frame.shape
    if not 0 < rows < width / 16 or not (frame.dtypes == np.dtype(object)).all():
        return None
    flat = frame.to_numpy().ravel("F")
    if not all(isinstance(cell, str) for cell in flat):
        return None
    text = cells.as_text(flat)
    return [text[i * rows : (i + 1) * rows] for i in range(width)], [""] * width


def _typed_columns(frame: Any, source: str) -> tuple[list[Any], list[str]]:
    from photonas.data import cells

    columns, kinds = [], []
    for name, series in frame.items():
        series = series.infer_objects() if series.dtype == object else series
        code, categorical = series.dtype.kind, series.dtype.name == "category"
        nested = series.dtype == object and any(
            np.ndim(cell) or isinstance(cell, dict) for cell in series.dropna()[:3]
        )
        kinds.append("list" if nested else "text" if categorical else "date" if code == "M" else "")
        if code == "c":
            raise InputError(f"{source}, column {name!r}: a cell must be a real number or text.")
        if nested:
            columns.append(_lists(series, f"{source}, column {name!r}"))
        elif code == "M":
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
    return columns, kinds
