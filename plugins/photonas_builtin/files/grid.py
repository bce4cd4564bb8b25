"""Which of a file's rows are the header and the data. CSV files and spreadsheets share this."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from photonas import InputError

Row = list[str]
HEAD_ROWS, TITLE_ROWS = 200, 50
NUMBER = re.compile(r"[-+−(]?[$€£]?[.,]?\d[\d.,:/\s'-]*([eE][-+]?\d+)?[)%]?|[-+]?(?i:inf)")
"""Loosely, with dates: it only tells a name from a value."""
GAP = re.compile(r"(?i:|na|n/a|#n/a|nan|null|\?|-)")
TOTAL = re.compile(r"(?i:(grand )?totals?|sum|average|mean):?")


def frames(rows: Iterable[Row], source: str, cells: int) -> Iterator[pd.DataFrame]:
    """DataFrames of text of about `cells` cells each, indexed by the rows' numbers."""
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS))
    filled = {i: row for i, raw in enumerate(head) if any(row := [c.strip() for c in raw])}
    if not filled:
        raise InputError(f"{source} is empty.")
    start, named = _first_row(filled)
    table = [row for i, row in filled.items() if i >= start]
    length = len(table[0]) if named else Counter(map(len, table)).most_common(1)[0][0]
    width = min(length, max(i + 1 for row in table for i, cell in enumerate(row) if cell))
    names = [name or f"Unnamed: {i}" for i, name in enumerate(table[0][:width])]
    above = len(filled) - len(table)
    notes = [f"{above} row{'s' * (above > 1)} above the table"] if above else []

    rows, number = chain(head[start + named :], rows), start + named + 1
    piece = list(islice(rows, cells // width + 1))
    while piece:
        following = list(islice(rows, cells // width + 1))
        frame = _frame(piece, number, width, source)
        if len(frame) > 1 and not following:
            _refuse_total(frame, source)
        if named:
            frame.columns = pd.Index(names)
        frame.attrs["notes"] = notes
        yield frame
        piece, number = following, number + len(piece)


def _frame(piece: list[Row], number: int, width: int, source: str) -> pd.DataFrame:
    lengths = np.fromiter(map(len, piece), int, len(piece))
    for i in np.flatnonzero(lengths != width):
        row = piece[i]
        if "".join(row[width:] if len(row) > width else row).strip():
            raise InputError(
                f"{source}, row {number + i} has {len(row)} cell{'s' * (len(row) > 1)}, and the "
                f"table has {width} columns."
            )
        piece[i] = row[:width] if len(row) > width else [""] * width
    flat = pc.utf8_trim_whitespace(pa.array(piece, pa.list_(pa.large_string())).flatten())
    kept = np.flatnonzero(pc.binary_length(flat).to_numpy().reshape(-1, width).any(1))
    columns = {i: pd.arrays.ArrowStringArray(flat.take(kept * width + i)) for i in range(width)}
    return pd.DataFrame(columns, index=pd.Index(kept + number, name="row"), copy=False)


def _refuse_total(frame: pd.DataFrame, source: str) -> None:
    for column, cell in frame.iloc[-1].items():
        if cell:
            if TOTAL.fullmatch(cell) and (frame[column] == cell).sum() == 1:
                others = frame.iloc[-1].drop(column)
                if all(not each or NUMBER.fullmatch(each) for each in others):
                    raise InputError(
                        f"{source}, row {frame.index[-1]} is a row of totals ({cell!r}), not a "
                        "sample. Remove it."
                    )
            return


def _first_row(rows: dict[int, Row]) -> tuple[int, bool]:
    """Where the table starts, and whether with a header. Titles and group names lie above it."""
    places = list(rows)
    fullness = {i: sum(map(bool, row)) + (not row[0] and all(row[1:])) for i, row in rows.items()}
    fullest = max(fullness.values())
    headers = []
    for count, i in enumerate(places[:TITLE_ROWS], 1):
        if fullness[i] * 2 > fullest and _is_header(rows[i], [rows[j] for j in places[count:]]):
            headers.append(i)
        if fullness[i] == fullest:
            break
    if headers:
        return max(headers, key=fullness.__getitem__), True
    titles = {i for i in places if fullness[i] == 1 < fullest and _is_word("".join(rows[i]))}
    return next(i for i in places if i not in titles), False


def _is_word(cell: str) -> bool:
    return not (GAP.fullmatch(cell) or NUMBER.fullmatch(cell))


def _is_header(row: Row, below: list[Row]) -> bool:
    """Names differ in kind from the cells below them, and do not come again there."""
    figures = [cell for cell in row if NUMBER.fullmatch(cell)]
    if len(figures) > 1 and figures == [str(i) for i in range(len(figures))]:
        # pandas's own names, unless the rows below count along too
        return not any([c for c in other if c in figures] == figures for other in below)
    words = numbers = strangers = echoes = 0
    columns = zip_longest(*below, fillvalue="")
    for place, (cell, column) in enumerate(zip_longest(row, columns, fillvalue="")):
        if GAP.fullmatch(cell):
            continue
        values = [value for value in column if not GAP.fullmatch(value)]
        numeric = sum(map(_is_word, values[:20])) * 2 < len(values[:20])
        word = _is_word(cell)
        words += word and numeric
        numbers += not word
        if cell in values:
            echoes += word or place == len(row) - 1
        elif word:
            strangers += numeric or len(set(values)) * 2 <= len(values) > 0
    return words > numbers or (not echoes and (strangers > 0 or not numbers))
