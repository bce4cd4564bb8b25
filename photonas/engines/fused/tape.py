"""A training step of pieces alone, recorded once and then played without autograd.

On small batches, autograd's bookkeeping takes longer than the kernels do.
"""

import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from photonas.engines.fused.piece import Piece
from photonas.networks.network import StagedNetwork

Move = Callable[[], Any]


class Tape:
    """For batches of the shape of these samples and components. Its tensors serve every step.

    Attributes:
        outputs, grad: As arrays. The caller writes `grad` between `forward` and `backward`.
    """

    def __init__(self, pieces: Mapping[str, Piece], samples: Tensor, components: Tensor) -> None:
        self._forward: list[Move] = []
        self._backward: list[Move] = []
        self._inputs = _Value(self, samples), _Value(self, components)
        stages: Any = {name: partial(self._through, piece) for name, piece in pieces.items()}
        last: Any = StagedNetwork(**stages).forward(*self._inputs)  # type: ignore[arg-type]
        self.outputs, self.grad = last.tensor.numpy(), last.grad.numpy()

    def forward(self, samples: Tensor, components: Tensor) -> None:
        self._inputs[0].tensor = samples.contiguous()
        self._inputs[1].tensor = components.contiguous()
        for move in self._forward:
            move()

    def backward(self) -> None:
        for move in reversed(self._backward):
            move()

    def _new(self, rows: int, width: int) -> _Value:
        return _Value(self, *(torch.zeros(rows, width, dtype=torch.float32) for _ in range(2)))

    def _through(self, piece: Piece, x: _Value) -> _Value:
        out = self._new(len(piece.context.seeds) * piece.context.rows, piece.width)
        self._forward.append(lambda: piece.forward(x.tensor, out.tensor))
        self._backward.append(lambda: piece.backward(x.tensor, out.grad, x.grad))
        return out

    def flattened(self, x: _Value) -> _Value:
        """Only images have more than two axes, and they need no gradient."""
        out = _Value(self, x.tensor.flatten(1))
        self._forward.append(lambda: setattr(out, "tensor", x.tensor.flatten(1)))
        return out

    def joined(self, parts: Sequence[_Value]) -> _Value:
        ends = np.cumsum([0, *(part.tensor.shape[1] for part in parts)])
        out = self._new(len(parts[0].tensor), ends[-1])
        for part, start, end in zip(parts, ends, ends[1:], strict=False):
            values, grad = (each.numpy()[:, start:end] for each in (out.tensor, out.grad))
            self._forward.append(partial(np.copyto, values, part.tensor.numpy()))
            self._backward.append(partial(np.copyto, part.grad.numpy(), grad))
        return out

    def added(self, first: _Value, second: _Value) -> _Value:
        out = self._new(*first.tensor.shape)
        arrays = (each.tensor.numpy() for each in (first, second, out))
        self._forward.append(partial(np.add, *arrays))
        for part in (first, second):
            self._backward.append(partial(np.copyto, part.grad.numpy(), out.grad.numpy()))
        return out


class _Value:
    """Stands for a tensor while `StagedNetwork` is recorded. Each but the inputs is used once."""

    def __init__(self, tape: Tape, tensor: Tensor, grad: Any = None) -> None:
        # A cycle would keep the pieces' memory until the next collection.
        self.tape, self.tensor, self.grad = weakref.proxy(tape), tensor, grad

    def flatten(self, start: int) -> _Value:
        return self if self.tensor.ndim == 2 else self.tape.flattened(self)

    def __add__(self, other: _Value) -> _Value:
        return self.tape.added(self, other)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is not torch.cat or kwargs != {"dim": 1}:
            return NotImplemented
        return args[0][0].tape.joined(args[0])
