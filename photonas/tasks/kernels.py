"""Each task's loss for the fused engine, which trains several candidates at once.

`outputs` is (candidates · rows, outputs). `targets` and `weights` have one entry for each row, and
`smoothing` one for each candidate. A kernel writes the gradient of each candidate's mean loss to
`grad`, and adds its rows' losses to `sums`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from photonas.simd import kernel


@kernel
def cross_entropy(
    outputs: NDArray,
    targets: NDArray,
    weights: NDArray,
    smoothing: NDArray,
    grad: NDArray,
    sums: NDArray,
) -> None:
    rows, classes = len(targets), outputs.shape[1]
    for member in range(len(sums)):
        spread = smoothing[member] / classes
        for row in range(rows):
            at, label = member * rows + row, targets[row]
            top, mass, plain = outputs[at, 0], np.float32(0), np.float32(0)
            for c in range(classes):
                top = max(top, outputs[at, c])
            for c in range(classes):
                grad[at, c] = math.exp(outputs[at, c] - top)
                mass += grad[at, c]
                plain += outputs[at, c]
            expected = (1 - smoothing[member]) * outputs[at, label] + spread * plain
            sums[member] += weights[row] * (math.log(mass) + top - expected)
            factor, inverse = weights[row] / rows, 1 / mass
            for c in range(classes):
                target = spread + (1 - smoothing[member]) * (c == label)
                grad[at, c] = (grad[at, c] * inverse - target) * factor


@kernel
def squared_error(
    outputs: NDArray,
    targets: NDArray,
    weights: NDArray,
    smoothing: NDArray,
    grad: NDArray,
    sums: NDArray,
) -> None:
    rows = len(targets)
    for member in range(len(sums)):
        for row in range(rows):
            error = outputs[member * rows + row, 0] - targets[row]
            sums[member] += weights[row] * error * error
            grad[member * rows + row, 0] = 2 * weights[row] * error / rows
