"""One batch's way through the kernels and back. On small circuits, this is most of the time."""

import math
from collections.abc import Sequence
from typing import Any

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
    _kept: Any = None
    """What the forward pass left: a workspace or, after several threads, their parts."""

    def __init__(
        self, plan: Plan, x: Tensor, weights: Sequence[Tensor], sources: Tensor | None, key: int
    ) -> None:
        numpy_type, self._real, self._complex = _TYPES[x.dtype]
        self._simulator = simulator = simulator_for(plan, numpy_type)
        self.plan, self.sources, self.key, self._x, self._weights = plan, sources, key, x, weights
        *self._rows, _ = x.shape
        self._samples = math.prod(self._rows)
        self._blocks = -(-self._samples // LANES)
        self._small = self._blocks * simulator.block_cost < 2 * threads.WORTH_A_THREAD

    def forward(self, keep: bool, survival: int = 0) -> Tensor:
        """`keep`: a backward pass will follow. `survival` is where to write that, if anywhere."""
        simulator, plan, x, blocks = self._simulator, self.plan, self._x, self._blocks
        if plan.amplitudes or plan.measures_only:
            dtype = self._complex if plan.amplitudes else self._real
            out = x.new_empty(*self._rows, plan.outputs, dtype=dtype)
        else:
            out = x.new_empty(*self._rows, plan.outputs)
        arrays = simulator.like, _address(x), simulator.columns, _address(out), simulator.width
        call = self._call(self._weights)
        if self._small:
            used: Any = simulator.workspace(blocks if keep else 1)
            used.set_call(*call)
            record = used.record if keep else used.one_slot
            kernels.forward(record, *arrays, survival, self._samples, 0, blocks, 0)
        else:
            used = threads.Shared(simulator, blocks, torch.get_num_threads(), keep)
            used.forward(call, (*arrays, survival, self._samples), 0)
        if keep:
            self._kept = used
        else:
            used.release()
        if plan.noise.shots:
            return torch.from_numpy(draw_shots(out.numpy(), plan.noise.shots, self.key))
        return out

    def survival(self) -> Tensor:
        rates = self._x.new_empty(self._rows, dtype=self._real)
        self.forward(False, _address(rates))
        return rates

    def backward(self, out_grad: Tensor, for_x: bool) -> tuple[Tensor | None, ...]:
        """The gradients of x, if asked for, and of the weights. Shots pass that of their mean."""
        simulator, x, used, self._kept = self._simulator, self._x, self._kept, None
        x_grad = torch.empty_like(x) if for_x else None
        grads = list(map(torch.empty_like, self._weights))
        out_grad = out_grad.resolve_conj().contiguous()
        arguments = (
            simulator.like,
            _address(x),
            0 if x_grad is None else _address(x_grad),
            simulator.columns,
            _address(out_grad),
            simulator.width,
            self._samples,
        )
        if self._small and used:
            used.set_call(*self._call(grads))
            kernels.backward(used.record, *arguments, 0, self._blocks, 0, True, 0)
        else:
            used = used or threads.Shared(simulator, self._blocks, torch.get_num_threads(), False)
            used.backward(self._call(grads), arguments, 0)
        used.release()
        return x_grad, *grads

    def _call(self, grads: Sequence[Tensor]) -> tuple[int, ...]:
        sources = 0 if self.sources is None else _address(self.sources)
        return self.key, sources, *map(_address, self._weights), *map(_address, grads)
