"""The index tables and the list of operations that the kernels follow. See `permanents.py`."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from photonas.optics.circuit import Circuit, Noise

MODE_BITS = 5
"""A table entry is a subset's position in its level, shifted left by this, plus a mode."""

INTERFERE, SQUARE, STRAY = range(3)
(KIND, PHOTON, LEVEL, SOURCE, SOURCE_GRAD, TARGET, TARGET_GRAD, ADDS, COLUMNS) = range(9)
"""The columns of an operation. LEVEL is the source's, and places are counted in real vectors.

ADDS: a STRAY adds to its target; an INTERFERE, going back, adds to its source's gradient.
"""


@dataclass(frozen=True)
class Subsets:
    """Level k lists the k-subsets of the modes, in `itertools.combinations` order.

    Between levels k and k + 1, from `starts[k]` on, `parents` has k + 1 entries for each larger
    subset, and `children` has modes − k entries for each smaller one, by rising mode.
    From `firsts[k]` on, `tails` has how many of the last three modes a subset holds, or 0 for all.
    """

    sizes: NDArray[np.int32]
    starts: NDArray[np.int32]
    parents: NDArray[np.int32]
    children: NDArray[np.int32]
    firsts: NDArray[np.int32]
    tails: NDArray[np.int32]


@lru_cache(maxsize=16)
def subsets(modes: int, photons: int) -> Subsets:
    sizes = [math.comb(modes, k) for k in range(photons + 1)]
    starts = np.cumsum([0] + [k * sizes[k] for k in range(1, photons + 1)])
    parents, children = np.empty((2, starts[-1]), np.int32)
    # With mode 0 as the highest bit, the masks of a level descend.
    bits = 1 << np.arange(modes - 1, -1, -1)
    below = np.zeros(1, np.int64)
    tails = [np.zeros(1, np.uint8)]
    for k in range(photons):
        above = -np.sort(np.concatenate([-(below[below & (2 * b - 1) == 0] | b) for b in bits]))
        down = parents[starts[k] : starts[k + 1]].reshape(len(above), -1)
        up = children[starts[k] : starts[k + 1]].reshape(len(below), -1)
        for mode, bit in enumerate(bits):
            # Adding a mode keeps the order, so the i-th subset without it gives the i-th with it.
            small, large = np.flatnonzero(below & bit == 0), np.flatnonzero(above & bit)
            earlier = np.bitwise_count(below[small] & -bit)
            down[large, earlier] = small << MODE_BITS | mode
            up[small, mode - earlier] = large << MODE_BITS | mode
        below = above
        tails.append(np.bitwise_count(above & 7) % 3 * (modes >= 3))
    tables = sizes, starts, parents, children, np.cumsum([0, *sizes]), np.concatenate(tails)
    return Subsets(*(np.asarray(table, np.int32) for table in tables))


@dataclass(frozen=True)
class Program:
    """Operations on an arena of `size` vectors, whose first holds the vacuum's amplitude, 1.

    They leave the outcomes at `top`: as amplitudes if the photons are identical, else as weights.
    """

    operations: NDArray[np.int32]
    size: int
    top: int


def program_for(circuit: Circuit, noise: Noise) -> Program:
    return _program(circuit.modes, circuit.photons, identical=noise.hom > 0, distinct=noise.hom < 1)


@lru_cache(maxsize=16)
def _program(modes: int, photons: int, *, identical: bool, distinct: bool) -> Program:
    """Unroll the tree over photons, without the branch that no photon can take."""
    operations: list[tuple[int, ...]] = []
    size = 0
    both = identical and distinct

    def reserve(level: int, parts: int) -> int:
        nonlocal size
        size += parts * math.comb(modes, level)
        return size - parts * math.comb(modes, level)

    def amplitudes(level: int) -> tuple[int, int]:
        """A value that is read once is overwritten by its gradient."""
        value = reserve(level, 2)
        return value, reserve(level, 2) if both else value

    def grow(photon: int, state: tuple[int, int], level: int) -> int:
        if photon == photons:
            if not distinct:
                return state[0]
            weights = reserve(level, 1)
            operations.append((SQUARE, 0, level, *state, weights, weights, 0))
            return weights
        final = level + photons - photon
        if identical:
            larger = amplitudes(level + 1)
            operations.append((INTERFERE, photon, level, *state, *larger, both))
            result = grow(photon + 1, larger, level + 1)
        else:
            result = reserve(final, 1)
        if distinct:
            rest = grow(photon + 1, state, level)
            operations.append((STRAY, photon, final - 1, rest, rest, result, result, both))
        return result

    top = grow(0, amplitudes(0), 0)
    return Program(np.array(operations, np.int32), size, top)
