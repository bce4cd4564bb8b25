"""The same circuits on MerLin. Importing this takes seconds, so only those who ask for it do."""

from collections.abc import Sequence
from typing import Any

import merlin
import perceval
import torch
from torch import Tensor, nn

from photonas.draws import own_draws
from photonas.errors import InputError
from photonas.optics.circuit import IDEAL, Circuit, Noise
from photonas.optics.convert.to_merlin import build_layer
from photonas.optics.cpu.simulator import draw_shots
from photonas.optics.function import survival
from photonas.optics.mesh import MeshCircuit
from photonas.optics.plan import plan_for

SIMPLE_MODES = 20
"""The most that `QuantumLayer.simple` accepts."""


class Reuploading(nn.Module):
    """A `CircuitBuilder` layer that is given the same phases at every upload, then grouped."""

    def __init__(self, circuit: MeshCircuit, dtype: torch.dtype, noise: Noise = IDEAL) -> None:
        super().__init__()
        builder = merlin.CircuitBuilder(n_modes=circuit.modes)
        for block in range(circuit.uploads + 1):
            if block:
                builder.add_angle_encoding(modes=list(range(circuit.inputs)), name="input")
            for mesh in range(circuit.depth):
                # MerLin matches parameters by prefix, so no name may begin another.
                builder.add_entangling_layer(name=f"block{block}mesh{mesh}x")
        self.uploads, self.output_size = circuit.uploads, circuit.outputs
        # MerLin has distinguishable photons only in the full Fock space.
        space = merlin.ComputationSpace.FOCK if noise.hom < 1 else merlin.ComputationSpace.UNBUNCHED
        flaws = {"indistinguishability": noise.hom} if noise.hom < 1 else {}
        flaws |= {"phase_error": noise.phase_error} if noise.phase_error else {}
        self.quantum_layer = merlin.QuantumLayer(
            input_size=circuit.inputs * circuit.uploads,
            builder=builder,
            input_state=list(circuit.input_state),
            measurement_strategy=merlin.MeasurementStrategy.probs(space),
            noise=perceval.NoiseModel(**flaws) if flaws else None,
            dtype=dtype,
        )
        keys = list(map(tuple, self.quantum_layer.output_keys))
        kept = (position for position, key in enumerate(keys) if max(key) == 1)
        self.unbunched = sorted(kept, key=keys.__getitem__, reverse=True)
        grouping = merlin.ModGrouping if circuit.grouping == "mod" else merlin.LexGrouping
        self.post_processing = grouping(circuit.outcomes, circuit.outputs)

    def forward(self, phases: Tensor) -> Tensor:
        weights = self.quantum_layer(phases.repeat(1, self.uploads))[:, self.unbunched]
        return self.post_processing(weights / weights.sum(1, keepdim=True))


class MerlinLayer(nn.Module):
    """A `PhotonicLayer`'s circuit, weights and noise, computed by MerLin: `--simulator merlin`."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.circuit, self.noise = layer.circuit, layer.noise
        self.merlin = build(layer.circuit, layer.weights, layer.weights[0], layer.noise)

    def forward(self, phases: Tensor) -> Tensor:
        exact = self.merlin(phases)
        if not self.noise.shots:  # MerLin ignores its own `shots` while training
            return exact
        drawn = draw_shots(exact.numpy(force=True), self.noise.shots, int(torch.randint(2**62, ())))
        return exact + (torch.from_numpy(drawn).to(exact.device) - exact).detach()

    def survival(self, phases: Tensor) -> Tensor:
        """From our kernels: MerLin's unbunched space does not tell what it dropped."""
        plan = plan_for(self.circuit, self.noise)
        weights = nn.utils.parameters_to_vector(self.parameters()).split(plan.weight_sizes)
        return survival(plan, phases.to(weights[0].dtype), weights)


def build(
    circuit: Circuit | MeshCircuit, weights: Sequence[Tensor], like: Tensor, noise: Noise = IDEAL
) -> nn.Module:
    """A MerLin layer with these weights, in the precision of `like` and on its device."""
    with own_draws(0):
        if isinstance(circuit, Circuit):
            if noise.hom < 1 or noise.phase_error:
                raise InputError("On MerLin, only the built-in meshes take hom and phase_error.")
            return build_layer(circuit, weights, like.dtype).to(like.device)
        simple = circuit == MeshCircuit.of(circuit.inputs, circuit.outputs)
        if simple and circuit.modes <= SIMPLE_MODES and noise.hom == 1 and not noise.phase_error:
            layer = merlin.QuantumLayer.simple(circuit.inputs, circuit.outputs, dtype=like.dtype)
        else:
            layer = Reuploading(circuit, like.dtype, noise)
    nn.utils.vector_to_parameters(torch.cat(list(weights)).detach().cpu(), layer.parameters())
    return layer.to(like.device)
