"""Which columns of a table say when each row was recorded."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from photonas.data import names
from photonas.data.columns import Column
from photonas.data.options import NONE
from photonas.data.survey import Survey, Surveyed, counts_rows, places
from photonas.errors import InputError

FEWEST_DATES, FEWEST_NUMBERS = 5, 20
"""A column with fewer different values is not taken for the time unless the user says so."""
LEAST_FILLED = 0.8
CALENDAR = r"(19|20)\d\d([-/](0[1-9]|1[0-2])|[- ]?(Q[1-4]|W\d\d))"
"""A month, a quarter or a week: 2024-01, 2024-Q1 or 2024-W05."""
CLOCK = r"\d\d:\d\d(:\d\d(\.\d+)?)?"
YEAR, MONTH = "year|yr|yyyy", "month|mon"
PARTS = {YEAR: 2200, "quarter": 4, MONTH: 12, "week": 53, "day|doy|day of (year|month)": 366}
PARTS |= {"hour|hr": 24, "minute": 59}
"""The names of a date's parts, where each has a column, and their largest values."""
FIRST_YEAR, FIRST_STAMP = 1800, 1.9e7
"""The latter is less than 19000101, and than the seconds from 1970 to 1971."""


@dataclass(frozen=True, eq=False)
class Time:
    """One column, or the parts of a date from the largest to the smallest."""

    parts: list[Surveyed]

    @property
    def columns(self) -> list[Column]:
        return [each.column for each in self.parts]

    @property
    def values(self) -> NDArray:
        return self.joined([np.where(each.present, each.values, np.nan) for each in self.parts])

    def joined(self, parts: list[NDArray]) -> NDArray:
        """A number that grows with time, from these columns in any table."""
        result = parts[0]
        for column, values in zip(self.columns[1:], parts[1:], strict=True):
            most = next(most for part, most in PARTS.items() if names.is_called(column.name, part))
            result = result * (most + 1) + np.nan_to_num(values)
        return result


def choose(survey: Survey, option: str | None) -> Time | None:
    if option == NONE or (option is None and survey.table.array):
        return None
    calendar = _calendar(survey)
    if option is not None:
        given = _given(survey, places(survey.table, [option], "--time").pop())
        return calendar if calendar and calendar.parts[0] is given else Time([given])
    best = max(filter(_is_time, possible(survey)), key=_likelihood, default=None)
    if calendar and (best is None or best in calendar.parts):
        return calendar
    return Time([best]) if best else None


def possible(survey: Survey) -> list[Surveyed]:
    """The columns that nothing rules out as the time."""
    return [
        each
        for place, each in enumerate(survey.found)
        if place not in survey.categorical and each.present.mean() >= LEAST_FILLED
        if not names.is_birth(each.column.name)
    ]


def is_clock(each: Surveyed) -> bool:
    """Whether its cells are written as 12:30:00."""
    return each.column.kind == "number" and ":" in each.column.unit


def _given(survey: Survey, place: int) -> Surveyed:
    each, table = survey.found[place], survey.table
    if each.column.kind in ("number", "date") or _sorts_as(each, f"{CALENDAR}|{CLOCK}"):
        return each
    raise InputError(
        f"{table.source}, {table.title(place)} holds neither dates nor numbers, so it cannot be "
        "the time. Write dates as 2024-01-31."
    )


def _calendar(survey: Survey) -> Time | None:
    """A year and its parts. Without a year, a month and a day count only if they order the rows."""
    any_part = "|".join(PARTS)
    named = [each for each in possible(survey) if names.is_called(each.column.name, any_part)]
    found = {
        part: each
        for part, most in PARTS.items()
        for each in named
        if each.whole and names.is_called(each.column.name, part)
        if FIRST_YEAR * (part == YEAR) <= np.nanmin(each.values) <= np.nanmax(each.values) <= most
    }
    if len(found) < 2:
        return None
    time = Time(list(found.values()))
    whole = replace(time.parts[0], values=time.values)
    return time if whole.distinct >= FEWEST_DATES and (YEAR in found or whole.ordered) else None


def _sorts_as(each: Surveyed, pattern: str) -> bool:
    """Whether it is text of this form and of one length, whose order is therefore that of time."""
    written = [text for text in each.texts if text]
    return all(re.fullmatch(pattern, text) for text in written) and len(set(map(len, written))) == 1


def _is_time(each: Surveyed) -> bool:
    """Beyond doubt. `doubts.py` asks about the columns that only may be."""
    name, kind = each.column.name, each.column.kind
    if kind == "date" or _sorts_as(each, CALENDAR):
        return each.distinct >= FEWEST_DATES
    if kind != "number" or not _is_named(each) or each.distinct < FEWEST_NUMBERS:
        return False
    least = np.nanmin(each.values)
    if names.is_time(name):
        return bool(least > FIRST_STAMP or (is_clock(each) and each.ordered))
    dated = names.is_timestamp(name) and least > FIRST_YEAR and not is_clock(each)
    return bool(dated or each.ordered or counts_rows(each))


def _is_named(each: Surveyed) -> bool:
    name = each.column.name
    return names.is_timestamp(name) or names.is_period(name) or names.is_time(name)


def _likelihood(each: Surveyed) -> tuple[bool, bool, bool, float]:
    """Of several, the one that orders the file, is named so, or lies latest."""
    dated = each.column.kind == "date"
    return dated, each.ordered, _is_named(each), float(np.nanmedian(each.values))
