"""The parts of a circuit, as plain data. Each acts on `mode` and, if it is wider, the next ones."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Terms = tuple[tuple[int, float], ...]
"""Pairs of a position, among all the weights or among the inputs, and a factor."""


class Angle(NamedTuple):
    """offset + Σ factor · weight + Σ factor · input, in radians."""

    offset: float = 0.0
    weights: Terms = ()
    inputs: Terms = ()

    @classmethod
    def of_weight(cls, position: int) -> Angle:
        return cls(weights=((position, 1.0),))

    @classmethod
    def of_input(cls, position: int, scale: float = 1.0) -> Angle:
        return cls(inputs=((position, scale),))

    @property
    def fixed(self) -> bool:
        return not (self.weights or self.inputs)

    def times(self, scale: float) -> Angle:
        weights, inputs = (tuple((n, scale * f) for n, f in terms) for terms in self[1:])
        return Angle(scale * self.offset, weights, inputs)

    def plus(self, other: Angle) -> Angle:
        return Angle(
            self.offset + other.offset, self.weights + other.weights, self.inputs + other.inputs
        )


ZERO = Angle()


class Shifter(NamedTuple):
    """Multiplies a mode's amplitude by exp(i·phi)."""

    mode: int
    phi: Angle


class Splitter(NamedTuple):
    """Perceval's `BS`, balanced by default. It has a phase at each port: `tl` is the top left."""

    mode: int
    theta: Angle = Angle(math.pi / 2)
    phi_tl: Angle = ZERO
    phi_bl: Angle = ZERO
    phi_tr: Angle = ZERO
    phi_br: Angle = ZERO
    convention: Literal["Rx", "Ry", "H"] = "Rx"

    def as_rx(self) -> Splitter:
        """The same matrix. The conventions differ by quarter turns at the two bottom ports."""
        if self.convention == "Rx":
            return self
        before = math.pi / 2 if self.convention == "Ry" else -math.pi / 2
        return self._replace(
            phi_bl=self.phi_bl.plus(Angle(before)),
            phi_br=self.phi_br.plus(Angle(-math.pi / 2)),
            convention="Rx",
        )


class Permutation(NamedTuple):
    """Light in the j-th of its modes leaves by the `order[j]`-th."""

    mode: int
    order: tuple[int, ...]


class Unitary(NamedTuple):
    """A fixed matrix. `rows[i][j]` is the amplitude to go from its j-th mode to its i-th."""

    mode: int
    rows: tuple[tuple[complex, ...], ...]

    @classmethod
    def of(cls, mode: int, matrix: Any) -> Unitary:
        return cls(mode, tuple(map(tuple, np.asarray(matrix, complex).tolist())))


Element = Shifter | Splitter | Permutation | Unitary


def angles_of(element: Element) -> tuple[Angle, ...]:
    if isinstance(element, Shifter):
        return (element.phi,)
    return element[1:6] if isinstance(element, Splitter) else ()


def width_of(element: Element) -> int:
    if isinstance(element, Shifter):
        return 1
    return 2 if isinstance(element, Splitter) else len(element[1])


def is_fixed(element: Element) -> bool:
    return all(angle.fixed for angle in angles_of(element))


def matrix_of(element: Element) -> NDArray[np.complex128]:
    """Of a fixed element, on its own modes."""
    if isinstance(element, Unitary):
        return np.array(element.rows, complex)
    if isinstance(element, Permutation):
        return np.eye(len(element.order), dtype=complex)[:, element.order]
    if isinstance(element, Shifter):
        return np.exp([[1j * element.phi.offset]])
    theta, *phases = (angle.offset for angle in angles_of(element.as_rx()))
    cos, i_sin = math.cos(theta / 2), 1j * math.sin(theta / 2)
    ports = np.exp(1j * np.array(phases))
    return ports[2:, None] * np.array([[cos, i_sin], [i_sin, cos]]) * ports[:2]


def product(parts: list[tuple[int, NDArray]], modes: int) -> NDArray[np.complex128]:
    """The matrix of parts, each a first mode and a matrix, that light meets in this order."""
    result = np.eye(modes, dtype=complex)
    for mode, matrix in parts:
        rows = slice(mode, mode + len(matrix))
        result[rows] = matrix @ result[rows]
    return result


def tuples(value: Any) -> Any:
    """JSON's nested lists as nested tuples."""
    return tuple(map(tuples, value)) if isinstance(value, list | tuple) else value


def element_to_json(element: Element) -> list[Any]:
    """The kind's name, then the fields. A complex number becomes a pair."""
    if isinstance(element, Unitary):
        return ["Unitary", element.mode, [[(z.real, z.imag) for z in row] for row in element.rows]]
    return [type(element).__name__, *element]


def element_from_json(stored: list[Any]) -> Element:
    kind, mode, *fields = tuples(stored)
    if kind == "Unitary":
        return Unitary(mode, tuple(tuple(complex(*pair) for pair in row) for row in fields[0]))
    if kind == "Permutation":
        return Permutation(mode, *fields)
    parts: list[Any] = [each if isinstance(each, str) else Angle(*each) for each in fields]
    return {"Shifter": Shifter, "Splitter": Splitter}[kind](mode, *parts)
