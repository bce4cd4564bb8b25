"""The one way in which rows are divided: for the test, for validation and into folds."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from photonas.errors import InputError

Seed = int | tuple[int, ...]
Division = tuple[NDArray, NDArray]
"""The positions of the rows to train on, and of those that are held out."""

VALIDATION_SHARE = 0.2
CUTS = 20
"""With groups and time together, so many moments are tried as the start of the held rows."""


@dataclass(frozen=True, eq=False)
class Splitter:
    """No group has rows on both sides, and every held row is later than every training row.

    With groups and time together, that leaves some rows on neither side: the early rows of the
    held groups, and the late rows of the others.

    Attributes:
        strata: For each row a small whole number. Without time, they keep their shares.
        groups: For each row a whole number, which rows that belong together share.
        time: For each row a number that grows with time.
    """

    strata: NDArray
    groups: NDArray | None = None
    time: NDArray | None = None

    def __len__(self) -> int:
        return len(self.strata)

    def __getitem__(self, positions: NDArray | slice) -> Splitter:
        groups, time = (None if v is None else v[positions] for v in (self.groups, self.time))
        return Splitter(self.strata[positions], groups, time)

    @property
    def independent(self) -> bool:
        return self.groups is None and self.time is None

    @property
    def divisible(self) -> bool:
        """Whether some rows can be held out from the others."""
        return len(self) > 1 and all(v is None or np.ptp(v) > 0 for v in (self.groups, self.time))

    def order(self, seed: Seed) -> NDArray:
        """A shuffle in which every stretch of rows has the strata in nearly their true shares.

        Each stratum's first row comes before all others, so that even a short start holds them all.
        """
        shuffled = np.random.default_rng(seed).permutation(len(self))
        if not len(self):
            return shuffled
        by_stratum = shuffled[np.argsort(self.strata[shuffled], kind="stable")]
        places = [np.linspace(0, 1, count, endpoint=False) for count in np.bincount(self.strata)]
        return by_stratum[np.argsort(np.concatenate(places), kind="stable")]

    def hold_out(self, share: float, seed: Seed) -> Division:
        """All the rows that can be used, with about `share` of them held for the test."""
        if not share:
            return np.arange(len(self)), np.arange(0)
        if not self.independent:
            return self._divide(share, seed)
        from sklearn.model_selection import train_test_split

        strata = np.count_nonzero(np.bincount(self.strata))
        size = min(max(math.ceil(share * len(self)), strata), len(self) - strata)
        state = np.random.RandomState(seed)
        return tuple(
            train_test_split(
                np.arange(len(self)), test_size=size, stratify=self.strata, random_state=state
            )
        )

    def validation(self, train_rows: int, validation_rows: int, seed: Seed) -> Division:
        """At most so many rows on each side. Any start of either is a fair sample of it."""
        if self.independent:
            order = self.order(seed)
            return order[:train_rows], order[train_rows:][:validation_rows]
        wanted = max(min(validation_rows, len(self) - train_rows), 1)
        # Where rows are to spare, the held ones are drawn from more groups or a longer time.
        share = max(wanted / len(self), min(wanted / (wanted + train_rows), VALIDATION_SHARE))
        train, held = self._shuffled(self._divide(share, seed), seed)
        return train[:train_rows], held[:validation_rows]

    def folds(self, count: int, seed: Seed) -> list[Division]:
        """At most `count`, and no row is held twice. Any start of a side is a fair sample of it.

        With time, the latest rows are held first, and each fold trains on earlier rows only.
        """
        if self.independent:
            order = self.order(seed)
            stretches = np.array_split(np.arange(len(self)), min(count, len(self)))
            return [(np.delete(order, held), order[held]) for held in stretches[::-1]]
        self._require_divisible()
        if self.time is None:
            divisions = self._group_divisions(np.arange(1, count) / count, seed)
        else:
            divisions = self._forward_folds(self.time, count, seed)
        return [self._shuffled(division, seed) for division in divisions]

    def _require_divisible(self) -> None:
        if not self.divisible:
            raise InputError(
                "Too few groups or times are left to hold some rows out. Give more data, or "
                "--groups none or --time none."
            )

    def _shuffled(self, division: Division, seed: Seed) -> Division:
        train, held = (rows[self[rows].order(seed)] for rows in division)
        return train, held

    def _divide(self, share: float, seed: Seed) -> Division:
        self._require_divisible()
        if self.time is None:
            return self._group_divisions(np.array([1 - share]), seed)[0]
        if self.groups is not None:
            return _later_groups(self.groups, self.time, share, seed)
        late = self.time >= _cuts(self.time, np.array([1 - share]))[0]
        return np.flatnonzero(~late), np.flatnonzero(late)

    def _forward_folds(self, time: NDArray, count: int, seed: Seed) -> list[Division]:
        divisions: list[Division] = []
        rows = np.arange(len(self))
        for number in range(count):
            try:
                train, held = (rows[s] for s in self[rows]._divide(1 / (count + 1 - number), seed))
            except InputError:
                if not divisions:
                    raise
                break
            if divisions and not np.ptp(self.strata[train]):  # nothing is left to learn from
                break
            divisions.append((train, held))
            rows = np.flatnonzero(time < time[held].min())
        return divisions

    def _group_divisions(self, shares: NDArray, seed: Seed) -> list[Division]:
        """The groups are lined up and cut at these shares of the rows. Each part is held once."""
        assert self.groups is not None
        groups = np.unique(self.groups, return_inverse=True)[1]
        sizes = np.bincount(groups)
        line = _lined_up(groups, sizes, self.strata, np.random.default_rng(seed))
        filled = np.cumsum(sizes[line]) / len(self)
        if len(shares) >= len(line):
            shares = filled[:-1]
        ends = [0]
        for number, share in enumerate(shares):
            nearest = int(np.abs(filled - share).argmin()) + 1
            ends.append(min(max(nearest, ends[-1] + 1), len(line) - len(shares) + number))
        place = np.argsort(line)[groups]
        parts = [(place >= start) & (place < end) for start, end in pairwise([*ends, len(line)])]
        return [(np.flatnonzero(~held), np.flatnonzero(held)) for held in parts[::-1]]


def _lined_up(
    groups: NDArray, sizes: NDArray, strata: NDArray, rng: np.random.Generator
) -> NDArray:
    """The groups, shuffled so that each stratum is spread evenly along the line.

    scikit-learn's StratifiedGroupKFold loops over the groups in Python, and a table with a few
    copies has nearly a group for each row.
    """
    # A group counts for the stratum of one of its rows, which is most likely that of a rare one.
    draws = rng.exponential(np.bincount(strata)[strata])
    lowest = np.full(len(sizes), np.inf)
    np.minimum.at(lowest, groups, draws)
    chosen = draws == lowest[groups]
    stratum = np.empty(len(sizes), int)
    stratum[groups[chosen]] = strata[chosen]

    shuffled = rng.permutation(len(sizes))
    line = shuffled[np.argsort(stratum[shuffled], kind="stable")]
    totals, own = np.bincount(stratum, sizes), stratum[line]
    middles = np.cumsum(sizes[line]) - sizes[line] / 2 - (np.cumsum(totals) - totals)[own]
    return line[np.lexsort((rng.random(len(line)), middles / totals[own]))]


def _cuts(time: NDArray, shares: NDArray) -> NDArray:
    """The times that have most nearly these shares of the rows before them, and never none."""
    times, counts = np.unique(time, return_counts=True)
    before = np.cumsum(counts)[:-1] / len(time)
    return times[[np.abs(before - share).argmin() + 1 for share in shares]]


def _later_groups(groups: NDArray, time: NDArray, share: float, seed: Seed) -> Division:
    """The latest groups from some moment on, and the other groups before it.

    The moment and the number of groups are those that keep the most rows, in the wanted shares.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups)
    ranks = np.unique(time, return_inverse=True)[1]  # whole numbers, so that equal means tie
    ties = np.random.default_rng(seed).random(len(sizes))
    latest_first = np.lexsort((ties, -np.bincount(groups, ranks) / sizes))
    place = np.argsort(latest_first)[groups]
    best = (-1.0, 0.0, 0)
    for cut in np.unique(_cuts(time, np.append(np.arange(CUTS + 1) / CUTS, 1 - share))):
        late = time >= cut
        held = np.cumsum(np.bincount(place[late], minlength=len(sizes)))
        train = (~late).sum() - np.cumsum(np.bincount(place[~late], minlength=len(sizes)))
        kept = np.minimum(held / share, train / (1 - share))
        kept += (kept > 0) * (held + train) / (len(time) + 1)  # of two that tie, the fuller
        best = max(best, (kept.max(), cut, int(kept.argmax())))
    _, cut, last = best
    late, chosen = time >= cut, place <= last
    train, held = np.flatnonzero(~late & ~chosen), np.flatnonzero(late & chosen)
    if not (len(train) and len(held)):
        raise InputError(
            "No group has rows later than those of the others, so none can be held out. "
            "Give --groups none or --time none."
        )
    return train, held
