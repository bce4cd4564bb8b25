"""Which column of a table says when each row was recorded."""

from __future__ import annotations

import re

import numpy as np

from photonas.data import names
from photonas.data.options import NONE
from photonas.data.survey import Survey, Surveyed, counts_rows, places
from photonas.errors import InputError

FEWEST_DATES, FEWEST_NUMBERS = 5, 20
"""A column with fewer different values is not taken for the time unless the user says so."""
LEAST_FILLED = 0.8
CALENDAR = r"(19|20)\d\d([-/](0[1-9]|1[0-2])|[- ]?(Q[1-4]|W\d\d))"
"""A month, a quarter or a week: 2024-01, 2024-Q1 or 2024-W05."""
CLOCK = r"\d\d:\d\d(:\d\d(\.\d+)?)?"


def choose(survey: Survey, option: str | None) -> Surveyed | None:
    if option == NONE or (option is None and survey.table.array):
        return None
    if option is not None:
        return _given(survey, places(survey.table, [option], "--time").pop())
    possible = [each for each in survey.found if each.column.position not in survey.categorical]
    possible = [each for each in possible if _is_time(each)]
    return max(possible, key=_likelihood, default=None)


def _given(survey: Survey, place: int) -> Surveyed:
    each, table = survey.found[place], survey.table
    if each.column.kind in ("number", "date") or _sorts_as(each, f"{CALENDAR}|{CLOCK}"):
        return each
    raise InputError(
        f"{table.source}, {table.title(place)} holds neither dates nor numbers, so it cannot be "
        "the time. Write dates as 2024-01-31."
    )


def _sorts_as(each: Surveyed, pattern: str) -> bool:
    """Whether it is text of this form and of one length, whose order is therefore that of time."""
    written = [text for text in each.texts if text]
    return all(re.fullmatch(pattern, text) for text in written) and len(set(map(len, written))) == 1


def _is_time(each: Surveyed) -> bool:
    name, kind = each.column.name, each.column.kind
    named = kind == "number" and (names.is_timestamp(name) or names.is_period(name))
    dated = kind == "date" or _sorts_as(each, CALENDAR)
    if not (dated or named) or names.is_birth(name):
        return False
    if each.present.mean() < LEAST_FILLED:
        return False
    if dated:
        return each.distinct >= FEWEST_DATES
    # Numbers under such a name may be durations, unless they count, or are 20240131 or more.
    stamps = names.is_timestamp(name) and np.nanmin(each.values) > 1.9e7
    return each.distinct >= FEWEST_NUMBERS and (stamps or _is_sorted(each) or counts_rows(each))


def _is_sorted(each: Surveyed) -> bool:
    steps = np.diff(each.values[each.present])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _likelihood(each: Surveyed) -> tuple[bool, bool, bool, float]:
    """Of several, the one that orders the file, is named so, or lies latest."""
    name, dated = each.column.name, each.column.kind == "date"
    named = names.is_timestamp(name) or names.is_period(name)
    return dated, _is_sorted(each), named, float(np.nanmedian(each.values))
