"""The sets of photon states that can be simulated, and their order.

A state of k photons is written as their k modes, rising, and states are in dictionary order, as in
MerLin. `fock` has every state, `unbunched` those with at most one photon in a mode, and `dual_rail`
those with at most one in each pair of modes (0, 1), (2, 3), ….
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Space = Literal["unbunched", "fock", "dual_rail"]

BLOCKED: dict[str, int] = {"fock": 0, "unbunched": 1, "dual_rail": 2}
"""The modes that one photon closes to the others."""


def state_count(space: Space, modes: int, photons: int) -> int:
    if space == "fock":
        return math.comb(modes + photons - 1, photons)
    if space == "dual_rail":
        return math.comb(modes // 2, photons) * 2**photons
    return math.comb(modes, photons)


def mode_bits(modes: int) -> int:
    return (modes - 1).bit_length()


class Level(NamedTuple):
    """The states of k photons. Each is a state of k − 1, its stem, and a last mode.

    Attributes:
        occupied: (state, k): the photons' modes.
        stems: Each state's, as a position in the level below.
        bases: Stem s with last mode j is state `bases[s] + j`.
    """

    occupied: NDArray[np.int16]
    stems: NDArray[np.int32]
    bases: NDArray[np.int32]


def levels(space: Space, modes: int, photons: int) -> Iterator[Level]:
    """For 1, 2, …, `photons` photons."""
    occupied, lowest = np.zeros((1, 0), np.int16), np.zeros(1, np.int32)
    for _ in range(photons):
        counts = modes - lowest
        stems = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        bases = np.cumsum(counts, dtype=np.int32) - modes
        last = np.arange(len(stems), dtype=np.int32) - bases[stems]
        occupied = np.column_stack([occupied[stems], last.astype(np.int16)])
        lowest = (last | 1) + 1 if space == "dual_rail" else last + BLOCKED[space]
        yield Level(occupied, stems, bases)


def occupied_modes(space: Space, modes: int, photons: int) -> NDArray[np.int16]:
    """(state, photon)."""
    *_, top = levels(space, modes, photons)
    return top.occupied


def photon_counts(space: Space, modes: int, photons: int) -> NDArray[np.int8]:
    """(state, mode)."""
    occupied = occupied_modes(space, modes, photons)
    counts = np.zeros((len(occupied), modes), np.int8)
    for column in occupied.T:
        counts[np.arange(len(counts)), column] += 1
    return counts
