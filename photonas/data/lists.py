"""Columns whose cells are lists of numbers, such as [0.0, 0.5]."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from photonas.data import cells

_NUMBER = r"([-+]?[\d.]+(e[-+]?\d+)?|nan|null|none|[-+]?inf)"
WRITTEN = rf"(?i)\[\s*{_NUMBER}([\s,;]+{_NUMBER})*[\s,]*\]"


def are_written(text: cells.Text) -> bool:
    """Whether most cells of this text are lists."""
    top = text[: cells.SAMPLE]
    if not pc.any(pc.starts_with(top, "["), min_count=0).as_py():
        return False
    return bool(cells.matches(top, WRITTEN).sum() > (~cells.missing(top)).sum() / 2)


def numbers(column: Any, length: int = 0) -> NDArray[np.float64]:
    """(rows, length), with NaN for an empty cell. The commonest length is the default."""
    lists = column if pa.types.is_large_list(column.type) else _parsed(column)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    present = lengths > 0
    length = length or int(np.bincount(lengths[present], minlength=1).argmax())
    if len(odd := np.flatnonzero(present & (lengths != length))):
        reason = f"has {lengths[odd[0]]:,} numbers, where the column's lists have {length:,}"
        raise cells.BadCell(odd, reason)
    result = np.full((len(lists), length), np.nan)
    result[present] = lists.flatten().to_numpy(zero_copy_only=False).reshape(present.sum(), length)
    return result


def _parsed(text: cells.Text) -> Any:
    present = ~cells.missing(text)
    if len(stray := np.flatnonzero(present & ~cells.matches(text, WRITTEN))):
        raise cells.BadCell(stray, "is not a list of numbers, though the column holds such lists")
    inside = pc.utf8_trim(pc.if_else(present, text, None), "[], \t\r\n")
    spaced = pc.replace_substring(pc.replace_substring(inside, ",", " "), ";", " ")
    parts = pc.ascii_split_whitespace(spaced)
    try:
        values = cells.numbers(parts.values, ".")
    except cells.BadCell as error:
        rows = pc.list_parent_indices(parts).to_numpy()[error.rows]
        raise cells.BadCell(np.unique(rows), "holds something that is not a number") from None
    return pa.LargeListArray.from_arrays(parts.offsets.cast(pa.int64()), values)
