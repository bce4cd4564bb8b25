"""A circuit as a torch module."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import torch
from torch import Tensor, nn

from photonas.errors import InputError, not_a_tensor
from photonas.optics.circuit import IDEAL, Circuit, Grouping, Measurement, Noise
from photonas.optics.function import simulate, survival
from photonas.optics.mesh import MeshCircuit
from photonas.optics.plan import Plan, plan_for
from photonas.optics.spaces import Space
from photonas.optics.superposition import superpose


class PhotonicLayer(nn.Module):
    """Phases in, probabilities out: a linear-optical circuit, on a fast simulator.

    By default it is the circuit of MerLin's `QuantumLayer.simple`. For any other, see
    `from_merlin`, `from_perceval` and `from_circuit`.

    Args:
        input_size: The number of phases.
        output_size: The number of groups that the outcomes are summed into. None returns them all.
        modes: By default one more than the inputs.
        photons: By default one in every other mode.
        depth: Meshes before, between and after the uploads.
        uploads: How many times the input phases are applied.
        grouping: `mod` or `lex`, as MerLin's `ModGrouping` and `LexGrouping`.
        noise: The device's flaws. Its random draws follow `torch.manual_seed`.
    """

    _like: Tensor
    input_amplitudes: Tensor | None
    """(..., state, 2): the real and imaginary parts of an input state that is a superposition."""

    def __init__(
        self,
        input_size: int,
        output_size: int | None = None,
        *,
        modes: int | None = None,
        photons: int | None = None,
        depth: int = 1,
        uploads: int = 1,
        grouping: Grouping = "mod",
        noise: Noise = IDEAL,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        if not isinstance(input_size, Integral):
            raise InputError(
                "PhotonicLayer's first argument is the number of input phases. For a circuit or a "
                "unitary of your own, use PhotonicLayer.from_perceval."
            )
        shape: Any = {"modes": modes, "photons": photons, "depth": depth, "uploads": uploads}
        circuit = MeshCircuit.of(input_size, output_size, grouping=grouping, **shape)
        self._build(circuit, noise, None, device, dtype)

    def _build(
        self,
        circuit: Circuit | MeshCircuit,
        noise: Noise,
        weights: Sequence[Tensor] | None,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__()
        circuit.check_memory(noise)
        self.plan: Plan = plan_for(circuit, noise)
        self.input_size, self.output_size = circuit.inputs, circuit.outputs
        self._names, sizes = [name for name, _ in circuit.weight_sizes], self.plan.weight_sizes
        if weights is None:
            weights = [math.pi * torch.randn(size, device=device, dtype=dtype) for size in sizes]
        if [each.shape for each in weights] != [(size,) for size in sizes]:
            raise InputError(f"The circuit needs weight tensors of the lengths {sizes}.")
        self.register_buffer("input_amplitudes", None, persistent=False)
        # Follows `.to`, so that a layer without weights has a precision and a device too.
        like = weights[0].detach() if weights else torch.empty(0)
        self.register_buffer("_like", like.new_empty(1, 0).to(device, dtype), persistent=False)
        for name, values in zip(self._names, weights, strict=True):
            if not name or "." in name or hasattr(self, name):
                raise InputError(f"A PhotonicLayer cannot have weights named {name!r}.")
            self.register_parameter(name, nn.Parameter(values.detach().to(device, dtype).clone()))

    @classmethod
    def from_circuit(
        cls,
        circuit: Circuit | MeshCircuit,
        noise: Noise = IDEAL,
        *,
        weights: Sequence[Tensor] | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> PhotonicLayer:
        """`weights` are copied, in the order of `circuit.weight_sizes`. None draws them."""
        layer = cls.__new__(cls)
        layer._build(circuit, noise, weights, device, dtype)
        return layer

    @classmethod
    def from_merlin(cls, layer: nn.Module) -> PhotonicLayer:
        """A copy of a `merlin.QuantumLayer`, alone or followed by one of MerLin's groupings."""
        from photonas.optics.convert.from_merlin import read_module

        read = read_module(layer)
        if read.repeats > 1:
            raise InputError("A PhotonicLayer has no n_phase_error_samples. Use accelerate.")
        ours = cls.from_circuit(
            read.circuit, read.noise, weights=read.weights, device=read.device, dtype=read.dtype
        )
        if read.amplitudes is not None:
            ours.input_amplitudes = torch.view_as_real(read.amplitudes.detach().clone())
        return ours

    @classmethod
    def from_perceval(
        cls,
        circuit: Any,
        input_state: Sequence[int],
        *,
        trainable_parameters: Sequence[str] = (),
        input_parameters: Sequence[str] = (),
        space: Space = "unbunched",
        measurement: Measurement = "probabilities",
        output_size: int | None = None,
        grouping: Grouping = "mod",
        noise: Noise = IDEAL,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> PhotonicLayer:
        """A layer for a `perceval.Circuit`, with random weights.

        Args:
            input_state: The photons in each mode.
            trainable_parameters: Prefixes of names. Each one's parameters are one weight tensor.
            input_parameters: Prefixes of the parameters that a sample sets, in this order.
            space: `unbunched`, `fock` or `dual_rail`.
            measurement: `probabilities`, `mode_expectations` or `amplitudes`.
        """
        from photonas.optics.convert.perceval import from_perceval

        names = trainable_parameters, input_parameters
        ours = from_perceval(circuit, input_state, *names, space, measurement)
        ours = ours.grouped(output_size, grouping)
        return cls.from_circuit(ours, noise, device=device, dtype=dtype)

    def to_merlin(self) -> nn.Module:
        """The same circuit and weights on MerLin, without noise."""
        from photonas.optics import reference

        if self.input_amplitudes is not None:
            raise InputError("to_merlin does not take an input state that is a superposition.")
        return reference.build(self.circuit, self.weights, self._like)

    def to_perceval(self, inputs: Sequence[Any] | Tensor | None = None) -> Any:
        """A `perceval.Circuit` with today's weights.

        `inputs` are one sample's numbers, or Perceval parameters: by default `x0`, `x1`, ….
        """
        from photonas.optics.convert.perceval import to_perceval

        weights = [value for each in self.weights for value in each.tolist()]
        given = inputs.tolist() if isinstance(inputs, Tensor) else inputs
        return to_perceval(self.circuit, weights, given)

    @property
    def circuit(self) -> Circuit | MeshCircuit:
        return self.plan.circuit

    @property
    def noise(self) -> Noise:
        return self.plan.noise

    @noise.setter
    def noise(self, noise: Noise) -> None:
        self.plan = plan_for(self.circuit, noise)

    @property
    def weights(self) -> list[Tensor]:
        """The trained tensors, in the circuit's order."""
        own: Any = self._parameters  # quicker than getattr, which a parametrised weight needs
        return [own[name] if name in own else getattr(self, name) for name in self._names]

    @property
    def stackable(self) -> bool:
        """Whether the engines' stacks take it: they have real outputs and one input state."""
        return not self.plan.amplitudes and self.input_amplitudes is None

    def forward(self, phases: Tensor | None = None, *more: Tensor) -> Tensor:
        """(..., input_size) to (..., output_size). Several tensors are joined, and none is one row.

        A complex tensor is the amplitudes of the input states, for a circuit without inputs.
        """
        weights = self.weights
        x = self.as_input(phases, weights)
        if more:
            x = torch.cat([x, *(self.as_input(each, weights) for each in more)], -1)
        if x.is_complex():
            return superpose(self.plan, x, None, weights)
        state = self._buffers["input_amplitudes"]
        if state is not None:
            return superpose(self.plan, torch.view_as_complex(state.to(x.dtype)), x, weights)
        return simulate(self.plan, x, weights)

    def survival(self, phases: Tensor | None = None) -> Tensor:
        """For each sample, the probability of an outcome in the circuit's space, were none lost."""
        x = self.as_input(phases, self.weights)
        if x.is_complex() or self.input_amplitudes is not None:
            raise InputError("A superposition of input states has no survival.")
        return survival(self.plan, x, self.weights)

    def extra_repr(self) -> str:
        circuit = self.circuit
        fields = vars(circuit)
        if isinstance(circuit, Circuit):
            names = "inputs", "modes", "photons", "outputs", "space", "measurement"
            fields = {name: getattr(circuit, name) for name in names}
        shape = ", ".join(f"{name}={value}" for name, value in fields.items())
        return shape if self.noise == IDEAL else f"{shape}, noise={self.noise}"

    def as_input(self, phases: Tensor | None, weights: list[Tensor]) -> Tensor:
        """In double precision if it or the layer is, and else in single."""
        like = weights[0] if weights else self._like
        if phases is None:
            phases = like.new_empty(1, 0)
        elif not isinstance(phases, Tensor):
            raise not_a_tensor(phases)
        if phases.dtype is like.dtype is torch.float32:
            return phases
        double = like.dtype is torch.float64 or phases.dtype in (torch.float64, torch.complex128)
        if phases.is_complex():
            return phases.to(torch.complex128 if double else torch.complex64)
        dtype = torch.float64 if double else torch.float32
        return phases if phases.dtype is dtype else phases.to(dtype)
