"""Convolution blocks, forward and back. The lanes of a vector are channels.

    z = conv(x) + b        y = maxpool(γ·(relu z − mean)/σ + β), or the same without the pool

Images lie as (image, row, column, channel), and x and y have a border of zeros. Only z is ever
written at full size. Each 2 × 2 window keeps its `winner` and that pixel's normalised value,
`peak`, which is all that the gradient of BatchNorm's statistics needs. Images are taken a few at a
time (`chunk`), so that one pass finds the last one's result in the cache.
"""

import numpy as np
from numpy.typing import NDArray

from photonas.engines.fused.matmul import copy, matmul, transpose
from photonas.engines.fused.norm import NORM, inverse_std, track
from photonas.simd import inline, kernel, routine
from photonas.simd.functions import Ptr, Record, Vec
from photonas.simd.vector import (
    LANES,
    absolute,
    fma,
    if_greater,
    integers,
    numbers,
    vectors,
    zero_like,
)

_SHAPE = ["member", "first", "height", "width", "inputs", "outputs", "halves", "chunk", "to_grad"]
_GRID = ["grid_rows", "grid_columns"]
_WEIGHTS = ["weight", "bias", *NORM, "mean", "squares"]
_BUFFERS = ["x", "x_grad", "z", "y", "y_grad", "winner", "peak", "bordered", "flipped", "zeros"]
_TABLES = ["pixels", "patch", "patch_back"]
BLOCK = np.dtype([(name, "i8") for name in _SHAPE + _GRID + _WEIGHTS + _BUFFERS + _TABLES])
"""Sizes and addresses. `halves` is 1 with a max pool and 0 without. The last block has a grid, to
which its maps are averaged."""


@inline
def _relu(z: Vec) -> Vec:
    return if_greater(0.0, z, 0.0, z)


@inline
def _inside(image: int, row: int, height: int, width: int) -> int:
    """The first pixel of a row, among images with a border."""
    return (image * (height + 2) + row + 1) * (width + 2) + 1


@routine
def _multiply(b: Record, first: int, chunk: int) -> None:
    area = b.height * b.width
    x = numbers(b.x) + first * (b.height + 2) * (b.width + 2) * b.inputs
    z = numbers(b.z) + first * area * b.outputs
    pixels = integers(b.pixels), b.inputs, chunk * area
    patch = integers(b.patch), np.int64(1), 9 * b.inputs
    bias, weight = (numbers(b.bias), np.int64(0)), (numbers(b.weight), b.outputs)
    matmul((z, b.outputs), bias, x, pixels, patch, weight, b.outputs)


@routine
def _convolve(b: Record, images: int, training: bool, shared: bool) -> None:
    area, parts = b.height * b.width, b.outputs // LANES
    sums, squares = vectors(b.mean), vectors(b.squares)
    for part in range(parts):
        sums[part] = squares[part] = zero_like(sums[part])
    for first in range(0, images, b.chunk):
        chunk = min(b.chunk, images - first)
        if not shared:
            _multiply(b, first, chunk)
        count, z = chunk * area, numbers(b.z) + first * area * b.outputs
        for part in range(parts if training else 0):
            plain, squared = zero_like(sums[0]), zero_like(sums[0])
            for pixel in range(count):
                value = _relu(vectors(z)[pixel * parts + part])
                plain, squared = plain + value, squared + value * value
            sums[part] += plain
            squares[part] += squared


