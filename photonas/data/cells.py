"""Numbers, dates and categories, from columns of text as people write them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from photonas.data import units

Text = Any
"""An Arrow array of strings, with "" for an empty cell."""

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "--", ".")
BOOLEANS = ("false", "true")
DATE_ORDERS = ("day first", "month first")

_EXPONENT = r"([eE][-+]?\d+)?"
_PLAIN = rf"[-+]?((\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf|infinity))"
_WRITTEN = {
    ".": rf"{_PLAIN}|[-+]?[1-9]\d{{0,2}}((,\d{{3}})+|([ ']\d{{3}})+)(\.\d*)?",
    ",": rf"[-+]?((\d+|[1-9]\d{{0,2}}((\.\d{{3}})+|([ ']\d{{3}})+))(,\d*)?|,\d+){_EXPONENT}",
}
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
"""1,234 is about one in Paris and over a thousand in London."""
_TIME = r"([ T]\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"\d\d?[-/.]\d\d?[-/.](\d{{4}}|\d\d){_TIME}"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = "((?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_MONTH_NAMED = (
    rf"{_WEEKDAY}(\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )(\d{{4}}|\d\d){_TIME}"
    rf"|{_WEEKDAY}{_MONTH} +\d\d? \d\d:\d\d:\d\d (UTC |GMT )?\d{{4}}|{_MONTH}[- ]\d{{4}}"
)
_STAMP = r"((?:19|20)\d\d)-?(0[1-9]|1[0-2])-?([0-3]\d)[-_T ]([0-2]\d)[-_:]?([0-5]\d)[-_:]?([0-5]\d)"
"""As in the names of files: 20240131_235959."""
CLOCKS = {"h:mm:ss": r"\d+:[0-5]\d:[0-5]\d(\.\d+)?", "h:mm": r"\d\d?:[0-5]\d"}
"""These pass for units. Their numbers count the last part."""
_NOTATIONS = {
    r"^([-+−]?[\d.,]+)(?: ?(?:±|\+/?-) ?[\d.,]+( .*)?$|\(\d+\))": r"\1\2",
    r"^([-+−]?[\d.,]+[eE][-+]?\d+) ?(?:±|\+/?-) ?[\d.,]+(?:[eE][-+]?\d+)?( .*)?$": r"\1\2",
    r"^([-+−]?\d*\.\d+)[dD]([-+]?\d+)": r"\1e\2",
    r"^([-+−]?[\d.,]+) ?[×x*·] ?10(?:\^|\*\*)([-+−]?\d+)": r"\1e\2",
}
"""Uncertainties, which are left out; Fortran's exponent; and a power of ten."""
_STARTS_AS_NUMBER = r"[(<>~≈]? ?[-+−]?\d+[.,]\d+([^.,\d].*)?"
_NULL, _EMPTY = (pa.scalar(value, pa.large_string()) for value in (None, ""))
SAMPLE = 2000
MOST_LEVELS, MOST_SETTINGS = 12, 32


class BadCell(Exception):
    """`reason` is about the first of the `rows`."""

    def __init__(self, rows: NDArray, reason: str) -> None:
        self.rows, self.reason = rows, reason


def as_text(column: Any) -> Text:
    """Any column, without the differences that a reader cannot see."""
    series = column if isinstance(column, pd.Series) else pd.Series(column, copy=False)
    if series.dtype.kind == "f":
        text = pa.array(series).cast(pa.large_string())  # 12.0 as "12"
    else:
        strings = series if isinstance(series.dtype, pd.StringDtype) else series.astype("string")
        text = pa.array(strings.array, pa.large_string())
    text = (text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text).fill_null("")
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        # Once for each value. Python's own NFKC, since Arrow's leaves accents apart.
        coded = text.dictionary_encode()
        tidy = pd.Series(coded.dictionary.to_pylist(), dtype=object).str.normalize("NFKC")
        text = pa.array(tidy, pa.large_string()).take(coded.indices)
    return pc.utf8_trim(text, " \t\r\n\0\ufeff\u200b")


