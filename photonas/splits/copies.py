"""Samples that are copies of each other, as opposed to equal by chance."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

CHANCE = 3
"""Equal rows are copies if there are this many times more pairs of them than chance would give."""
FEWEST_DISTINCT = 8
COMMON_ROW, COMMON_CELL = 0.02, 0.1
"""A row that is this frequent, and whose every cell is this frequent in other rows, is no copy."""


def keys(features: Iterable[NDArray]) -> NDArray[np.uint64]:
    """For each row a number that only equal rows share. `features` are the table's columns."""
    state = np.zeros(1, np.uint64)
    for values in features:
        bits = np.where(np.isnan(values), np.inf, values + 0.0).astype(np.float64).view(np.uint64)
        state = state + bits
        # SplitMix64's mixing, after which each bit depends on all the others.
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
        state += np.uint64(0x9E3779B97F4A7C15)
    return state


def image_keys(pixels: NDArray) -> NDArray[np.uint64]:
    """The same for images, whatever type their numbers have."""
    digests = (hashlib.sha1(np.ascontiguousarray(i, np.float32).data).digest()[:8] for i in pixels)
    return np.frombuffer(b"".join(digests), np.uint64)


def find(row_keys: NDArray, features: Iterable[NDArray]) -> NDArray | None:
    """For each row a number that its copies share, or None if there are no copies.

    `features` are the columns, and are gone through more than once.
    """
    ordered = np.sort(row_keys)
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    _, first, sets, sizes = np.unique(row_keys, True, True, True)
    if len(sizes) < FEWEST_DISTINCT or _is_coarse(features, sizes):
        return None
    common = _common(features, first, sizes)
    if (sizes[~common] == 1).all():
        return None
    return np.where(common[sets], len(sizes) + np.arange(len(sets)), sets)


def _is_coarse(features: Iterable[NDArray], sizes: NDArray) -> bool:
    """Whether the columns, were they independent, would give about as many equal rows."""
    rows = float(sizes.sum())
    pairs, chance, possible = (sizes * (sizes - 1.0)).sum() / 2, rows * (rows - 1) / 2, 1.0
    for values in _with_one_hot_joined(features):
        counts = np.unique(values, return_counts=True)[1]
        chance *= np.square(counts / rows).sum()
        possible *= len(counts)
        # Related columns agree more often than that, but then most possible rows occur.
        if CHANCE * chance < pairs and possible > 2 * len(sizes):
            return False
    return True


def _with_one_hot_joined(features: Iterable[NDArray]) -> Iterator[NDArray]:
    """Neighbouring columns of 0 and 1 that exclude each other are one category."""
    joined = None
    for number, values in enumerate(features, 1):
        if not ((values == 0) | (values == 1)).all():
            yield values
        elif joined is None or joined[values == 1].any():
            if joined is not None:
                yield joined
            joined = (values == 1) * number
        else:
            joined += (values == 1) * number
    if joined is not None:
        yield joined


def _common(features: Iterable[NDArray], first: NDArray, sizes: NDArray) -> NDArray[np.bool_]:
    """Which distinct rows are just a usual answer, such as all zeros."""
    common = sizes > max(COMMON_ROW * sizes.sum(), 5 * np.median(sizes))
    for values in features:
        if not common.any():
            break
        _, cells, counts = np.unique(values[first], return_inverse=True, return_counts=True)
        common &= counts[cells] > max(COMMON_CELL * len(first), 1)
    return common


def merged(first: NDArray | None, second: NDArray | None) -> NDArray | None:
    """Numbers from 0 that rows share if either numbering links them, also by way of other rows."""
    if first is None or second is None:
        either = second if first is None else first
        return None if either is None else np.unique(either, return_inverse=True)[1]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    start = first.max() + 1
    size = start + second.max() + 1
    links = coo_array((np.ones(len(first), bool), (first, start + second)), shape=(size, size))
    parts = connected_components(links, directed=False)[1]
    return np.unique(parts[first], return_inverse=True)[1]
