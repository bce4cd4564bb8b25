"""The circuits that the families `circuit`, `reservoir` and `kernel` choose among."""

from dataclasses import replace
from functools import lru_cache
from itertools import count, cycle
from typing import Literal

import numpy as np

from photonas.optics.circuit import Circuit, Measurement
from photonas.optics.elements import Angle, Element, Shifter, Splitter, Unitary
from photonas.optics.spaces import Space

InputState = Literal["spread", "packed", "bunched"]
Layout = Literal["stairs", "bricks", "triangle", "rectangle"]
Cell = Literal["phase", "full"]
DataModes = Literal["one", "alternate", "all"]


def input_state(kind: InputState, modes: int, photons: int) -> tuple[int, ...]:
    """Photons evenly from the first mode to the last, in the first modes, or in the middle one."""
    if kind == "spread" and photons > 1:
        sources = [round(k * (modes - 1) / (photons - 1)) for k in range(photons)]
    elif kind == "packed":
        sources = [k % modes for k in range(photons)]
    else:
        sources = [(modes - 1) // 2] * photons
    return tuple(map(sources.count, range(modes)))


def cells(layout: Layout, modes: int) -> list[int]:
    """The upper mode of each cell of one mesh, in order. The last two layouts are universal."""
    if layout == "stairs":
        return list(range(modes - 1))
    if layout == "triangle":
        return [top for diagonal in range(modes - 1) for top in range(diagonal, -1, -1)]
    columns = 2 if layout == "bricks" else modes
    return [top for column in range(columns) for top in range(column % 2, modes - 1, 2)]


def data_modes(kind: DataModes, modes: int) -> list[int]:
    """A phase on every mode would waste one: only differences count."""
    if kind == "one":
        return [(modes - 1) // 2]
    return list(range(0, modes, 2) if kind == "alternate" else range(modes - 1))


@lru_cache(maxsize=256)
def trained_meshes(
    state: tuple[int, ...],
    tops: tuple[int, ...],
    cell: Cell,
    fed: tuple[int, ...],
    uploads: int,
    inputs: int,
) -> Circuit:
    """A mesh, then `uploads` times a phase on each `fed` mode and another mesh.

    The phases take the inputs in turn, and start again when those run out. A cell is a trained
    phase before a splitter, whose reflectivity is trained too if the cell is `full`.
    """
    elements: list[Element] = []
    positions, features = count(), cycle(range(inputs))
    for block in range(uploads + 1):
        if block:
            elements += [Shifter(mode, Angle.of_input(next(features))) for mode in fed]
        for top in tops:
            elements.append(Shifter(top, Angle.of_weight(next(positions))))
            full = cell == "full"
            elements.append(
                Splitter(top, Angle.of_weight(next(positions))) if full else Splitter(top)
            )
    return Circuit(state, tuple(elements), inputs, (("angles", next(positions)),), "fock")


@lru_cache(maxsize=256)
def between_unitaries(
    state: tuple[int, ...], uploads: int, inputs: int, reference: bool, draw: int
) -> Circuit:
    """A random unitary, then `uploads` times the phases and the same unitary.

    A phase that all modes share has no effect. So with `reference`, a mode goes without one after
    each round of the inputs, or else the last mode does.
    """
    modes, features = len(state), cycle(range(inputs))
    period = min(inputs + 1, modes)
    fed = [mode for mode in range(modes) if (mode + 1) % period or not reference]
    elements: list[Element] = [unitary := Unitary.of(0, haar_unitary(modes, draw))]
    for _ in range(uploads):
        elements += [Shifter(mode, Angle.of_input(next(features))) for mode in fed]
        elements.append(unitary)
    return Circuit(state, tuple(elements), inputs, space="fock")


def haar_unitary(modes: int, draw: int) -> np.ndarray:
    """By Mezzadri's recipe. A run stores only `draw`, and numpy never changes this generator."""
    real, imaginary = np.random.RandomState(draw).standard_normal((2, modes, modes))
    q, r = np.linalg.qr(real + 1j * imaginary)
    return q * (r.diagonal() / np.abs(r.diagonal()))


@lru_cache(maxsize=256)
def measured(
    circuit: Circuit, space: Space, measurement: Measurement, outputs: int | None = None
) -> Circuit:
    return replace(circuit, space=space, measurement=measurement, group_count=outputs)
