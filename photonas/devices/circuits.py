"""Our circuits in Perceval's terms."""

from collections.abc import Sequence
from typing import Any

import perceval as pcvl
from torch import nn

from photonas.optics.circuit import Circuit


def trained_phases(layer: Any) -> list[float]:
    """Of our layer or MerLin's, in the order that light meets them."""
    return nn.utils.parameters_to_vector(layer.parameters()).tolist()


def to_perceval(circuit: Circuit, weights: Sequence[float], inputs: Sequence[Any]) -> pcvl.Circuit:
    """`inputs` are one sample's phases, or Perceval parameters that stand for them."""
    result, phases = pcvl.Circuit(circuit.modes), iter(weights)
    for block in range(circuit.uploads + 1):
        for mode, phase in enumerate(inputs if block else ()):
            result.add(mode, pcvl.PS(phase))
        for top in circuit.cells:
            for _ in range(2):
                result.add(top, pcvl.BS()).add(top, pcvl.PS(next(phases)))
    return result


def input_state(circuit: Circuit) -> list[int]:
    return [int(mode in circuit.sources) for mode in range(circuit.modes)]
