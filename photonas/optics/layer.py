"""The circuit as a torch module."""

from __future__ import annotations

import math
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from photonas.errors import InputError, PhotonasError
from photonas.optics import kernels
from photonas.optics.circuit import IDEAL, Circuit, Noise
from photonas.optics.simulator import Simulator, draw_shots, simulator


class PhotonicLayer(nn.Module):
    """Phases in, probabilities out: what MerLin's `QuantumLayer.simple` computes, but faster.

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

    def __init__(
        self,
        input_size: int,
        output_size: int | None = None,
        *,
        modes: int | None = None,
        photons: int | None = None,
        depth: int = 1,
        uploads: int = 1,
        grouping: Literal["mod", "lex"] = "mod",
        noise: Noise = IDEAL,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.circuit = Circuit.of(
            input_size,
            output_size,
            modes=modes,
            photons=photons,
            depth=depth,
            uploads=uploads,
            grouping=grouping,
        )
        self.circuit.check_memory(noise)
        self.noise = noise
        self.input_size, self.output_size = input_size, self.circuit.outputs
        size = self.circuit.block_phases
        # MerLin's names: the first block's phases, and those of all later blocks.
        self.LI_simple = nn.Parameter(math.pi * torch.randn(size, device=device, dtype=dtype))
        self.RI_simple = nn.Parameter(
            math.pi * torch.randn(size * uploads, device=device, dtype=dtype)
        )

    @classmethod
    def from_circuit(cls, circuit: Circuit, noise: Noise = IDEAL) -> PhotonicLayer:
        options = vars(circuit).copy()
        return cls(options.pop("inputs"), options.pop("outputs"), **options, noise=noise)

    @classmethod
    def from_merlin(cls, layer: nn.Module) -> PhotonicLayer:
        """A copy of a layer that `QuantumLayer.simple` made."""
        from photonas.optics import reference

        circuit, left, right = reference.read_simple(layer)
        ours = cls.from_circuit(circuit)
        ours.LI_simple, ours.RI_simple = (nn.Parameter(w.detach().clone()) for w in (left, right))
        return ours

    def to_merlin(self) -> nn.Module:
        """The same circuit and weights on MerLin, without noise."""
        from photonas.optics import reference

        return reference.build(self.circuit, self.LI_simple, self.RI_simple)

    def forward(self, phases: Tensor) -> Tensor:
        """(..., input_size) to (..., output_size)."""
        return _Probabilities.apply(phases, self.LI_simple, self.RI_simple, self)

    def survival(self, phases: Tensor) -> Tensor:
        """For each sample, the probability that no two photons share a mode, were none lost."""
        return _beside(_call(self, phases, self.LI_simple, self.RI_simple).survival(), phases)

    def extra_repr(self) -> str:
        shape = ", ".join(f"{name}={value}" for name, value in vars(self.circuit).items())
        return shape if self.noise == IDEAL else f"{shape}, noise={self.noise}"


def _call(layer: PhotonicLayer, phases: Tensor, left: Tensor, right: Tensor) -> _CpuCall | _GpuCall:
    circuit = layer.circuit
    if phases.shape[-1:] != (circuit.inputs,):
        raise InputError(
            f"The layer takes {circuit.inputs} phases a sample, "
            f"but the input's shape is {tuple(phases.shape)}."
        )
    if left.numel() != circuit.block_phases or right.numel() != left.numel() * circuit.uploads:
        raise InputError("The layer's weights do not have the sizes that its circuit needs.")
    dtype = torch.float64 if torch.float64 in (phases.dtype, left.dtype) else torch.float32
    return (_GpuCall if _on_triton(phases) else _CpuCall)(layer, dtype, phases, left, right)


def _on_triton(phases: Tensor) -> bool:
    """Tensors on any other device are copied to the CPU and back."""
    return phases.is_cuda and find_spec("triton") is not None


class _CpuCall:
    """One batch's way through the kernels and back. On small circuits, this is most of the time."""

    def __init__(
        self, layer: PhotonicLayer, dtype: torch.dtype, phases: Tensor, left: Tensor, right: Tensor
    ) -> None:
        circuit, noise, self.dtype = layer.circuit, layer.noise, dtype
        self.x = self.plain(phases).numpy(force=True).reshape(1, -1, circuit.inputs)
        self.left, self.right = self.plain(left), self.plain(right)
        self.rows, self.outputs, self.shots = phases.shape[:-1], circuit.outputs, noise.shots
        self.key = int(torch.randint(2**62, ())) if noise.phase_error or noise.shots else 0
        self.simulator: Simulator = simulator(circuit, noise)

    def plain(self, tensor: Tensor) -> Tensor:
        """As the kernels read memory."""
        ready = tensor.dtype == self.dtype and tensor.is_cpu
        return (tensor if ready else tensor.to("cpu", self.dtype)).contiguous()

    def forward(self, *, keep: bool) -> Tensor:
        samples, dtype = self.x.shape[1], self.x.dtype
        out, self._rates = (
            np.empty((1, samples, self.outputs), dtype),
            np.empty((1, samples), dtype),
        )
        self.workspace, self.kept = self.simulator.workspace(samples if keep else 1, dtype), keep
        kernels.forward(self._record(0, 0), self.x, out, self._rates, 0)
        if not keep:
            self.simulator.release(self.workspace)
        out = draw_shots(out, self.shots, self.key) if self.shots else out
        return torch.from_numpy(out.reshape(*self.rows, self.outputs))

    def survival(self) -> Tensor:
        self.forward(keep=False)
        return torch.from_numpy(self._rates.reshape(self.rows))

    def backward(self, out_grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Shots pass the gradient of their mean."""
        if not self.kept:
            self.workspace = self.simulator.workspace(1, self.x.dtype)
        x_grad = np.empty_like(self.x)
        left, right = torch.empty_like(self.left), torch.empty_like(self.right)
        grad = self.plain(out_grad).numpy().reshape(1, -1, self.outputs)
        record = self._record(left.data_ptr(), right.data_ptr())
        kernels.backward(record, self.x, grad, x_grad, 0, self.kept)
        self.kept = False
        self.simulator.release(self.workspace)
        return torch.from_numpy(x_grad.reshape(*self.rows, x_grad.shape[2])), left, right

    def _record(self, left_grad: int, right_grad: int) -> NDArray:
        weights = self.left.data_ptr(), self.right.data_ptr(), left_grad, right_grad
        slots = self.workspace.slots if self.kept else 1
        return self.simulator.record(*weights, self.workspace.address, slots, self.key)


class _GpuCall:
    """The same, as a stack of one circuit."""

    def __init__(
        self, layer: PhotonicLayer, dtype: torch.dtype, phases: Tensor, left: Tensor, right: Tensor
    ) -> None:
        from photonas.optics.gpu_call import GpuCall
        from photonas.optics.gpu_simulator import gpu_simulator

        self.phases, self.outputs = phases.detach(), layer.circuit.outputs
        self.rows = phases.shape[:-1]
        tensors = phases.reshape(-1, layer.circuit.inputs), left, right
        x, left, right = (each.detach().to(phases.device, dtype)[None] for each in tensors)
        engine = gpu_simulator((layer.circuit,), layer.noise, phases.device)
        self.call = GpuCall(engine, x, left, right, [None])

    def _results(self, keep: bool) -> tuple[Tensor, Tensor]:
        with torch.cuda.device_of(self.phases):  # Triton launches on the current device
            return self.call.forward(keep=keep)

    def forward(self, *, keep: bool) -> Tensor:
        return self._results(keep)[0].reshape(*self.rows, self.outputs).detach()

    def survival(self) -> Tensor:
        return self._results(False)[1].reshape(self.rows)

    def backward(self, out_grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x_grad, left, right = self.call.backward(out_grad.reshape(1, -1, self.outputs))
        return x_grad.reshape(self.phases.shape), left[0], right[0]


def _beside(result: Tensor, tensor: Tensor) -> Tensor:
    return result if tensor.is_cpu and result.is_cpu else result.to(tensor.device)


class _Probabilities(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, phases: Tensor, left: Tensor, right: Tensor, layer: Any) -> Tensor:
        ctx.call = call = _call(layer, phases, left, right)
        ctx.save_for_backward(phases, left, right)
        return _beside(call.forward(keep=any(ctx.needs_input_grad)), phases)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise PhotonasError("PhotonicLayer has no second derivative, so no create_graph=True.")
        inputs = ctx.saved_tensors
        return *map(_beside, ctx.call.backward(out_grad), inputs), None
