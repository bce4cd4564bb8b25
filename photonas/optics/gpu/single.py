"""A user's call of one layer on a GPU.

A small circuit's hundred launches take far longer than their arithmetic. So a batch size that keeps
coming is recorded as CUDA graphs, which are one launch each.
"""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from photonas.optics.gpu import graphs
from photonas.optics.gpu.call import BUDGET, GpuCall, samples_within_budget
from photonas.optics.gpu.simulator import GpuSimulator
from photonas.optics.plan import Plan

RECORDED_CALL = 3
"""The call of one kind that is recorded. That costs as much as a few plain ones."""
RECORDED_BYTES = 2**27
"""Graphs hold on to their memory, and a larger call gains little from them."""
KINDS = 16
"""The kinds of call that are remembered."""


class SingleGpuCall:
    """What `CpuCall` does, as a stack of one circuit."""

    sources = None

    def __init__(self, plan: Plan, x: Tensor, weights: Sequence[Tensor], key: int) -> None:
        self.plan, self.device, self._shape, self._key = plan, x.device, x.shape, key
        if (x.device, x.dtype) not in plan.simulators:
            plan.simulators[x.device, x.dtype] = GpuSimulator([plan], x.device, x.dtype)
        self._simulator = plan.simulators[x.device, x.dtype]
        self._x = x.detach().reshape(1, x.shape[:-1].numel(), plan.inputs)
        self._weights = torch.cat([x.new_empty(0), *(each.detach() for each in weights)])[None]
        self._call: GpuCall | _Replay | None = None

    def forward(self, keep: bool) -> Tensor:
        with torch.cuda.device_of(self._x):  # Triton launches on the current device
            self._call = self._open(keep)
            out, _ = self._call.forward(keep=keep)
        return out.reshape(*self._shape[:-1], self.plan.outputs).detach()

    def survival(self) -> Tensor:
        with torch.cuda.device_of(self._x):
            return self._open(False).forward(keep=False)[1].reshape(self._shape[:-1])

    def backward(self, out_grad: Tensor, for_x: bool) -> tuple[Tensor, ...]:
        with torch.cuda.device_of(self._x):
            call = self._call or self._open(True)
            x_grad, joined = call.backward(out_grad.reshape(1, -1, self.plan.outputs))
        sizes = self.plan.weight_sizes
        return x_grad.reshape(self._shape), *(joined[0].split(sizes) if sizes else ())

    def _open(self, keep: bool) -> GpuCall | _Replay:
        simulator, x, random = self._simulator, self._x, self.plan.random
        if not random and (recording := _recording(simulator, x, self._weights, keep)):
            return _Replay(recording, x, self._weights)
        generator = torch.Generator(x.device).manual_seed(self._key) if random else None
        return GpuCall(simulator, x, self._weights, [generator])


class _Recording:
    """The graphs of one kind of call, and the memory that they read and write.

    Attributes:
        holder: The weights of the call whose forward pass is in that memory.
    """

    @torch.inference_mode(False)  # or no later call outside that mode could write to them
    @torch.no_grad()
    def __init__(self, simulator: GpuSimulator, x: Tensor, weights: Tensor, keep: bool) -> None:
        self.x, self.weights = x.clone(), weights.clone()
        self.out_grad = x.new_zeros(*x.shape[:2], simulator.width)
        self.holder: object = None
        self.lock = threading.Lock()
        call = GpuCall(simulator, self.x, self.weights, [None])
        call.forward(keep=keep)  # a capture cannot compile a kernel
        if keep:
            call.backward(self.out_grad)
        self.forward, self.results = graphs.capture(lambda: call.forward(keep=keep))
        if keep:
            self.backward, self.grads = graphs.capture(
                lambda: call.backward(self.out_grad), after=self.forward
            )


@dataclass(eq=False)
class _Replay:
    """A `GpuCall` by its recording, which other calls may use between its two passes."""

    recording: _Recording
    x: Tensor
    weights: Tensor

    def forward(self, *, keep: bool) -> tuple[Tensor, Tensor]:
        with self.recording.lock:
            self._simulate()
            out, survival = self.recording.results
            return out.clone(), survival.clone()

    def backward(self, out_grad: Tensor) -> tuple[Tensor, Tensor]:
        recording = self.recording
        with recording.lock:
            if recording.holder is not self.weights:
                self._simulate()
            recording.out_grad.copy_(out_grad)
            recording.backward.replay()
            recording.holder = None  # a backward pass uses it up
            x_grad, weights_grad = recording.grads
            return x_grad.clone(), weights_grad.clone()

    def _simulate(self) -> None:
        self.recording.x.copy_(self.x)
        self.recording.weights.copy_(self.weights)
        self.recording.forward.replay()
        self.recording.holder = self.weights


_kinds: OrderedDict[Any, int | _Recording] = OrderedDict()
"""The latest last. Each has its recording, or until then the number of its calls."""
_KINDS_LOCK = threading.Lock()


def _recording(
    simulator: GpuSimulator, x: Tensor, weights: Tensor, keep: bool
) -> _Recording | None:
    most_rows = samples_within_budget(simulator.plan, x.itemsize) * RECORDED_BYTES // BUDGET
    if not (0 < x.shape[1] <= most_rows and graphs.has_graphs(x.device)):
        return None
    kind = simulator, x.shape, keep, torch.get_device_module(x.device).current_stream()
    with _KINDS_LOCK:
        known = _kinds.pop(kind, 0)
        if known == RECORDED_CALL - 1:
            known = _Recording(simulator, x, weights, keep)
        _kinds[kind] = known + 1 if isinstance(known, int) else known
        if len(_kinds) > KINDS:
            _kinds.popitem(last=False)
    return None if isinstance(known, int) else known
