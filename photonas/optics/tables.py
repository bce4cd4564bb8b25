"""The index tables and the list of operations that every simulator follows to add the photons.

`cpu/permanents.py` states the recurrence. Level k is the states of k photons, as in `spaces.py`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from photonas.optics import spaces
from photonas.optics.circuit import Circuit, Noise
from photonas.optics.spaces import Space

INTERFERE, SQUARE, STRAY = range(3)
(KIND, PHOTON, LEVEL, SOURCE, SOURCE_GRAD, TARGET, TARGET_GRAD, ADDS, COLUMNS) = range(9)
"""The columns of an operation. LEVEL is the source's, and places are counted in real vectors.

ADDS: a STRAY adds to its target; an INTERFERE, going back, adds to its source's gradient.
"""
SIZE, FIRST, FAN_IN, FAN_OUT, PARENTS, CHILDREN, LEVEL_COLUMNS = range(7)
"""The columns of a level: its states, their start in `tails` and `factors`, the parents and the
children that each has, and the starts of those."""


@dataclass(frozen=True)
class Links:
    """Each state's parents, which have one photon less, and its children, which have one more.

    An entry is the relative's position in its level, shifted left by `mode_bits`, plus the mode in
    which the two differ. Entries are by rising mode. A bunched state's last parents may be −1.

    Attributes:
        tails: Unbunched, how many of the last three modes a state holds, or 0 for all. Else 0.
        factors: √Π tⱼ! for tⱼ photons in mode j. Empty where no state is bunched.
    """

    mode_bits: int
    levels: NDArray[np.int32]
    parents: NDArray[np.int32]
    children: NDArray[np.int32]
    tails: NDArray[np.int32]
    factors: NDArray[np.float64]

    def parents_of(self, level: int) -> NDArray[np.int32]:
        size, fan_in, start = self.levels[level, [SIZE, FAN_IN, PARENTS]]
        return self.parents[start : start + size * fan_in].reshape(size, fan_in)

    def children_of(self, level: int) -> NDArray[np.int32]:
        size, fan_out, start = self.levels[level, [SIZE, FAN_OUT, CHILDREN]]
        return self.children[start : start + size * fan_out].reshape(size, fan_out)

    def states_of(self, level: int) -> slice:
        """Where a level is in `tails` and `factors`."""
        return slice(self.levels[level, FIRST], self.levels[level, [FIRST, SIZE]].sum())


@lru_cache(maxsize=16)
def links(space: Space, modes: int, photons: int) -> Links:
    result, blocked = _empty_links(space, modes, photons), spaces.BLOCKED[space]
    bits = result.mode_bits
    without: list[NDArray] = []  # for each photon, every state's parent that lacks it
    stem_bases = np.zeros(0, np.int32)
    for k, (occupied, stems, bases) in enumerate(spaces.levels(space, modes, photons), 1):
        parents, children = result.parents_of(k), result.children_of(k - 1)
        own = np.arange(len(stems), dtype=np.int32)
        without.append(stems)
        found, repeats = np.zeros_like(own), np.zeros_like(own)
        for photon in range(k):
            mode = occupied[:, photon]
            if photon < k - 1:  # the stem's parent, with the last mode added again
                without[photon] = stem_bases[without[photon][stems]] + occupied[:, -1]
            children[without[photon], mode - blocked * photon] = own << bits | mode
            if blocked:
                parents[:, photon] = without[photon] << bits | mode
                continue
            repeats = np.where(mode == occupied[:, photon - 1], repeats + 1, 1)
            found += repeats == 1
            parents[own, found - 1] = without[photon] << bits | mode
            result.factors[result.states_of(k)] *= np.sqrt(repeats)
        if space == "unbunched" and modes >= 3:
            result.tails[result.states_of(k)] = (occupied[:, -3:] >= modes - 3).sum(1) % 3
        stem_bases = bases
    return result


def _empty_links(space: Space, modes: int, photons: int) -> Links:
    k = np.arange(photons + 1)
    sizes = np.array([spaces.state_count(space, modes, each) for each in range(photons + 1)])
    fan_in, fan_out = np.minimum(k, modes), (modes - spaces.BLOCKED[space] * k) * (k < photons)
    firsts, parents, children = (np.cumsum([0, *sizes * each]) for each in (1, fan_in, fan_out))
    columns = sizes, firsts[:-1], fan_in, fan_out, parents[:-1], children[:-1]
    return Links(
        spaces.mode_bits(modes),
        np.column_stack(columns).astype(np.int32),
        np.full(parents[-1], -1, np.int32),
        np.empty(children[-1], np.int32),
        np.zeros(firsts[-1], np.int32),
        np.ones(firsts[-1] if space == "fock" else 0),
    )


@dataclass(frozen=True)
class Program:
    """Operations on an arena of `size` vectors, whose first holds the vacuum's amplitude, 1.

    They leave the outcomes at `top`: as amplitudes if the photons are identical, else as weights.

    Attributes:
        chances: For each operation, the factor of a SQUARE.
        whole: What the outcomes' weights would add up to if none were dropped.
    """

    operations: NDArray[np.int32]
    chances: NDArray[np.float64]
    size: int
    top: int
    whole: float


def program_for(circuit: Circuit, noise: Noise) -> Program:
    return _program(circuit.space, circuit.modes, tuple(circuit.sources), math.sqrt(noise.hom))


@lru_cache(maxsize=16)
def _program(space: Space, modes: int, sources: tuple[int, ...], overlap: float) -> Program:
    """Unroll the tree over photons, without the branch that no photon can take."""
    operations: list[tuple[int, ...]] = []
    chances: dict[int, float] = {}
    size, photons = 0, len(sources)
    identical, distinct = overlap > 0, overlap < 1
    both = identical and distinct

    def reserve(level: int, parts: int) -> int:
        nonlocal size
        start = size
        size += parts * spaces.state_count(space, modes, level)
        return start

    def amplitudes(level: int) -> tuple[int, int]:
        """A value that is read once is overwritten by its gradient."""
        value = reserve(level, 2)
        return value, reserve(level, 2) if both else value

    def grow(photon: int, state: tuple[int, int], common: tuple[int, ...]) -> int:
        """`common` has the sources of the photons so far that interfere."""
        level = len(common)
        if photon == photons:
            if not distinct:
                return state[0]
            weights = reserve(level, 1)
            chances[len(operations)] = overlap**level / _orderings(common)
            operations.append((SQUARE, 0, level, *state, weights, weights, 0))
            return weights
        final = level + photons - photon
        if identical:
            larger = amplitudes(level + 1)
            operations.append((INTERFERE, photon, level, *state, *larger, both))
            result = grow(photon + 1, larger, (*common, sources[photon]))
        else:
            result = reserve(final, 1)
        if distinct:
            rest = grow(photon + 1, state, common)
            operations.append((STRAY, photon, final - 1, rest, rest, result, result, both))
        return result

    top = grow(0, amplitudes(0), ())
    factors = np.array([chances.get(number, 0.0) for number in range(len(operations))])
    whole = 1.0 if distinct else _orderings(sources)
    return Program(np.array(operations, np.int32), factors, size, top, whole)


def _orderings(sources: tuple[int, ...]) -> float:
    """Π sᵢ! for sᵢ photons in mode i."""
    return float(math.prod(math.factorial(sources.count(mode)) for mode in set(sources)))


@dataclass(frozen=True)
class Readout:
    """Outcome t adds `shares[t, k]` of its weight to output `targets[t, k]`, for each k.

    Attributes:
        total: What the outputs add up to: 1, or for mode expectations the number of photons.
    """

    targets: NDArray[np.int32]
    shares: NDArray[np.float64]
    total: int = 1


def readout_for(circuit: Circuit) -> Readout:
    if circuit.measurement == "mode_expectations":
        occupied = spaces.occupied_modes(circuit.space, circuit.modes, circuit.photons)
        return Readout(circuit.groups[occupied], np.ones(occupied.shape), circuit.photons)
    if circuit.detection:
        readings, chances = padded(circuit.detection.chances)
        return Readout(circuit.groups[readings], chances)
    return Readout(circuit.groups[:, None], np.ones((circuit.outcomes, 1)))


def padded(
    rows: Sequence[Sequence[tuple[int, float]]],
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Rows of (position, factor) pairs as two matrices. Short rows end in factors of 0."""
    width = max(map(len, rows), default=0)
    pairs = np.array([[*row, *[(0, 0.0)] * (width - len(row))] for row in rows])
    pairs = pairs.reshape(len(rows), width, 2)
    return pairs[..., 0].astype(np.int32), np.ascontiguousarray(pairs[..., 1])
