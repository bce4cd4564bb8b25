"""Any circuit as a `merlin.QuantumLayer`, with plain torch around it where MerLin needs that."""

from collections import OrderedDict
from collections.abc import Sequence

import merlin
import numpy as np
import perceval as pcvl
import torch
from torch import Tensor, nn

from photonas.errors import InputError
from photonas.optics.circuit import Circuit
from photonas.optics.convert.perceval import assemble
from photonas.optics.elements import Angle, angles_of


class FixedMap(nn.Module):
    """x · matrix + offsets."""

    matrix: Tensor
    offsets: Tensor

    def __init__(self, matrix: np.ndarray, offsets: Sequence[float], dtype: torch.dtype) -> None:
        super().__init__()
        self.register_buffer("matrix", torch.tensor(matrix, dtype=dtype), persistent=False)
        self.register_buffer("offsets", torch.tensor(offsets, dtype=dtype), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.matrix + self.offsets


class Chain(nn.Sequential):
    """A `Sequential` whose first stage may take no input."""

    def forward(self, *inputs: Tensor) -> Tensor:
        for stage in self:
            inputs = (stage(*inputs),)
        return inputs[0]


def build_layer(circuit: Circuit, weights: Sequence[Tensor], dtype: torch.dtype) -> nn.Module:
    """The bare layer where that is enough. Else it is the stage `quantum_layer` of a `Chain`."""
    names = [f"{name}#{n}" for name, size in circuit.weight_sizes for n in range(size)]
    parameters = {Angle.of_weight(n): pcvl.P(name) for n, name in enumerate(names)}
    fed: list[Angle] = []
    for angle in (angle for element in circuit.elements for angle in angles_of(element)):
        if angle.weights and angle not in parameters:
            raise InputError("On MerLin, an angle with a weight must be that weight alone.")
        if angle.inputs and angle not in parameters:
            parameters[angle] = pcvl.P(f"#input{len(fed)}")
            fed.append(angle)
    values = [[parameters.get(a, a.offset) for a in angles_of(each)] for each in circuit.elements]
    for own in values:
        named = [id(value) for value in own if isinstance(value, pcvl.Parameter)]
        if len(set(named)) < len(named):
            raise InputError("On MerLin, one splitter cannot have a parameter twice.")
    space, outputs = merlin.ComputationSpace[circuit.space.upper()], circuit.outputs
    kind = merlin.ModGrouping if circuit.grouping == "mod" else merlin.LexGrouping
    grouping = kind(circuit.ungrouped_outputs, outputs) if circuit.group_count else None
    if circuit.measurement != "probabilities":
        strategy = getattr(merlin.MeasurementStrategy, circuit.measurement)(space)
    elif circuit.detection:
        strategy = merlin.MeasurementStrategy.probs(space)
    else:
        strategy, grouping = merlin.MeasurementStrategy.probs(space, grouping), None
    # A longer prefix comes later, and so keeps its own parameters from a shorter one.
    prefixes = sorted(
        (name for name, _ in circuit.weight_sizes),
        key=lambda name: sum(name.startswith(other) for other, _ in circuit.weight_sizes),
    )
    layer = merlin.QuantumLayer(
        circuit=assemble(circuit, values),
        input_state=list(circuit.input_state),
        trainable_parameters=prefixes,
        input_parameters=["#input"] if fed else [],
        measurement_strategy=strategy,
        dtype=dtype,
    )
    known = dict(zip(names, (value for each in weights for value in each.tolist()), strict=True))
    for prefix, tensor in layer.named_parameters():
        order = layer.computation_process.converter.spec_mappings[prefix]
        tensor.data = torch.tensor([known[name] for name in order], dtype=dtype)
    stages = {
        "encoding": _encoding(fed, circuit.inputs, dtype),
        "quantum_layer": layer,
        "detection": _detection(circuit, dtype),
        "grouping": grouping,
    }
    needed = OrderedDict((name, stage) for name, stage in stages.items() if stage is not None)
    return layer if len(needed) == 1 else Chain(needed)


def _encoding(fed: list[Angle], inputs: int, dtype: torch.dtype) -> nn.Module | None:
    if fed == list(map(Angle.of_input, range(inputs))):
        return None
    matrix = np.zeros((inputs, len(fed)))
    for column, angle in enumerate(fed):
        for row, factor in angle.inputs:
            matrix[row, column] += factor
    return FixedMap(matrix, [angle.offset for angle in fed], dtype)


def _detection(circuit: Circuit, dtype: torch.dtype) -> nn.Module | None:
    if not circuit.detection:
        return None
    matrix = np.zeros((circuit.outcomes, circuit.ungrouped_outputs))
    for outcome, chances in enumerate(circuit.detection.chances):
        for reading, chance in chances:
            matrix[outcome, reading] += chance
    return FixedMap(matrix, [0.0], dtype)
