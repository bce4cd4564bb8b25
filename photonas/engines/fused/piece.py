"""What the fused stages share: one node of the autograd graph, and memory for the kernels."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from photonas.engines.fused.flat import padded
from photonas.simd import aligned_zeros


@dataclass
class Context:
    """What a stack tells its pieces.

    Attributes:
        seeds: Each candidate's.
        capacity: The most rows that a batch will have.
        to_grad: The bytes from a weight to its gradient.
        helper: A second thread, if a core is spare.
        rows: The size of the batch at hand.
        step: A number that no other batch of this training has. Random draws depend on it.
        anchor: Stands for the weights in the graph. The kernels write their gradients themselves.
    """

    seeds: Sequence[int]
    capacity: int
    to_grad: int
    helper: Executor | None = None
    rows: int = 0
    step: int = 0
    training: bool = False
    anchor: Tensor = field(default_factory=lambda: torch.zeros(0, requires_grad=True))


class Piece:
    """One stage of every candidate: (candidates · rows, width) in and out.

    A candidate that is narrower than the widest uses the first columns. A piece keeps one batch, so
    each forward pass must have its backward pass before the next.
    """

    width: int
    """Of the output."""

    def __init__(self, modules: Sequence[Any], context: Context, salt: int) -> None:
        self.context = context
        self._memory: list[NDArray] = []
        self.plan(modules, salt)

    @staticmethod
    def accepts(module: nn.Module) -> bool:
        raise NotImplementedError

    def plan(self, modules: Sequence[Any], salt: int) -> None:
        """Lay out the kernels' records. `salt` sets this stage's random draws apart."""
        raise NotImplementedError

    def forward(self, x: Tensor, out: Tensor) -> None:
        raise NotImplementedError

    def backward(self, x: Tensor, out_grad: Tensor, x_grad: Tensor | None) -> None:
        raise NotImplementedError

    def __call__(self, x: Tensor) -> Tensor:
        if self.context.training:
            return _Node.apply(x, self.context.anchor, self)
        return self.compute(x.contiguous())

    def compute(self, x: Tensor) -> Tensor:
        out = x.new_empty(len(self.context.seeds) * self.context.rows, self.width)
        self.forward(x, out)
        return out

    def reserve(self, **sizes: int) -> dict[str, int]:
        """The addresses of buffers of so many zeros. They live as long as the piece."""
        memory = aligned_zeros(sum(map(padded, sizes.values())))
        addresses, address = {}, self.hold(memory)
        for name, size in sizes.items():
            addresses[name] = address
            address += padded(size) * memory.itemsize
        return addresses

    def hold(self, array: NDArray) -> int:
        self._memory.append(array)
        return array.ctypes.data


def addresses(**tensors: Tensor | None) -> dict[str, int]:
    return {name: tensor.data_ptr() for name, tensor in tensors.items() if tensor is not None}


def norm_addresses(norm: nn.BatchNorm1d | nn.BatchNorm2d) -> dict[str, int]:
    return addresses(
        gamma=norm.weight,
        beta=norm.bias,
        running_mean=norm.running_mean,
        running_var=norm.running_var,
    )


def records(dtype: np.dtype, rows: Sequence[Mapping[str, Any]]) -> NDArray:
    """A structured array. Fields that are not given are 0."""
    return np.array([tuple(row.get(name, 0) for name in dtype.names or ()) for row in rows], dtype)


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, anchor: Tensor, piece: Piece) -> Tensor:
        ctx.piece, ctx.x = piece, x.contiguous()
        return piece.compute(ctx.x)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, None, None]:
        x_grad = torch.empty_like(ctx.x) if ctx.needs_input_grad[0] else None
        ctx.piece.backward(ctx.x, out_grad.contiguous(), x_grad)
        return x_grad, None, None
