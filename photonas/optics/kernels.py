"""A batch through each of several circuits, forward and back, `LANES` samples at a time.

    output[q] = Σ of the weights of the outcomes in group q ÷ Σ of all weights

A block of samples works in one slot of its circuit's workspace, and blocks take the slots in turn.
The backward pass finds the last blocks still there and computes the others again, so memory does
not grow with the batch.
"""

import numpy as np
from numpy.typing import NDArray

from photonas.optics.meshes import propagate, set_rotors, unwind
from photonas.optics.permanents import contract, expand
from photonas.simd import inline, kernel, routine
from photonas.simd.functions import Ptr, Record, mix
from photonas.simd.vector import (
    LANES,
    complex_vectors,
    fma,
    if_greater,
    integers,
    numbers,
    numbers_like,
    squared_modulus,
    total,
    vectors,
    zero_like,
)

SHAPE = "inputs outputs modes photons uploads cell_count shifters operation_count top".split()  # noqa: SIM905
TABLES = "sources cells groups sizes starts parents children firsts tails operations".split()  # noqa: SIM905
PLACES = "phases rotors slopes a g strays strays_grad sums arena slot_size".split()  # noqa: SIM905
CALL = "left right left_grad right_grad work slots key".split()  # noqa: SIM905
CIRCUIT = np.dtype(
    [("overlap", "f8"), ("phase_error", "f8")] + [(n, "i8") for n in SHAPE + TABLES + PLACES + CALL]
)
"""What the kernels see: sizes, addresses of tables, places in a slot, one call's data."""


@inline
def _slot(c: Record, block: int, x: NDArray) -> Ptr:
    return vectors(numbers_like(c.work, x)) + block % c.slots * c.slot_size


@routine
def _to_lanes(rows: Ptr, stride: int, count: int, width: int, lanes: Ptr) -> None:
    for feature in range(width):
        lanes[feature] = zero_like(lanes[feature])
        for sample in range(count):
            numbers(lanes + feature)[sample] = rows[sample * stride + feature]


@routine
def _from_lanes(lanes: Ptr, rows: Ptr, stride: int, count: int, width: int) -> None:
    for feature in range(width):
        for sample in range(count):
            rows[sample * stride + feature] = numbers(lanes + feature)[sample]


@routine
def _simulate(c: Record, x: NDArray, member: int, block: int, step: int) -> None:
    """Leave the outputs in `sums`, followed by the sum of all weights."""
    slot, first = _slot(c, block, x), member * x.shape[1] + block * LANES
    count = min(LANES, x.shape[1] - block * LANES)
    _to_lanes(numbers(x) + first * x.shape[2], x.shape[2], count, c.inputs, slot + c.phases)
    rotors, a = complex_vectors(slot + c.rotors), complex_vectors(slot + c.a)
    left, right = numbers_like(c.left, x), numbers_like(c.right, x)
    set_rotors(c, left, right, slot + c.phases, mix(mix(c.key, step), block), rotors)
    propagate(c, rotors, a)
    expand(c, a, slot + c.strays, slot + c.arena)
    sums, top, groups = slot + c.sums, slot + c.arena + c.top, integers(c.groups)
    survival = zero_like(sums[0])
    for output in range(c.outputs):
        sums[output] = survival
    for outcome in range(integers(c.sizes)[c.photons]):
        identical = c.overlap == 1
        weight = squared_modulus(complex_vectors(top)[outcome]) if identical else top[outcome]
        sums[groups[outcome]] += weight
    # Summed in runs: float32 would lose the small terms of one long sum.
    for start in range(0, c.outputs, 256):
        run = zero_like(survival)
        for output in range(start, min(start + 256, c.outputs)):
            run += sums[output]
        survival += run
    sums[c.outputs] = survival
    scale = if_greater(survival, 0.0, 1.0 / survival, 0.0)
    for output in range(c.outputs):
        sums[output] *= scale


@kernel
def forward(circuits: NDArray, x: NDArray, out: NDArray, survival: NDArray, step: int) -> None:
    """x is (circuit, sample, input), out (circuit, sample, output), survival (circuit, sample)."""
    _, samples, width = out.shape
    for member in range(len(circuits)):
        c = circuits[member]
        for block in range((samples + LANES - 1) // LANES):
            _simulate(c, x, member, block, step)
            first, count = member * samples + block * LANES, min(LANES, samples - block * LANES)
            sums = _slot(c, block, x) + c.sums
            _from_lanes(sums, numbers(out) + first * width, width, count, c.outputs)
            _from_lanes(sums + c.outputs, numbers(survival) + first, 1, count, 1)


@routine
def _differentiate(c: Record, slot: Ptr, grads: Ptr) -> None:
    """From the outputs' gradients to every shifter's, in `slopes`."""
    sums, top, groups = slot + c.sums, slot + c.arena + c.top, integers(c.groups)
    mean = zero_like(sums[0])
    for output in range(c.outputs):
        mean = fma(grads[output], sums[output], mean)
    scale = if_greater(sums[c.outputs], 0.0, 1.0 / sums[c.outputs], 0.0)
    for output in range(c.outputs):
        grads[output] = (grads[output] - mean) * scale
    for outcome in range(integers(c.sizes)[c.photons]):
        if c.overlap == 1:
            complex_vectors(top)[outcome] *= grads[groups[outcome]] * 2.0
        else:
            top[outcome] = grads[groups[outcome]]
    a, g = complex_vectors(slot + c.a), complex_vectors(slot + c.g)
    contract(c, a, g, slot + c.strays, slot + c.strays_grad, slot + c.arena)
    unwind(c, complex_vectors(slot + c.rotors), a, g, slot + c.slopes)


@routine
def _collect(c: Record, slopes: Ptr, left: Ptr, right: Ptr, inputs: Ptr) -> None:
    """Sum the shifters' gradients: a weight's over the samples, an input's over the uploads."""
    size = 2 * c.cell_count
    for mode in range(c.inputs):
        inputs[mode] = zero_like(slopes[0])
    for block in range(c.uploads + 1):
        weights = right + (block - 1) * size if block else left
        for position in range(size):
            weights[position] += total(slopes[position])
        if block < c.uploads:
            for mode in range(c.inputs):
                inputs[mode] += slopes[size + mode]
        slopes += size + c.inputs


@kernel
def backward(
    circuits: NDArray, x: NDArray, out_grad: NDArray, x_grad: NDArray, step: int, kept: bool
) -> None:
    """Write `x_grad` and the weights' gradients. `kept`: the slots are as forward left them."""
    _, samples, width = out_grad.shape
    blocks, inputs = (samples + LANES - 1) // LANES, x.shape[2]
    for member in range(len(circuits)):
        c = circuits[member]
        left, right = numbers_like(c.left_grad, x), numbers_like(c.right_grad, x)
        for position in range(2 * c.cell_count):
            left[position] = 0
        for position in range(2 * c.cell_count * c.uploads):
            right[position] = 0
        for block in range(blocks - 1, -1, -1):
            if not kept or block < blocks - c.slots:
                _simulate(c, x, member, block, step)
            first, count = member * samples + block * LANES, min(LANES, samples - block * LANES)
            slot = _slot(c, block, x)
            grads = slot + c.sums + c.outputs + 1
            _to_lanes(numbers(out_grad) + first * width, width, count, c.outputs, grads)
            _differentiate(c, slot, grads)
            _collect(c, slot + c.slopes, left, right, slot + c.phases)
            _from_lanes(slot + c.phases, numbers(x_grad) + first * inputs, inputs, count, c.inputs)
