"""Our circuits in Perceval's terms."""

from typing import Any

from torch import nn

from photonas.optics.circuit import Circuit
from photonas.optics.convert.perceval import to_perceval as to_perceval
from photonas.optics.mesh import MeshCircuit


def trained_phases(layer: Any) -> list[float]:
    """Of our layer or MerLin's, in the order that `to_perceval` takes them."""
    weights = list(layer.parameters())
    return nn.utils.parameters_to_vector(weights).tolist() if weights else []


def input_state(circuit: Circuit | MeshCircuit) -> list[int]:
    return list(circuit.input_state)
