"""The two ends of a training step: the loss's gradient, and Adam with clipping."""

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
def cross_entropy(
    logits: NDArray,
    labels: NDArray,
    weights: NDArray,
    smoothing: NDArray,
    grad: NDArray,
    sums: NDArray,
) -> None:
    """Write the gradient of each candidate's mean loss, and add its rows' losses to `sums`.

    `logits` is (candidates · rows, classes), and `weights` has one factor for each class.
    """
    rows, classes = len(labels), logits.shape[1]
    for member in range(len(sums)):
        spread = smoothing[member] / classes
        for row in range(rows):
            at, label = member * rows + row, labels[row]
            top, mass, plain = logits[at, 0], np.float32(0), np.float32(0)
            for c in range(classes):
                top = max(top, logits[at, c])
            for c in range(classes):
                grad[at, c] = math.exp(logits[at, c] - top)
                mass += grad[at, c]
                plain += logits[at, c]
            expected = (1 - smoothing[member]) * logits[at, label] + spread * plain
            sums[member] += weights[label] * (math.log(mass) + top - expected)
            factor, inverse = weights[label] / rows, 1 / mass
            for c in range(classes):
                target = spread + (1 - smoothing[member]) * (c == label)
                grad[at, c] = (grad[at, c] * inverse - target) * factor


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
