"""The questions that stop a run, where a guess about a column could give a false score."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from photonas.data import names
from photonas.data.options import DataOptions
from photonas.data.survey import ENOUGH_ROWS, Survey, Surveyed, counts_rows, places
from photonas.errors import InputError
from photonas.splits import groups, time
from photonas.splits.ties import Ties
from photonas.tasks.targets import Targets

IN_BLOCKS, LASTING = 0.25, 0.75
"""Labels that change less than this from row to row, where chance gives 1."""
FEWEST_GROUPS, FEWEST_ROWS = 6, 3
"""With fewer values, or fewer rows for each, a column is a category or a count."""
JUMP = 0.25
"""In squared distance, where two rows of one class differ by 1."""
MOST_ROWS = 20_000


def ask(survey: Survey, ties: Ties, targets: Targets, options: DataOptions) -> None:
    """Raise the first question that the options leave open. An array's columns are all features."""
    if survey.table.array:
        return
    questions = [_on_currents(survey, options)]
    if options.time is None and ties.time is None:
        questions.append(_on_time(survey, targets))
    questions.append(_on_counters(survey, targets))
    if options.groups is None and ties.groups is None:
        questions.append(_on_groups(survey, targets))
        if ties.time is None:
            questions.append(_on_neighbours(survey, targets))
    for question in chain(*questions):
        raise InputError(f"{survey.table.source}: {question}")


def _on_currents(survey: Survey, options: DataOptions) -> Iterator[str]:
    settled = survey.kept | places(survey.table, options.drop, "--drop")
    for place, each in enumerate(survey.found):
        grouped = options.groups and survey.table.find(options.groups) == place
        if groups.may_be_current(each) and not (place in settled or grouped):
            yield (
                "column 'Id' may be a measurement, such as a drain current, or an identifier. Give "
                "--keep Id for a measurement, or --drop Id for an identifier."
            )


def _on_time(survey: Survey, targets: Targets) -> Iterator[str]:
    possible = time.possible(survey)
    years = [each for each in possible if names.is_called(each.column.name, time.YEAR)]
    for each in possible:
        name, title = each.column.name, survey.table.title(each.column.position)
        named = names.is_time(name) or names.is_timestamp(name)
        if each.column.kind == "text":
            month = years and names.is_called(name, time.MONTH) and each.distinct > 2
            if month or ((named or names.is_period(name)) and _are_figures(each)):
                yield (
                    f"{title} is named like a time, and {each.texts[-1][:60]!r} cannot be read as "
                    "one. Write it as 2024-01-31 23:59:00 or as a number, name another column with "
                    "--time COLUMN, or give --time none if the order in time does not matter."
                )
        elif each.column.kind == "number" and (named or names.is_step(name) or time.is_clock(each)):
            counts = each.ordered or counts_rows(each)
            beyond_chance = min(LASTING, 1 - 3 / np.sqrt(len(targets.values)))
            lasting = named and _change(each, targets) < beyond_chance
            if each.distinct >= time.FEWEST_NUMBERS and (counts or lasting):
                yield (
                    f"{title} may say when each row was recorded, or be a variable that was set or "
                    f"measured. Give --time {name!r} to hold out the latest rows, or --time none "
                    "to make it a feature and split at random."
                )


def _are_figures(each: Surveyed) -> bool:
    """Many different texts with digits, unlike "lunch" and "dinner"."""
    some = each.texts[: groups.PAIRS]
    figures = sum(bool(re.search(r"\d", text)) for text in some)
    return each.distinct >= time.FEWEST_NUMBERS and figures > len(some) / 2


def _on_counters(survey: Survey, targets: Targets) -> Iterator[str]:
    for each in survey.features if targets.classes else ():
        name, place = each.column.name, each.column.position
        if place not in survey.kept and counts_rows(each) and _change(each, targets) < IN_BLOCKS:
            yield (
                f"{survey.table.title(place)} counts the rows, and in its order the classes come "
                f"in blocks. As a row number it would give the labels away: give --drop {name!r}. "
                f"If it is a swept variable, give --keep {name!r}."
            )


