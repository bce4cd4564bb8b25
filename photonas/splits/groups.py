"""Which column of a table says what patient, batch or the like each row comes from."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data import names
from photonas.data.options import NONE
from photonas.data.survey import CATEGORIES, IDENTIFIER, Survey, Surveyed, places
from photonas.data.tables import Table
from photonas.errors import InputError
from photonas.tasks.targets import Targets

PARTS = {
    "folders": re.compile(r"(.+)[/\\][^/\\]+\.[^\W\d_]\w{0,6}"),
    "stems": re.compile(r"(.*\d[^\W\d_]*)[-_. /]+[^\W\d_]*\d+(\.[^\W\d_]\w{1,3})?"),
}
"""data/s7 of data/s7/take.wav; and P01 of P01_3 or P01-take3.wav."""
FEWEST_STEMS = 8
FEWEST_UNNAMED = 16
"""A column whose name says nothing is a category if it has fewer values."""
ALIKE = 0.5
"""Rows of one group differ by less than this share of what rows of neighbouring groups do."""
SMALL_GROUP, FINE_VALUES = 12, 12
MOST_CANDIDATES, MOST_WITNESSES, PAIRS = 32, 16, 2000


@dataclass(frozen=True)
class GroupColumn:
    """With one of `PARTS`, a row's group is that part of its cell."""

    place: int
    part: str = ""

    def read(self, table: Table, place: int | None = None) -> NDArray:
        """Each row's group as text, or "" for none. `place` is the column's in another table."""
        found = as_groups(table.columns[self.place if place is None else place])
        return np.array([_start(c, self.part) or c for c in found], object) if self.part else found


def as_groups(values: Any) -> NDArray:
    """As text in which P01 is p01, and 007 is 7."""
    from photonas.data import cells

    text = values if hasattr(values, "dictionary_encode") else cells.as_text(values)
    found, codes = cells.categories(text)
    tidy = [re.sub(r"^0*(\d+)(\.0+)?$", r"\1", each.casefold()) for each in found]
    return np.array(tidy, object)[codes]


def given_groups(groups: Any, rows: int, source: str) -> NDArray:
    array = np.asarray(groups, None if hasattr(groups, "dtype") else object)
    if array.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{source} has {rows:,} samples and groups of shape {array.shape}. "
            "It needs one group for each sample."
        )
    return as_groups(array.ravel())


def numbered(groups: NDArray) -> NDArray:
    """From 0. A row without a group is one of its own."""
    import pandas as pd

    codes, found = pd.factorize(groups)
    alone = groups == ""
    codes[alone] = len(found) + np.arange(alone.sum())
    return np.unique(codes, return_inverse=True)[1]


def choose(survey: Survey, option: str | None, targets: Targets) -> GroupColumn | None:
    """The option's column, or one that is a group by its name or else by its behaviour."""
    if option == NONE or (option is None and survey.table.array):
        return None
    if option is not None:
        return GroupColumn(places(survey.table, [option], "--groups").pop())
    possible = candidates(survey)
    for is_group in (_names_individuals, _is_identifier):
        # Of a patient and a visit, the one with fewer values holds the other.
        if named := [each for each in possible if is_group(each) and _repeats(each)]:
            return GroupColumn(min(named, key=lambda each: each.distinct).column.position)
    # With a group or two for each class, the column would only be the label under another name.
    strata = targets.task(np.arange(len(targets.values))).strata(targets.values)
    fewest = 2 * (int(strata.max()) + 1) + 1
    enough = {"folders": fewest if targets.classes else 5, "stems": max(fewest, FEWEST_STEMS)}
    for part, count in enough.items():
        for each in possible:
            if _starts_repeat(each, part, count):
                return GroupColumn(each.column.position, part)
    return _by_behaviour(survey, possible, max(fewest, FEWEST_UNNAMED))


def candidates(survey: Survey) -> list[Surveyed]:
    """The columns that nothing rules out as the groups."""
    return [
        each
        for place, each in enumerate(survey.found)
        if (each.column.kind == "text" or each.whole) and place not in survey.categorical
        if place or not names.INDEX.fullmatch(each.column.name)
        if not (place in survey.kept and may_be_current(each))
    ]


def may_be_current(each: Surveyed) -> bool:
    """Id is also a drain current. Codes are consecutive, and a code's rows stand together."""
    if each.column.name != "Id" or not each.whole or each.distinct < 2:
        return False
    return not (each.stands_together and np.ptp(each.values) < 2 * each.distinct)


