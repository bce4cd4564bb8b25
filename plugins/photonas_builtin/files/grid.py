"""Which of a file's rows are the header and the data. CSV files and spreadsheets share this."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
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


def frames(
    rows: Iterable[Row], source: str, piece_rows: Callable[[int], int]
) -> Iterator[pd.DataFrame]:
    """DataFrames of text of `piece_rows(columns)` rows each, indexed by the rows' numbers."""
    rows = iter(rows)
    head = _uncommented(list(islice(rows, HEAD_ROWS)))
    stripped = ([cell.strip() for cell in row] for row in head)
    filled = {i: row for i, row in enumerate(stripped) if any(row)}
    if not filled:
        raise InputError(f"{source} is empty.")
    start, named = _first_row(filled)
    table = [row for i, row in filled.items() if i >= start]
    length = len(table[0]) if named else Counter(map(len, table)).most_common(1)[0][0]
    width = min(length, max(i + 1 for row in table for i, cell in enumerate(row) if cell))
    names = [name or _unnamed(i, table[0]) for i, name in enumerate(table[0][:width])]
    above = len(filled) - len(table)
    notes = [f"{above} row{'s' * (above > 1)} above the table"] if above else []

    start += named
    if named and start in filled and not "".join(filled[start]).strip("-–=:"):
        start += 1  # a rule, or the units of columns that have none
    rows, number = chain(head[start:], rows), start + 1
    following = list(islice(rows, 1))
    while piece := following + list(islice(rows, piece_rows(width) - 1)):
        following = list(islice(rows, 1))
        frame = _frame(piece, number, width, source)
        if len(frame) > 1 and not following:
            _refuse_total(frame, source)
        if named:
            frame.columns = pd.Index(names)
        frame.attrs["notes"] = notes
        yield frame
        number += len(piece)


def _uncommented(head: list[Row]) -> list[Row]:
    """numpy.savetxt puts "# " before each line of its header. The last may name the columns."""
    data = (i for i, row in enumerate(head) if row and not re.match("#( |$)", row[0]))
    start = next(data, 0)
    comments = [i for i in range(start) if head[i]]
    for i in comments:
        row, width = head[i], len(head[start])
        marked = row[0] == "#" and len(row) > width
        names = row[1:] if marked else [re.sub("^# (?!of )", "", row[0]), *row[1:]]
        head[i] = names if i == comments[-1] and len(names) == width else [" ".join(row)]
    return head


def _unnamed(place: int, header: Row) -> str:
    """As pandas names it, also in a file that it has read and saved before."""
    name = f"Unnamed: {place}"
    return next(
        each
        for each in (name, *(f"{name}.{i + 1}" for i in range(len(header))))
        if each not in header
    )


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
    index = pd.Index(kept + number, name="row")
    if len(kept) < width / 16:  # one block is far quicker to make than thousands of columns
        cells = flat.to_numpy(zero_copy_only=False).reshape(-1, width)[kept]
        return pd.DataFrame(cells, index=index, dtype=object)
    columns = {i: pd.arrays.ArrowStringArray(flat.take(kept * width + i)) for i in range(width)}
    return pd.DataFrame(columns, index=index, copy=False)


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
    seen = Counter(cell for row in rows.values() for cell in row)
    lone = {i: "".join(rows[i]) for i in places if fullness[i] == 1 < fullest}
    titles = {i for i, cell in lone.items() if _is_word(cell) and seen[cell] == 1}
    return next(i for i in places if i not in titles), False


def _is_word(cell: str) -> bool:
    return not (GAP.fullmatch(cell) or NUMBER.fullmatch(cell))


def _is_header(row: Row, below: list[Row]) -> bool:
    """Names differ in kind from the cells below them, and do not come again there."""
    words = strangers = 0
    columns = zip_longest(*below, fillvalue="")
    figures: list[str] = []
    echoes: list[str] = []
    for place, (cell, column) in enumerate(zip_longest(row, columns, fillvalue="")):
        if GAP.fullmatch(cell):
            continue
        values = [value for value in column if not GAP.fullmatch(value)]
        word = _is_word(cell)
        if not word:
            figures.append(cell)
        if cell in values:
            echoes += [cell] if word or place == len(row) - 1 else []
        elif word and sum(map(_is_word, values[:20])) * 2 < len(values[:20]):
            words += 1
        elif word:
            strangers += len(set(values)) * 2 <= len(values) > 0
    if words > len(figures):
        return True
    if _counts(figures, below, bool(echoes)) and not any(map(_is_word, echoes)):
        return True
    if echoes:
        return False
    return words == len(figures) or (words + strangers > 0 and _is_scale(figures))


def _counts(figures: list[str], below: list[Row], echoed: bool) -> bool:
    """0, 1, 2, as pandas names columns. A few such numbers above whole numbers are data."""
    if len(figures) < 2 or figures[0] not in ("0", "1"):
        return False
    counting = figures == [str(int(figures[0]) + i) for i in range(len(figures))]
    fractions = any(re.fullmatch(r"-?\d+[.,]\d+", cell) for row in below[:20] for cell in row)
    return counting and (fractions or len(figures) > (4 if echoed or len(below) < 10 else 2))


def _is_scale(figures: list[str]) -> bool:
    """Wavelengths or years: in order, and too many or too round to be so by chance."""
    try:
        steps = np.diff([float(cell.replace(",", ".")) for cell in figures])
    except ValueError:
        return False
    years = all(re.fullmatch(r"\d{3,}", cell) for cell in figures)
    return bool((steps > 0).all() or (steps < 0).all()) and (len(figures) > 3 or years)