@routine
def _pool(b: Record, images: int, training: bool) -> None:
    height, width, parts = b.height, b.width, b.outputs // LANES
    halves, count = b.halves, images * height * width
    rows, columns = height >> halves, width >> halves
    for part in range(parts):
        mean, variance = vectors(b.running_mean)[part], vectors(b.running_var)[part]
        if training:
            mean = vectors(b.mean)[part] / count
            variance = _relu(vectors(b.squares)[part] / count - mean * mean)
            track(b, part, mean, variance, count)
        vectors(b.mean)[part] = mean
        scale = inverse_std(b, part, variance)
        gamma, beta = vectors(b.gamma)[part], vectors(b.beta)[part]
        sign = if_greater(0.0, gamma, -1.0, 1.0)  # a negative γ makes the smallest pixel win
        winner, peak = vectors(b.winner) + part, vectors(b.peak) + part
        for image in range(images):
            for row in range(rows):
                z = vectors(b.z) + (image * height + (row << halves)) * width * parts + part
                y = vectors(b.y) + _inside(image, row, rows, columns) * parts + part
                for column in range(columns):
                    best, place = _relu(z[0]) * sign, zero_like(sign)
                    if halves:
                        for other in range(1, 4):
                            rival = _relu(z[(other // 2 * width + other % 2) * parts]) * sign
                            place = if_greater(rival, best, other, place)
                            best = if_greater(rival, best, rival, best)
                        winner[0] = place
                    normed = (best * sign - mean) * scale
                    y[column * parts] = fma(normed, gamma, beta)
                    if training:
                        peak[0] = normed
                    z, winner, peak = z + (parts << halves), winner + parts, peak + parts


@routine
def _average(b: Record, images: int, out: Ptr, stride: int, back: bool) -> None:
    """torch's adaptive average pool from y to `out`, or its adjoint from `out` to y's gradient."""
    rows, columns, parts = b.height // 2, b.width // 2, b.outputs // LANES
    y, y_grad = vectors(b.y), vectors(b.y_grad)
    zero = zero_like(y[0])
    for at in range(images * rows * columns * parts if back else 0):
        y_grad[at] = zero
    for i in range(b.grid_rows):
        top, bottom = i * rows // b.grid_rows, -(-(i + 1) * rows // b.grid_rows)
        for j in range(b.grid_columns):
            left, right = j * columns // b.grid_columns, -(-(j + 1) * columns // b.grid_columns)
            share = 1 / ((bottom - top) * (right - left))
            for image in range(images):
                cell = vectors(out + image * stride) + (i * b.grid_columns + j) * parts
                for part in range(parts):
                    value = cell[part] * share if back else zero
                    for row in range(top, bottom):
                        for column in range(left, right):
                            if back:
                                y_grad[
                                    ((image * rows + row) * columns + column) * parts + part
                                ] += value
                            else:
                                value += y[
                                    (_inside(image, row, rows, columns) + column) * parts + part
                                ]
                    if not back:
                        cell[part] = value * share


@routine
def _norm_grads(b: Record, images: int) -> None:
    parts, grad = b.outputs // LANES, vectors(b.y_grad)
    for part in range(parts):
        plain, weighted = zero_like(grad[0]), zero_like(grad[0])
        for window in range(images * (b.height >> b.halves) * (b.width >> b.halves)):
            at = window * parts + part
            plain, weighted = plain + grad[at], weighted + grad[at] * vectors(b.peak)[at]
        vectors(b.beta + b.to_grad)[part], vectors(b.gamma + b.to_grad)[part] = plain, weighted
        vectors(b.bias + b.to_grad)[part] = zero_like(plain)


@routine
def _unpool(b: Record, first: int, chunk: int, images: int) -> None:
    """Turn some images' z into its gradient, with a bordered copy if the block passes it back."""
    height, width, parts, count = b.height, b.width, b.outputs // LANES, images * b.height * b.width
    halves, passes_back = b.halves, b.first == 0
    rows, columns = height >> halves, width >> halves
    for part in range(parts):
        inverse = vectors(b.inverse_std)[part]
        scale = vectors(b.gamma)[part] * inverse
        # Through the statistics, every pixel gets offset + slope·z.
        slope = vectors(b.gamma + b.to_grad)[part] * inverse * scale * (-1 / count)
        offset = (
            vectors(b.beta + b.to_grad)[part] * scale * (-1 / count) - slope * vectors(b.mean)[part]
        )
        bias_grad = zero_like(scale)
        for image in range(chunk):
            for row in range(height):
                z = vectors(b.z) + ((first + image) * height + row) * width * parts + part
                bordered = vectors(b.bordered) + _inside(image, row, height, width) * parts + part
                windows = ((first + image) * rows + (row >> halves)) * columns * parts + part
                grads, winners = vectors(b.y_grad) + windows, vectors(b.winner) + windows
                pooled = 2 * columns if row < 2 * rows else 0
                place = zero_like(scale) + row % 2 * 2
                for column in range(width):
                    at, window = column * parts, (column >> 1) * parts
                    grad = fma(z[at], slope, offset)
                    if not halves:
                        grad = fma(grads[at], scale, grad)
                    elif column < pooled:
                        distance = absolute(winners[window] - place)
                        grad = if_greater(0.5, distance, fma(grads[window], scale, grad), grad)
                        place = (row % 2 * 4 + 1) - place
                    grad = if_greater(z[at], 0.0, grad, 0.0)
                    z[at] = grad
                    bias_grad += grad
                    if passes_back:
                        bordered[at] = grad
        vectors(b.bias + b.to_grad)[part] += bias_grad


@routine
def _add_weight_grads(b: Record, first: int, chunk: int) -> None:
    area = b.height * b.width
    zeros, weight_grad = (numbers(b.zeros), np.int64(0)), (numbers(b.weight + b.to_grad), b.outputs)
    x = numbers(b.x) + first * (b.height + 2) * (b.width + 2) * b.inputs
    z_grad = numbers(b.z) + first * area * b.outputs, b.outputs
    patch = integers(b.patch), np.int64(1), 9 * b.inputs
    pixels = integers(b.pixels), b.inputs, chunk * area
    matmul(weight_grad, weight_grad if first else zeros, x, patch, pixels, z_grad, b.outputs)


@routine
def _convolve_back(b: Record, start: int, stop: int, images: int, shared: bool) -> None:
    area, size = b.height * b.width, b.inputs * b.outputs
    for tap in range(0 if b.first or start else 9):
        flipped = numbers(b.flipped) + (8 - tap) * size, b.inputs
        transpose((numbers(b.weight) + tap * size, b.outputs), b.inputs, b.outputs, flipped)
    for first in range(start, stop, b.chunk):
        chunk = min(b.chunk, stop - first)
        _unpool(b, first, chunk, images)
        if not shared:
            _add_weight_grads(b, first, chunk)
        if not b.first:
            x_grad = numbers(b.x_grad) + first * area * b.inputs, b.inputs
            pixels = integers(b.pixels), b.outputs, chunk * area
            patch = integers(b.patch_back), np.int64(1), 9 * b.outputs
            zeros, weight = (numbers(b.zeros), np.int64(0)), (numbers(b.flipped), b.inputs)
            matmul(x_grad, zeros, numbers(b.bordered), pixels, patch, weight, b.inputs)


@kernel
def forward(
    blocks: NDArray, x: int, out: int, width: int, images: int, training: bool, shared: bool
) -> None:
    """x, the address of one batch of images, is every candidate's input."""
    b = blocks[0]
    line = b.width * b.inputs
    for image in range(images if b.first else 0):
        inside = numbers(b.x) + _inside(image, 0, b.height, b.width) * b.inputs
        copy(
            (numbers(x) + image * b.height * line, line),
            b.height,
            line,
            (inside, line + 2 * b.inputs),
        )
    for number in range(len(blocks)):
        b = blocks[number]
        _convolve(b, images, training, shared)
        _pool(b, images, training)
        if b.grid_rows:
            _average(b, images, numbers(out) + b.member * images * width, width, np.bool_(False))


@kernel
def backward(
    blocks: NDArray, out_grad: int, width: int, images: int, start: int, stop: int, shared: bool
) -> None:
    """For the images from `start` to `stop`. Those before must be done."""
    for number in range(len(blocks) - 1, -1, -1):
        b = blocks[number]
        if b.grid_rows and not start:
            _average(
                b, images, numbers(out_grad) + b.member * images * width, width, np.bool_(True)
            )
        if not start:
            _norm_grads(b, images)
        _convolve_back(b, start, stop, images, shared)


@kernel
def products(block: NDArray, start: int, stop: int, back: bool) -> None:
    """What `shared` leaves out: z before `forward`, or the weights' gradient after `backward`."""
    b = block[0]
    for first in range(start, stop, b.chunk):
        if back:
            _add_weight_grads(b, first, min(b.chunk, stop - first))
        else:
            _multiply(b, first, min(b.chunk, stop - first))
