"""The same circuits on MerLin. Importing this takes seconds, so only those who ask for it do."""

import merlin
import torch
from torch import Tensor, nn

from photonas.errors import InputError
from photonas.optics.circuit import Circuit

SIMPLE_MODES = 20
"""The most that `QuantumLayer.simple` accepts."""


class Reuploading(nn.Module):
    """A `CircuitBuilder` layer that is given the same phases at every upload, then grouped."""

    def __init__(self, circuit: Circuit, dtype: torch.dtype) -> None:
        super().__init__()
        builder = merlin.CircuitBuilder(n_modes=circuit.modes)
        for block in range(circuit.uploads + 1):
            if block:
                builder.add_angle_encoding(modes=list(range(circuit.inputs)), name="input")
            for mesh in range(circuit.depth):
                # MerLin matches parameters by prefix, so no name may begin another.
                builder.add_entangling_layer(name=f"block{block}mesh{mesh}x")
        self.uploads, self.output_size = circuit.uploads, circuit.outputs
        self.quantum_layer = merlin.QuantumLayer(
            input_size=circuit.inputs * circuit.uploads,
            builder=builder,
            input_state=[int(mode in circuit.sources) for mode in range(circuit.modes)],
            measurement_strategy=merlin.MeasurementStrategy.probs(
                merlin.ComputationSpace.UNBUNCHED
            ),
            dtype=dtype,
        )
        grouping = merlin.ModGrouping if circuit.grouping == "mod" else merlin.LexGrouping
        self.post_processing = grouping(circuit.outcomes, circuit.outputs)

    def forward(self, phases: Tensor) -> Tensor:
        return self.post_processing(self.quantum_layer(phases.repeat(1, self.uploads)))


def build(circuit: Circuit, left: Tensor, right: Tensor) -> nn.Module:
    """A MerLin layer with these weights. Its parameters, joined in order, are left and right."""
    with torch.random.fork_rng(devices=[]):
        if circuit == Circuit.of(circuit.inputs, circuit.outputs) and circuit.modes <= SIMPLE_MODES:
            layer = merlin.QuantumLayer.simple(circuit.inputs, circuit.outputs, dtype=left.dtype)
        else:
            layer = Reuploading(circuit, left.dtype)
    nn.utils.vector_to_parameters(torch.cat([left, right]).detach().cpu(), layer.parameters())
    return layer.to(left.device)


def read_simple(layer: nn.Module) -> tuple[Circuit, Tensor, Tensor]:
    """The circuit and the two meshes' weights of a layer from `QuantumLayer.simple`."""
    quantum = getattr(layer, "quantum_layer", layer)
    weights = dict(layer.named_parameters(prefix="" if quantum is not layer else "quantum_layer"))
    names = ["quantum_layer.LI_simple", "quantum_layer.RI_simple"]
    if not isinstance(quantum, merlin.QuantumLayer) or list(weights) != names:
        raise InputError("from_merlin takes a layer made by QuantumLayer.simple.")
    circuit = Circuit.of(quantum.input_size, layer.output_size)  # type: ignore[arg-type]
    if quantum.computation_space != merlin.ComputationSpace.UNBUNCHED:
        raise InputError("from_merlin takes a layer in MerLin's default, unbunched space.")
    return circuit, weights[names[0]], weights[names[1]]