def measurements(survey: Survey) -> list[Surveyed]:
    """Some of the features that have many different numbers."""
    step = len(survey.table) // PAIRS + 1
    numeric = (each for each in survey.features if each.column.kind in ("number", "list"))
    fine = (each for each in numeric if len(np.unique(each.values[::step])) > FINE_VALUES)
    return list(islice(fine, MOST_WITNESSES + 1))


def in_order(each: Surveyed) -> NDArray:
    """The rows that have a value, sorted by it. Rows with the same value are shuffled."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(each.present))
    return shuffled[np.argsort(each.values[shuffled], kind="stable")]


def _repeats(each: Surveyed) -> bool:
    return 1 < each.distinct < int(each.present.sum())


def _are_codes(each: Surveyed) -> bool:
    return each.whole or all(re.search(r"\d", text) for text in each.texts[:PAIRS] if text)


def _names_individuals(each: Surveyed) -> bool:
    name = each.column.name
    if names.is_individual(name):  # but patient may be yes or no
        return names.is_identifier(name) or each.distinct > 2
    if names.may_be_individual(name):
        return each.distinct > CATEGORIES or (_are_codes(each) and each.distinct > 2)
    return False


def _is_identifier(each: Surveyed) -> bool:
    name = each.column.name
    numbered_records = names.is_record(name) and each.distinct > CATEGORIES and each.whole
    named = names.is_identifier(name) and each.many
    return named or names.is_bare_identifier(name) or numbered_records


def _start(cell: str, part: str) -> str:
    shape = PARTS[part].fullmatch(cell)
    return shape[1] if shape else ""


def _starts_repeat(each: Surveyed, part: str, fewest: int) -> bool:
    """Codes that differ in every row, and whose starts repeat."""
    if not each.texts or each.distinct < 0.9 * len(each.values):
        return False
    if not all(_start(text, part) for text in each.texts[:PAIRS] if text):
        return False
    return fewest <= len({_start(text, part) for text in each.texts}) <= each.distinct / 2


def _by_behaviour(survey: Survey, possible: list[Surveyed], fewest: int) -> GroupColumn | None:
    rows, measured = len(survey.table), measurements(survey)
    likeness = {}
    for each in sorted(possible, key=lambda each: each.whole)[:MOST_CANDIDATES]:
        codes = _are_codes(each)
        if not (fewest if codes else max(fewest, CATEGORIES + 1)) <= each.distinct <= rows / 1.5:
            continue
        if codes and not each.whole and _comes_in_short_runs(each):
            return GroupColumn(each.column.position)
        others = [other.values for other in measured if other is not each]
        if each.unfit in ("", IDENTIFIER) or not each.whole:
            likeness[each.column.position] = _differences_within(each, others)
    best = min(likeness, key=likeness.__getitem__, default=None)
    return GroupColumn(best) if best is not None and likeness[best] < ALIKE else None


def _comes_in_short_runs(each: Surveyed) -> bool:
    """Many codes, each with a few rows that stand together."""
    return each.stands_together and each.distinct > max(CATEGORIES, len(each.values) / SMALL_GROUP)


def _differences_within(each: Surveyed, others: list[NDArray]) -> float:
    """How much rows with one value differ in other columns, over rows with neighbouring values.

    A measurement gives about 1, even if the others follow it closely, since a neighbouring value
    is nearly the same. An identifier's neighbour is a stranger.
    """
    from scipy.stats import rankdata

    order = in_order(each)
    same = np.diff(each.values[order]) == 0
    starts = np.flatnonzero(~same[:-1] & same[1:]) + 1
    starts = starts[:: len(starts) // PAIRS + 1]
    if not others or len(starts) < FEWEST_UNNAMED / 2:
        return np.inf
    trios = order[[starts - 1, starts, starts + 1]]
    cells = np.dstack([np.nan_to_num(values[trios]) for values in others])[..., :MOST_WITNESSES]
    cells = cells[:, (cells[1] != cells[2]).any(1)]  # copies say nothing about this column
    if cells.shape[1] < FEWEST_UNNAMED / 2:
        return np.inf
    ranks = rankdata(cells.reshape(-1, cells.shape[2]), axis=0).reshape(cells.shape)
    between, within = np.square(np.diff(ranks, axis=0)).mean(1)
    # A column that the value settles, as a town does its latitude, is as usual for a category.
    telling = (within > 0) & (between > 0)
    if telling.sum() < 2:
        return np.inf
    doubt = 1 + 2 / np.sqrt(cells.shape[1])
    return float(doubt * within[telling].sum() / between[telling].sum())
