"""The circuit by which a device compares two samples."""

from dataclasses import replace

import numpy as np

from photonas.optics.circuit import Circuit
from photonas.optics.elements import (
    Angle,
    Element,
    Permutation,
    Shifter,
    Unitary,
    angles_of,
    matrix_of,
)


def there_and_back(circuit: Circuit) -> Circuit:
    """The circuit, and then its inverse. It takes the inputs of the first, then of the second."""
    back = (_inverse(element, circuit.inputs) for element in reversed(circuit.elements))
    return replace(circuit, elements=(*circuit.elements, *back), inputs=2 * circuit.inputs)


def _inverse(element: Element, shift: int) -> Element:
    """`shift` is added to the position of each input that it reads."""

    def undone(angle: Angle) -> Angle:
        return angle._replace(inputs=tuple((n + shift, f) for n, f in angle.inputs)).times(-1)

    if isinstance(element, Shifter):
        return Shifter(element.mode, undone(element.phi))
    if isinstance(element, Permutation):
        return Permutation(element.mode, tuple(np.argsort(element.order).tolist()))
    if isinstance(element, Unitary):
        return Unitary.of(element.mode, matrix_of(element).conj().T)
    splitter = element.as_rx()
    theta, tl, bl, tr, br = map(undone, angles_of(splitter))
    return splitter._replace(theta=theta, phi_tl=tr, phi_bl=br, phi_tr=tl, phi_br=bl)