def matches(text: Text, pattern: str) -> NDArray[np.bool_]:
    return pc.match_substring_regex(text, f"^({pattern})$").to_numpy(zero_copy_only=False)


def _among(text: Text, words: Iterable[str]) -> NDArray[np.bool_]:
    found = pc.is_in(pc.ascii_lower(text), pa.array(words, text.type))
    return found.to_numpy(zero_copy_only=False)


def missing(text: Text) -> NDArray[np.bool_]:
    return _among(text, MISSING)


def _numeric(text: Text) -> NDArray[np.bool_]:
    return matches(text, "|".join(_WRITTEN.values()))


def _signed(text: Text) -> Text:
    """−5, (5) and 5- as -5."""
    text = pc.replace_substring(text, "−", "-")
    return pc.replace_substring_regex(text, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2")


def _in_plain_notation(text: Text) -> Text:
    """3.2 ± 0.1 and 3.2(1) as 3.2; 3.2D+03 and 3.2×10^3 as 3.2e3. A unit stays."""
    if matches(text, r".*\d ?([±(dD×x*·]|\+/?-).*").any():
        for pattern, plain in _NOTATIONS.items():
            text = pc.replace_substring_regex(text, pattern, plain)
    return text


def decimal_marks(text: Text) -> set[str]:
    """The marks that some cells leave no doubt about."""
    certain = ~matches(text, _EITHER)
    point, comma = (matches(text, pattern) for pattern in _WRITTEN.values())
    signs = {".": point & ~comma & ~matches(text, "[^.,]*"), ",": comma & ~point}
    return {mark for mark, cells in signs.items() if (cells & certain).any()}


def table_mark(columns: list[Text], comma: bool = False) -> str:
    """The decimal mark of a table's columns of numbers, or "" if they have both or neither.

    With `comma`, a comma is decimal unless some cell shows otherwise.
    """
    if not columns:
        return ""
    rows = min(max(200_000 // len(columns), 1), len(columns[0]), SAMPLE)
    top = pa.concat_arrays([column[:rows] for column in columns])
    known = (_numeric(top) | missing(top)).reshape(len(columns), rows)
    top = top.filter(np.repeat(known.all(1), rows))
    marks = decimal_marks(top) or set("," if comma and matches(top, ".*,.*").any() else "")
    return marks.pop() if len(marks) == 1 else ""


def without_unit(text: Text, unit: str) -> Text:
    """The numbers of a column in one unit. Beside 12k or 5 kg, a bare 950 may be in another."""
    if unit in CLOCKS:
        return _without_colons(text, unit)
    text, literal = _in_plain_notation(text), re.escape(unit)
    bare = pc.replace_substring_regex(text, rf"^([-+−(]?){literal} ?|([\d. ]){literal}$", r"\1\2")
    bare = pc.utf8_trim_whitespace(bare)
    marked = pc.not_equal(bare, text).to_numpy(zero_copy_only=False)
    unmarked = ~marked & ~missing(text) & ~matches(text, r"0([.,]0*)?")
    number = _numeric(_signed(bare))
    odd = unmarked & ~number if unit in units.CURRENCIES or not marked.any() else unmarked
    odd |= marked & ~number
    if odd.any():
        good = np.flatnonzero(marked & number)
        beside = f", as {text[good[0]].as_py()!r} is" if len(good) else ""
        raise BadCell(
            np.flatnonzero(odd),
            f"is not a number in {unit!r}{beside}. Write the whole column in one unit",
        )
    return bare


def _without_colons(text: Text, form: str) -> Text:
    present = ~missing(text)
    if len(stray := np.flatnonzero(present & ~matches(text, CLOCKS[form]))):
        raise BadCell(stray, f"is not written as {form}, though the column holds such times")
    parts = pc.split_pattern(text.filter(present), ":").flatten().cast(pa.float64()).to_numpy()
    weights, values = 60.0 ** np.arange(form.count(":"), -1, -1), np.full(len(text), np.nan)
    values[present] = parts.reshape(-1, len(weights)) @ weights
    # With an exponent, since 1.234 could be taken for over a thousand.
    return pc.replace_substring_regex(as_text(values), r"^(\d+\.\d+)$", r"\1e0")


def numbers(text: Text, mark: str = "") -> NDArray[np.float64]:
    """NaN where a cell is missing. `mark` decides a column that does not show its decimal mark."""
    if mark != ",":
        try:
            filled = pc.if_else(pc.equal(text, _EMPTY), _NULL, text)
            return filled.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            pass
    present = ~missing(text)
    if _among(text, BOOLEANS)[present].all():
        return np.where(present, _among(text, ["true"]), np.nan)
    if not _numeric(text)[present].all():
        text = _signed(_in_plain_notation(text))
        if len(stray := np.flatnonzero(present & ~_numeric(text))):
            good = np.flatnonzero(_numeric(text))
            if not len(good):
                raise BadCell(stray, "is not a number. Write numbers as 3.2, 3.2e-3 or 3.2 mm")
            such = f"such as {text[good[0]].as_py()!r}"
            reason = f"is not a number, though the column holds numbers {such}. Mend it or empty it"
            raise BadCell(stray, reason)
    point, comma = (matches(text, pattern) for pattern in _WRITTEN.values())
    comma = comma & ~point
    if (either := matches(text, _EITHER)).any():
        own = decimal_marks(text)
        mark = own.pop() if len(own) == 1 else "" if own else mark
        if not mark and len(open_ := np.flatnonzero(either & matches(text, ".*,.*"))):
            raise BadCell(
                open_,
                "may have a decimal comma or a thousands comma. Save it with a decimal point and "
                "no thousands mark",
            )
        comma = np.where(either, mark == ",", comma)
    if comma.any():
        swapped = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
        text = pc.if_else(comma, swapped, text)
    for separator in ", '":
        text = pc.replace_substring(text, separator, "")
    return pc.if_else(present, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)


def days(times: Any) -> NDArray[np.float64]:
    """Since 1970. A time without a zone is taken as UTC, wherever this runs."""
    utc = pd.DatetimeIndex(pd.to_datetime(times, utc=True)).tz_localize(None).to_numpy()
    return (utc - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")


def date_order(text: Text) -> str:
    """Which of day and month comes first, or "" if no cell shows it."""
    short = text.filter(matches(text, _YEAR_LAST))
    large = r"(1[3-9]|[23]\d)\D.*"
    shown = [bool(matches(short, start + large).any()) for start in ("", r"\d+\D")]
    return DATE_ORDERS[shown.index(True)] if sum(shown) == 1 else ""


def dates(text: Text, order: str = "") -> NDArray[np.float64]:
    """`order` decides a column that does not show whether day or month comes first."""
    coded = text.dictionary_encode()
    found = pc.replace_substring_regex(coded.dictionary, f"^{_STAMP}$", r"\1-\2-\3 \4:\5:\6")
    codes = coded.indices.to_numpy()
    order, result = date_order(found) or order, np.full(len(found), np.nan)
    for pattern in (_YEAR_FIRST, _YEAR_LAST, _MONTH_NAMED):
        if not (chosen := matches(found, pattern)).any():
            continue
        if pattern is _YEAR_LAST and not order:
            reason = "may have the day or the month first. Write dates as 2024-01-31"
            raise BadCell(np.flatnonzero(chosen[codes]), reason)
        times = pd.to_datetime(
            found.filter(chosen).to_pylist(),
            format="ISO8601" if pattern is _YEAR_FIRST else "mixed",
            dayfirst=pattern is _YEAR_LAST and order == DATE_ORDERS[0],
            errors="coerce",
            utc=True,
        )
        result[chosen] = days(times)
    if (stray := np.isnan(result) & ~missing(found)).any():
        reason = "is not a date, though the column holds dates. Write it as 2024-01-31"
        raise BadCell(np.flatnonzero(stray[codes]), reason)
    return result[codes]


def is_heading(text: Text) -> bool | None:
    """Whether the first cell is a lone word above numbers. None if it or they say nothing."""
    first, below = text[:1], text[1:SAMPLE]
    if missing(first)[0] or _numeric(below).sum() <= (~missing(below)).sum() / 2:
        return None
    return not (matches(first, r"[^\pL]*\d.*|(?i:-?inf)")[0] or pc.is_in(first, below)[0].as_py())


def categories(text: Text) -> tuple[list[str], NDArray]:
    """The distinct values, sorted, with "" for all missing ones; and each cell's place in them."""
    coded = text.dictionary_encode()
    found = coded.dictionary
    found = pc.if_else(_among(found, BOOLEANS), pc.ascii_lower(found), found)
    found = pc.if_else(missing(found), "", found)
    distinct = found.unique().sort()
    return distinct.to_pylist(), pc.index_in(found, distinct).take(coded.indices).to_numpy()


def kind(text: Text, most_codes: int) -> tuple[str, str]:
    """Whether it holds a number, a date or text; and the unit, or the order of dates.

    A column that is mostly numbers is one of numbers, so that reading it names the other cells.
    """
    sample = text[:: max(len(text) // SAMPLE, 1)]
    if matches(sample, r"-?(0|[1-9]\d*)(\.\d+)?").all():  # most columns, at a tenth of the cost
        return "number", ""
    if missing(sample).mean() > 0.5:
        sample = text
    counted = pc.value_counts(sample.filter(~missing(sample)))
    found = _in_plain_notation(counted.field("values"))
    counts = counted.field("counts").to_numpy()

    def mostly(cells: NDArray) -> bool:
        return cells.sum() > len(cells) / 2 or counts[cells].sum() > counts.sum() / 2

    numeric = _numeric(_signed(found))
    if len(found) <= most_codes and matches(found, r"0\d+").sum() > numeric.sum() / 2:
        return "text", ""  # codes such as 007
    if numeric.all() or _among(found, BOOLEANS).all():
        return "number", ""
    if mostly(matches(found, f"{_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED}|{_STAMP}")):
        return "date", date_order(text.unique())
    for form, pattern in CLOCKS.items():
        if len(found) >= units.FEWEST and matches(found, pattern).all():
            return "number", form
    if unit := units.commonest(found[:SAMPLE].to_pylist()):
        return "number", unit
    if mostly(numeric) and not (_are_codes(found, numeric) or _are_levels(found, numeric, counts)):
        return "number", ""
    varied = len(found) > min(MOST_SETTINGS, max(counts.sum() / 2, units.FEWEST))
    return "number" if varied and mostly(matches(found, _STARTS_AS_NUMBER)) else "text", ""


def _are_levels(distinct: Text, numeric: NDArray, counts: NDArray) -> bool:
    """A few small numbers and a word that is no slip of the pen, as 2, 3, 4 and 5more."""
    frequent = (counts[~numeric] >= max(3, counts.sum() / 50)).all()
    small = matches(distinct, r"\d\d?")[numeric].all()
    return bool(len(distinct) <= MOST_LEVELS and frequent and small)


def _are_codes(distinct: Text, numeric: NDArray) -> bool:
    """Serial numbers of which a fair share have letters, as 113803 beside PC 17599."""
    lettered = ~numeric & matches(distinct, r".*(\pL.*\d|\d.*\pL).*")
    fair_share = lettered.sum() >= max(3, len(distinct) / 20, (~numeric).sum() / 2)
    return bool(fair_share and matches(distinct, r"\d+")[numeric].all())
