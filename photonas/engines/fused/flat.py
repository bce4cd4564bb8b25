"""All the weights of a stack in one buffer, so that an optimiser step is one pass over it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from photonas.simd import aligned_zeros

PADDING = 16


def padded(size: int) -> int:
    """Rounded up to whole vectors, on any processor."""
    return -(-size // PADDING) * PADDING


class FlatWeights:
    """Moves the networks' tensors into one buffer. The modules go on working, on views of it.

    Attributes:
        buffers: (4, size): the weights, their gradients, and Adam's two moments.
        segments: Each network's trainable part. Frozen weights and running statistics follow it.
    """

    def __init__(self, networks: Sequence[nn.Module], fused: Sequence[str]) -> None:
        """The stages named in `fused` get the kernels' layout: outputs last, in whole vectors."""
        placed: list[tuple[Tensor, bool, int]] = []
        self.segments: list[slice] = []
        end = 0
        for network in networks:
            named = [*network.named_parameters(), *network.named_buffers()]
            start = stop = end
            for name, tensor in sorted(named, key=lambda item: not item[1].requires_grad):
                turned = name.partition(".")[0] in fused
                if tensor.requires_grad or (turned and tensor.is_floating_point()):
                    placed.append((tensor, turned, end))
                    end += padded(math.prod(_stored_shape(tensor, turned)))
                    stop = end if tensor.requires_grad else stop
            self.segments.append(slice(start, stop))
        # Rows a whole number of pages apart would evict each other from the cache.
        size = end + -end % 1024 + 256
        self.buffers = aligned_zeros(4 * size).reshape(4, size)
        self.to_grad = self.buffers.strides[0]
        weights, grads = map(torch.from_numpy, self.buffers[:2])
        for tensor, turned, start in placed:
            tensor.data = _view(weights, start, tensor, turned).copy_(tensor.data)
            if tensor.requires_grad:
                tensor.grad = _view(grads, start, tensor, turned)


def _stored_shape(tensor: Tensor, turned: bool) -> tuple[int, ...]:
    shape = tuple(tensor.shape)
    return (*shape[2:], *shape[1:2], padded(shape[0])) if turned else shape


def _view(buffer: Tensor, start: int, tensor: Tensor, turned: bool) -> Tensor:
    stored = _stored_shape(tensor, turned)
    strides = [math.prod(stored[axis + 1 :]) for axis in range(len(stored))]
    if turned:
        strides = strides[:-3:-1] + strides[:-2]
    return buffer.as_strided(tensor.shape, strides, start)
