"""One batch's way through the kernels and back. On small circuits, this is most of the time."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from photonas.optics.cpu import kernels, threads
from photonas.optics.cpu.simulator import draw_shots, simulator_for
from photonas.optics.plan import Plan
from photonas.simd.vector import LANES

_SINGLE = np.float32, torch.float32, torch.complex64
_DOUBLE = np.float64, torch.float64, torch.complex128
_TYPES = dict.fromkeys(_SINGLE[1:], _SINGLE) | dict.fromkeys(_DOUBLE[1:], _DOUBLE)
_address = Tensor.data_ptr


class CpuCall:
    """The tensors must be contiguous, on the CPU, of one precision, and of the plan's sizes."""

    device = torch.device("cpu")

    def __init__(
        self, plan: Plan, x: Tensor, weights: Sequence[Tensor], sources: Tensor | None, key: int
    ) -> None:
        numpy_type, self._real, complex_type = _TYPES[x.dtype]
        self._simulator = simulator_for(plan, numpy_type)
        self._out_type = complex_type if plan.amplitudes else self._real
        self.plan, self.sources, self.key = plan, sources, key
        self._x, self._weights, self._rows = x, weights, x.shape[:-1]
        self._samples = self._rows.numel()
        self._parts: list[threads.Part] | None = None

    def forward(self, keep: bool, survival: int = 0) -> Tensor:
        """`keep`: a backward pass will follow. `survival` is where to write that, if anywhere."""
        simulator, plan = self._simulator, self.plan
        out = torch.empty(*self._rows, plan.outputs, dtype=self._out_type, device=self.device)
        arguments = (
            *(simulator.like, _address(self._x), simulator.columns, _address(out)),
            *(simulator.width, survival, self._samples),
        )
        parts = self._divide(keep)
        self._set_call(parts, self._weights)
        if len(parts) == 1:
            workspace, start, stop = parts[0]
            record = workspace.record if keep else workspace.one_slot
            kernels.forward(record, *arguments, start, stop, 0)
        else:
            threads.forward(parts, arguments, 0, keep)
        if keep:
            self._parts = parts
        else:
            simulator.release([part[0] for part in parts])
        if plan.noise.shots:
            return torch.from_numpy(draw_shots(out.numpy(), plan.noise.shots, self.key))
        return out

    def survival(self) -> Tensor:
        rates = torch.empty(self._rows, dtype=self._real, device=self.device)
        self.forward(False, _address(rates))
        return rates

    def backward(self, out_grad: Tensor, for_x: bool) -> tuple[Tensor | None, ...]:
        """The gradients of x, if asked for, and of the weights. Shots pass that of their mean."""
        simulator, kept = self._simulator, self._parts is not None
        parts, self._parts = self._parts or self._divide(False), None
        x_grad = torch.empty_like(self._x) if for_x else None
        grads = list(map(torch.empty_like, self._weights))
        out_grad = out_grad.resolve_conj().resolve_neg().contiguous()
        arguments = (
            *(simulator.like, _address(self._x), 0 if x_grad is None else _address(x_grad)),
            *(simulator.columns, _address(out_grad), simulator.width, self._samples),
        )
        self._set_call(parts, grads)
        if len(parts) == 1:
            workspace, start, stop = parts[0]
            record = workspace.record if kept else workspace.one_slot
            kernels.backward(record, *arguments, start, stop, 0, kept, 0)
        else:
            threads.backward(parts, arguments, 0, kept)
        simulator.release([part[0] for part in parts])
        return x_grad, *grads

    def _divide(self, keep: bool) -> list[threads.Part]:
        simulator, blocks = self._simulator, -(-self._samples // LANES)
        if blocks * simulator.block_cost < 2 * threads.WORTH_A_THREAD:
            return [threads.Part(simulator.workspace(blocks if keep else 1), 0, blocks)]
        return threads.divide(simulator, blocks, torch.get_num_threads(), keep)

    def _set_call(self, parts: list[threads.Part], grads: Sequence[Tensor]) -> None:
        sources = 0 if self.sources is None else _address(self.sources)
        for part in parts:
            part[0].set_call(self.key, sources, *map(_address, self._weights), *map(_address, grads))