def _change(each: Surveyed, targets: Targets) -> float:
    """How much the labels of neighbours in this column's order differ, over any two labels."""
    from scipy.stats import rankdata

    labels = targets.values[groups.in_order(each)]
    if not np.ptp(labels):
        return 1.0
    if targets.classes:
        chance = 1 - np.square(np.bincount(labels) / len(labels)).sum()
        return float(np.mean(np.diff(labels) != 0) / chance)
    ranks = rankdata(labels)
    return float(np.square(np.diff(ranks)).mean() / (2 * ranks.var()))


def _on_groups(survey: Survey, targets: Targets) -> Iterator[str]:
    for each in groups.candidates(survey):
        name, place = each.column.name, each.column.position
        rows = np.flatnonzero(each.present)
        rows = rows[:: len(rows) // MOST_ROWS + 1]
        if place in survey.kept or not _divide_classes(each.values[rows], rows, targets):
            continue
        if _are_alike(each.values[rows], _measured(survey, rows, targets, each)):
            yield (
                f"the {each.distinct:,} values of {survey.table.title(place)} each have one label, "
                "and rows that share a value are much alike. If they are specimens or the like, "
                f"give --groups {name!r}, so that the score holds for new ones. If it is an "
                f"ordinary feature, give --keep {name!r}."
            )


def _on_neighbours(survey: Survey, targets: Targets) -> Iterator[str]:
    """Repeated measurements that stand together, with a jump from one specimen to the next."""
    if not targets.classes:  # a sweep of a few settings looks the same
        return
    rows = np.arange(min(len(survey.table), MOST_ROWS))
    measured = _measured(survey, rows, targets)
    if measured.shape[1] < 3 or len(rows) < ENOUGH_ROWS:
        return
    steps = np.square(np.diff(measured, axis=0)).mean(1) / 2
    jumps = (steps > JUMP) | (np.diff(targets.values[rows]) != 0)
    runs = np.append(0, np.cumsum(jumps))
    # Exact copies are kept together anyway.
    if not (0 < np.median(steps) < JUMP / 2 and _divide_classes(runs, rows, targets)):
        return
    # The steps of a sweep add up to more than noise does.
    if np.square(_about_means(measured, runs)).mean() < 2 * steps[~jumps].mean():
        yield (
            f"the rows come in runs of near copies with one label, such as rows "
            f"{survey.table.rows[0]} to {survey.table.rows[jumps.argmax()]}, so a random split "
            "would test on what was trained on. Add a column that says which specimen each row is "
            "of, and give --groups COLUMN. If the rows are independent, give --groups none."
        )


def _divide_classes(values: NDArray, rows: NDArray, targets: Targets) -> bool:
    """Whether each value has several rows and one label, and a class has several values."""
    found, first, codes = np.unique(values, return_index=True, return_inverse=True)
    labels, fewest = targets.values[rows], max(FEWEST_GROUPS, 2 * len(targets.classes or ()))
    several = fewest <= len(found) <= len(rows) / FEWEST_ROWS
    return bool(several and (labels == labels[first][codes]).all())


def _are_alike(values: NDArray, measured: NDArray) -> bool:
    """Whether the rows that share a value are much alike in two measurements or more."""
    found, codes = np.unique(values, return_inverse=True)
    within = np.square(_about_means(measured, codes)).sum(0) / (len(values) - len(found))
    # A column that the value settles, as a town does its latitude, is as usual for a category.
    return bool(np.count_nonzero((within > 1e-12) & (within < groups.ALIKE)) >= 2)


def _measured(
    survey: Survey, rows: NDArray, targets: Targets, beside: Surveyed | None = None
) -> NDArray:
    """The ranks of some measurements, scaled to a variance of 1 within the classes."""
    from scipy.stats import rankdata

    others = [each.values[rows] for each in groups.measurements(survey) if each is not beside]
    table = np.column_stack([np.empty((len(rows), 0)), *others])[:, : groups.MOST_WITNESSES]
    classes = targets.values[rows] if targets.classes else np.zeros(len(rows), int)
    ranks = _about_means(rankdata(np.nan_to_num(table), axis=0), classes)
    spread = ranks.std(0)
    return ranks[:, spread > 0] / spread[spread > 0]


def _about_means(table: NDArray, codes: NDArray) -> NDArray:
    """Each row less the mean of the rows with its code."""
    sums = np.zeros((codes.max() + 1, table.shape[1]))
    np.add.at(sums, codes, table)
    return table - sums[codes] / np.bincount(codes)[codes, None]
