"""One library call for each format."""

import csv
import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from photonas import Dataset, InputError

DELIMITERS = "\t;,|"
"""In order of preference: where commas and semicolons both fit, the commas are decimal."""
PIECE_ROWS, PIECE_CELLS = 8192, 2**21
"""The most that is read at once. Longer pieces of CSV keep the garbage collector busy."""
LONGEST_LINE = 2**22
WORKBOOK_BYTES, NPZ_BYTES = 10**9, 4 * 10**9
"""Unpacked. These formats are read whole."""
NPZ_KEYS = (
    (("x", "x_train"), ("y", "y_train"), ("x_test",), ("y_test",)),
    (("train_images",), ("train_labels",), ("test_images",), ("test_labels",)),
    (("train_x",), ("train_y",), ("test_x",), ("test_y",)),
    (("images",), ("labels",), (), ()),
)
"""Each way of naming the samples, their labels, the test samples and their labels."""
NPZ_GROUPS = ("groups", "groups_train", "train_groups")


def delimited(path: Path) -> Iterator[Any]:
    from photonas_builtin.files.grid import frames

    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            head = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), 60))
            if any(len(line) == LONGEST_LINE for line in head):
                raise InputError(f"{path} has a line of over {LONGEST_LINE:,} characters.")
            delimiter = _delimiter(head, path)
            rows = _records(chain(head, file), delimiter, path)
            for frame in frames(rows, str(path), _piece_rows):
                frame.attrs["delimiter"] = delimiter
                yield frame
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (EOFError, zlib.error) as error:
        raise _damaged(path, error) from error


def _records(lines: Iterator[str], delimiter: str, path: Path) -> Iterator[list[str]]:
    number = 1
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            number += 1
            yield row
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number}: {error}. A quotation mark may be unmatched."
        ) from error


def _delimiter(head: list[str], path: Path) -> str:
    """Sniffed below any title, and without quoted text, whose marks mislead the sniffer."""
    lines = [line for line in re.sub('"[^"]*"|\'', "x", "".join(head)).split("\n") if line.strip()]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        sample = lines[len(lines) // 3 :]
        return sniffer.sniff("\n".join(sample), DELIMITERS).delimiter
    except csv.Error:  # one column, spaces, or ragged rows, which are named when they are read
        marks = "," + DELIMITERS + " " * (path.suffix.lower() in (".txt", ".dat", ".data"))
        return max(marks, key=lambda mark: sum(mark in line for line in lines))


def workbook(path: Path) -> Iterator[Any]:
    """The one visible sheet that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    from photonas_builtin.files.grid import frames

    try:
        if zipfile.is_zipfile(path):
            _check_unpacked(path, WORKBOOK_BYTES)
        with CalamineWorkbook.from_path(path) as book:
            sheets = [
                book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
                and sheet.visible == SheetVisibleEnum.Visible
            ]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise _damaged(path, error) from error
    sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
    if not sheets or not (start := sheets[0].start):
        raise InputError(f"{path} is empty.")
    first = sheets[0]
    for other in sheets[1:]:
        if other.height > 2 and other.width >= first.width:
            raise InputError(
                f"{path} has tables on the sheets {first.name!r} and {other.name!r}. "
                "Save the one that you mean as a file of its own."
            )
    rows = ([_cell(value) for value in row] for row in first.to_python(preserve_errors=True))
    above: list[list[str]] = [[]] * start[0]
    return frames(chain(above, rows), str(path), _piece_rows)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(getattr(value, "value", value))


def parquet(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(_piece_rows(len(file.schema) or 1)):
                frame = batch.to_pandas(date_as_object=False)
                # An index that has a name was a column once.
                yield frame.reset_index(drop=not all(frame.index.names))
    except (pa.ArrowException, ValueError) as error:
        raise _damaged(path, error) from error


def npz(path: Path) -> Dataset:
    try:
        _check_unpacked(path, NPZ_BYTES)
        with np.load(path, allow_pickle=False) as file:
            keys = {key.lower(): key for key in file}
            for naming in NPZ_KEYS:
                found = [
                    next((keys[name] for name in names if name in keys), None)
                    for names in (*naming, NPZ_GROUPS)
                ]
                if found[0]:
                    unused = ", ".join(repr(key) for key in file if key not in found)
                    X, y, X_test, y_test, groups = (file[key] if key else None for key in found)
                    notes = [f"the arrays {unused} (not used)"] if unused else []
                    return Dataset(X, y, X_test, y_test, groups, notes)
            raise InputError(
                f"{path} needs arrays named X and y, and holds {', '.join(file) or 'none'}. "
                "Save it with numpy.savez(path, X=X, y=y)."
            )
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error):
            raise InputError(
                f"{path} holds an array of Python objects, and loading those can run code. "
                "Save numbers, or text as y.astype(str)."
            ) from error
        raise _damaged(path, error) from error


def _piece_rows(width: int) -> int:
    return min(PIECE_ROWS, PIECE_CELLS // width + 1)


def _check_unpacked(path: Path, limit: int) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > limit:
        raise InputError(f"{path} unpacks to {size:,} bytes, and the limit is {limit:,}.")


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path} is damaged, or is not a {path.suffix} file: {str(error).rstrip('.')}."
    )
