"""A circuit's elements, reduced to the four moves that every simulator makes on a single photon.

A rotor is exp(i·angle). With the rotors r and q, and r = c + i·s:

    PHASE   mode t is multiplied by r
    TURN    modes t and t + 1 are multiplied by [[c, i·s], [i·s, c]]
    CELL    a Mach-Zehnder cell: a balanced TURN, the PHASE r, a balanced TURN, the PHASE q
    MATRIX  some modes from t on are multiplied by a fixed unitary

Fixed elements are multiplied out, here and once, where that saves work.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from photonas.optics.circuit import Circuit
from photonas.optics.elements import (
    ZERO,
    Angle,
    Element,
    Shifter,
    Splitter,
    is_fixed,
    matrix_of,
    product,
    width_of,
)

PHASE, TURN, CELL, MATRIX = range(4)
NONE, BALANCED = -1, -2
"""In place of a rotor in `Layers`: the angles 0 and π/4."""


@dataclass(frozen=True)
class Layers:
    """The moves side by side, for torch and a GPU. The first three tables are (layer, mode).

    In a layer, each mode TURNs with its partner and takes a PHASE. Then comes the layer's matrix.

    Attributes:
        matrices: Each layer's, as a position in `dense`, or NONE.
        dense: (matrix, mode, mode).
    """

    partners: NDArray[np.int32]
    turns: NDArray[np.int32]
    phases: NDArray[np.int32]
    matrices: NDArray[np.int32]
    dense: NDArray[np.complex128]


class Route:
    """`shaken` says that each phase shifter has a random error, so that none is fixed.

    Attributes:
        start: The matrix of the fixed elements that come first.
        moves: Each is a kind, the mode t, and a position in `angles` or in `matrices`.
        angles: Of the rotors, in the order that light meets them.
        shaken: For each angle, whether it has a random error.
    """

    def __init__(self, circuit: Circuit, shaken: bool) -> None:
        self.modes, self.weight_count, self._shaken = circuit.modes, circuit.weight_count, shaken
        self.inputs = circuit.inputs
        self.start = np.eye(self.modes, dtype=complex)
        self.moves: list[tuple[int, int, int]] = []
        self.angles: list[Angle] = []
        self.shaken: list[bool] = []
        self.matrices: list[NDArray] = []
        for fixed, run in groupby(_in_cells(circuit.elements), self._is_fixed):
            parts = list(run)
            if not (fixed and self._multiply_out([each for part in parts for each in part])):
                for part in parts:
                    self._add(part)

    @property
    def differs(self) -> list[bool]:
        """For each angle, whether it differs between samples."""
        return [
            bool(a.inputs) or shaken for a, shaken in zip(self.angles, self.shaken, strict=True)
        ]

    def terms(self) -> list[list[tuple[int, float]]]:
        """For each angle, (position, factor) pairs. The inputs are counted after the weights."""
        return [
            [*angle.weights, *((self.weight_count + n, factor) for n, factor in angle.inputs)]
            for angle in self.angles
        ]

    def uses(self) -> list[list[tuple[int, float]]]:
        """For each weight, and then each input, (angle, factor) pairs."""
        uses: list[list[tuple[int, float]]] = [[] for _ in range(self.weight_count + self.inputs)]
        for angle, terms in enumerate(self.terms()):
            for position, factor in terms:
                uses[position].append((angle, factor))
        return uses

    def layers(self) -> Layers:
        """Each move comes as early as it can. A layer has three beats: TURN, PHASE and MATRIX."""
        free, placed, dense = [0] * self.modes, [], []
        for kind, mode, which in self._without_cells():
            if kind == MATRIX:
                touched, beat = range(self.modes), 2
                dense.append(product([(mode, self.matrices[which])], self.modes))
                which = len(dense) - 1
            else:
                touched, beat = (
                    (range(mode, mode + 2), 0) if kind == TURN else (range(mode, mode + 1), 1)
                )
            layer = -(-(max(free[each] for each in touched) - beat) // 3)
            for each in touched:
                free[each] = 3 * layer + beat + 1
            placed.append((kind, layer, mode, which))
        count = -(-max(free) // 3)
        partners = np.tile(np.arange(self.modes, dtype=np.int32), (count, 1))
        turns, phases = np.full((2, count, self.modes), NONE, np.int32)
        matrices = np.full(count, NONE, np.int32)
        for kind, layer, mode, which in placed:
            if kind == TURN:
                partners[layer, mode : mode + 2] = mode + 1, mode
                turns[layer, mode : mode + 2] = which
            elif kind == PHASE:
                phases[layer, mode] = which
            else:
                matrices[layer] = which
        stacked = np.array(dense, complex).reshape(-1, self.modes, self.modes)
        return Layers(partners, turns, phases, matrices, stacked)

    def _without_cells(self) -> Iterator[tuple[int, int, int]]:
        for kind, mode, which in self.moves:
            if kind == CELL:
                yield from ((TURN, mode, BALANCED), (PHASE, mode, which))
                yield from ((TURN, mode, BALANCED), (PHASE, mode, which + 1))
            else:
                yield kind, mode, which

    def _is_fixed(self, part: Sequence[Element]) -> bool:
        if self._shaken and isinstance(part[-1], Shifter):
            return False
        return all(map(is_fixed, reversed(part)))

    def _multiply_out(self, run: list[Element]) -> bool:
        """Add a run of fixed elements as one matrix, unless that would be more work."""
        first = min(each.mode for each in run) if self.moves else 0
        end = max(each.mode + width_of(each) for each in run) if self.moves else self.modes
        if self.moves and sum(width_of(each) ** 2 for each in run) < (end - first) ** 2:
            return False
        matrix = product([(each.mode - first, matrix_of(each)) for each in run], end - first)
        if self.moves:
            self._add_matrix(first, matrix)
        else:
            self.start = matrix
        return True

    def _add(self, part: Sequence[Element]) -> None:
        element, mode = part[0], part[0].mode
        shifters = [each.phi for each in part if isinstance(each, Shifter)]
        if shifters:
            self._add_rotors(CELL if len(part) > 1 else PHASE, mode, shifters, self._shaken)
        elif isinstance(element, Splitter):
            rx = element.as_rx()
            for kind, offset, angle in (
                (PHASE, 0, rx.phi_tl),
                (PHASE, 1, rx.phi_bl),
                (TURN, 0, rx.theta.times(0.5)),
                (PHASE, 0, rx.phi_tr),
                (PHASE, 1, rx.phi_br),
            ):
                if angle != ZERO:
                    self._add_rotors(kind, mode + offset, [angle], False)
        else:
            self._add_matrix(mode, matrix_of(element))

    def _add_rotors(self, kind: int, mode: int, angles: list[Angle], shaken: bool) -> None:
        self.moves.append((kind, mode, len(self.angles)))
        self.angles += angles
        self.shaken += [shaken] * len(angles)

    def _add_matrix(self, mode: int, matrix: NDArray) -> None:
        self.moves.append((MATRIX, mode, len(self.matrices)))
        self.matrices.append(matrix)


def _in_cells(elements: Sequence[Element]) -> Iterator[Sequence[Element]]:
    """The four elements of each Mach-Zehnder cell together, and the others one by one."""
    position = 0
    while position < len(elements):
        four, mode = elements[position : position + 4], elements[position].mode
        is_cell = (
            len(four) == 4
            and four[0] == four[2] == Splitter(mode)
            and all(isinstance(each, Shifter) and each.mode == mode for each in four[1::2])
        )
        yield four if is_cell else four[:1]
        position += 4 if is_cell else 1
