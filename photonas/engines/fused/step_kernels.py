"""One step of Adam, with clipping."""

import math

import numpy as np
from numpy.typing import NDArray

from photonas.simd import kernel
from photonas.simd.vector import LANES, fma, sqrt, total, vectors, zero_like

BETA2 = 0.999
EPSILON = 1e-8
SEGMENT = np.dtype([("start", "i8"), ("size", "i8"), ("weight_decay", "f8"), ("clip", "f8")])
"""One candidate's trainable part of the flat buffers. An infinite `clip` is none."""


@kernel
def adam(segments: NDArray, buffers: NDArray, rates: NDArray, step: int) -> None:
    """`buffers` holds weights, gradients and both moments; `rates` each candidate's lr and β₁."""
    weights, grads, means, squares = (
        vectors(buffers[0]),
        vectors(buffers[1]),
        vectors(buffers[2]),
        vectors(buffers[3]),
    )
    for member in range(len(segments)):
        segment = segments[member]
        start, stop = segment.start // LANES, (segment.start + segment.size) // LANES
        scale, decay = 1.0, segment.weight_decay
        if segment.clip < math.inf:
            norm = zero_like(grads[0])
            for at in range(start, stop):
                norm += grads[at] * grads[at]
            scale = min(segment.clip / (math.sqrt(total(norm)) + 1e-6), 1.0)
        lr, beta1 = rates[member, 0], rates[member, 1]
        correction = math.sqrt(1 - BETA2 ** (step + 1.0))
        size, floor = -lr * correction / (1 - beta1 ** (step + 1.0)), EPSILON * correction
        for at in range(start, stop):
            grad = fma(weights[at], decay, grads[at] * scale)
            mean = fma(grad - means[at], 1 - beta1, means[at])
            square = fma(grad * grad, 1 - BETA2, squares[at] * BETA2)
            means[at], squares[at] = mean, square
            weights[at] = fma(mean / (sqrt(square) + floor), size, weights[at])
