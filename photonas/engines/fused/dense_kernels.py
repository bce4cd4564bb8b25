"""Chains of dense layers, forward and back. The lanes of a vector are features.

    y = dropout(activation(norm(x·W + b)))

Each of the four may be absent. W may be diagonal, or only repeat x. The forward pass keeps `slope`,
the derivative of dropout and activation together, and `normed`, the value before BatchNorm's γ, β.
"""

import math

import numpy as np
from numpy.typing import NDArray

from photonas.engines.fused.matmul import copy, matmul, transpose
from photonas.engines.fused.norm import NORM, inverse_std, track
from photonas.simd import inline, kernel, routine
from photonas.simd.functions import Ptr, Record, Vec, cis, clamp, mix, normal, sigmoid
from photonas.simd.vector import (
    LANES,
    fma,
    if_greater,
    imaginary,
    integers,
    numbers,
    real,
    uniform,
    vectors,
    zero_like,
)

IDENTITY, LINEAR, DIAGONAL, REPEAT = range(4)
NONE, RELU, SILU, GELU, TANH, PHASE_SIGMOID, PHASE_TANH, PHASE_CLAMP, SINE = range(9)

_SHAPE = ["member", "first", "last", "kind", "activation", "inputs", "outputs", "key"]
_STRIDES = ["x_stride", "stride", "to_grad"]
_WEIGHTS = ["weight", "bias", *NORM]
_BUFFERS = ["x", "x_grad", "y", "y_grad", "slope", "normed", "scratch", "zeros", "ramp"]
LAYER = np.dtype([("dropout", "f8")] + [(n, "i8") for n in _SHAPE + _STRIDES + _WEIGHTS + _BUFFERS])
"""Sizes and addresses. A weight's gradient lies `to_grad` bytes after it; `ramp` is 0, 1, 2, …"""


@inline
def _activate(kind: int, x: Vec) -> tuple[Vec, Vec]:
    """The value and the derivative."""
    one = zero_like(x) + 1.0
    if kind == RELU:
        return if_greater(0.0, x, 0.0, x), if_greater(x, 0.0, 1.0, 0.0)
    if kind == GELU:
        below, density = normal(x)
        return x * below, fma(x, density, below)
    if kind == PHASE_CLAMP:
        return clamp(x, 0.0, math.pi), if_greater(x, math.pi, 0.0, if_greater(0.0, x, 0.0, one))
    if kind == SINE:
        turn = cis(x)
        return imaginary(turn), real(turn)
    if kind == NONE:
        return x, one
    rate = 2.0 if kind == TANH or kind == PHASE_TANH else 1.0  # noqa: SIM109  tanh x = 2σ(2x) − 1
    s = sigmoid(x * rate)
    ds = s * (1.0 - s) * rate
    if kind == SILU:
        return x * s, fma(x, ds, s)
    if kind == TANH:
        return fma(s, 2.0, -1.0), ds * 2.0
    return s * math.pi, ds * math.pi


@routine
def _normalise(layer: Record, rows: int, training: bool) -> None:
    y, normed, parts = vectors(layer.y), vectors(layer.normed), layer.stride // LANES
    for part in range(parts):
        mean, variance = vectors(layer.running_mean)[part], vectors(layer.running_var)[part]
        if training:
            mean, variance = zero_like(mean), zero_like(mean)
            for row in range(rows):
                mean += y[row * parts + part]
            mean /= rows
            for row in range(rows):
                deviation = y[row * parts + part] - mean
                variance = fma(deviation, deviation, variance)
            variance /= rows
            track(layer, part, mean, variance, rows)
        scale = inverse_std(layer, part, variance)
        gamma, beta = vectors(layer.gamma)[part], vectors(layer.beta)[part]
        for row in range(rows):
            at = row * parts + part
            normed[at] = (y[at] - mean) * scale
            y[at] = fma(normed[at], gamma, beta)


@routine
def _normalise_back(layer: Record, rows: int) -> None:
    grad, normed, parts = vectors(layer.y_grad), vectors(layer.normed), layer.stride // LANES
    for part in range(parts):
        plain, weighted = zero_like(grad[0]), zero_like(grad[0])
        for row in range(rows):
            at = row * parts + part
            plain, weighted = plain + grad[at], fma(grad[at], normed[at], weighted)
        vectors(layer.beta + layer.to_grad)[part] = plain
        vectors(layer.gamma + layer.to_grad)[part] = weighted
        scale = vectors(layer.gamma)[part] * vectors(layer.inverse_std)[part]
        plain, weighted = plain / rows, weighted / rows
        for row in range(rows):
            at = row * parts + part
            grad[at] = (grad[at] - fma(normed[at], weighted, plain)) * scale


@routine
def _forward(layer: Record, rows: int, training: bool, step: int) -> None:
    x, y, slope, parts = (
        vectors(layer.x),
        vectors(layer.y),
        vectors(layer.slope),
        layer.stride // LANES,
    )
    bias, ramp = numbers(layer.bias or layer.zeros), integers(layer.ramp)
    if layer.kind == LINEAR:
        samples, features = (ramp, layer.x_stride, rows), (ramp, np.int64(1), layer.inputs)
        out, weight = (numbers(y), layer.stride), (numbers(layer.weight), layer.stride)
        matmul(out, (bias, np.int64(0)), numbers(x), samples, features, weight, layer.outputs)
    elif layer.kind == REPEAT:
        for start in range(0, layer.outputs, layer.inputs):
            copy(
                (numbers(x), layer.x_stride), rows, layer.inputs, (numbers(y) + start, layer.stride)
            )
    else:
        for row in range(rows):
            for part in range(parts):
                value = x[row * parts + part]
                if layer.kind == DIAGONAL:
                    value = fma(value, vectors(layer.weight)[part], vectors(bias)[part])
                y[row * parts + part] = value
    if layer.gamma:
        _normalise(layer, rows, training)
    activation, dropout, key = layer.activation, layer.dropout * training, mix(layer.key, step)
    if activation != NONE or layer.dropout:
        for at in range(rows * parts):
            value, derivative = _activate(activation, y[at])
            if dropout:
                kept = if_greater(dropout, uniform(value, key, at * LANES), 0.0, 1 / (1 - dropout))
                value, derivative = value * kept, derivative * kept
            y[at], slope[at] = value, derivative


@routine
def _linear_back(layer: Record, rows: int, passes_back: bool) -> None:
    grad, ramp, one = (numbers(layer.y_grad), layer.stride), integers(layer.ramp), np.int64(1)
    zeros = numbers(layer.zeros), np.int64(0)
    weight_grad = numbers(layer.weight + layer.to_grad), layer.stride
    features, samples = (ramp, one, layer.inputs), (ramp, layer.x_stride, rows)
    matmul(weight_grad, zeros, numbers(layer.x), features, samples, grad, layer.outputs)
    if passes_back:
        # Worked out transposed: a batch is far smaller to turn than the weights.
        lanes = (rows + LANES - 1) // LANES * LANES
        turned = numbers(layer.scratch), lanes
        result = turned[0] + layer.outputs * lanes, lanes
        transpose(grad, rows, layer.outputs, turned)
        inputs, outputs = (ramp, layer.stride, layer.inputs), (ramp, one, layer.outputs)
        matmul(result, zeros, numbers(layer.weight), inputs, outputs, turned, rows)
        transpose(result, layer.inputs, rows, (numbers(layer.x_grad), layer.x_stride))


@routine
def _repeat_back(layer: Record, rows: int) -> None:
    grad, x_grad = numbers(layer.y_grad), numbers(layer.x_grad)
    for row in range(rows):
        for feature in range(layer.inputs):
            summed = np.float32(0)
            for copied in range(feature, layer.outputs, layer.inputs):
                summed += grad[row * layer.stride + copied]
            x_grad[row * layer.x_stride + feature] = summed


@routine
def _backward(layer: Record, rows: int, passes_back: bool) -> None:
    grad, parts = vectors(layer.y_grad), layer.stride // LANES
    if layer.kind == REPEAT:
        _repeat_back(layer, rows * passes_back)
        return
    if layer.activation != NONE or layer.dropout:
        for at in range(rows * parts):
            grad[at] *= vectors(layer.slope)[at]
    if layer.gamma:
        _normalise_back(layer, rows)
    for part in range(parts):
        plain, weighted = zero_like(grad[0]), zero_like(grad[0])
        for row in range(rows):
            at = row * parts + part
            plain += grad[at]
            if layer.kind == DIAGONAL:
                weighted = fma(grad[at], vectors(layer.x)[at], weighted)
                vectors(layer.x_grad)[at] = grad[at] * vectors(layer.weight)[part]
            elif layer.kind == IDENTITY:
                vectors(layer.x_grad)[at] = grad[at]
        if layer.bias:
            vectors(layer.bias + layer.to_grad)[part] = plain
        if layer.kind == DIAGONAL:
            vectors(layer.weight + layer.to_grad)[part] = weighted
    if layer.kind == LINEAR:
        _linear_back(layer, rows, passes_back)


@inline
def _rows_of(layer: Record, address: int, rows: int, width: int) -> tuple[Ptr, int]:
    """This layer's candidate's rows of a (candidates · rows, width) tensor."""
    return numbers(address) + layer.member * rows * width, width


@kernel
def forward(
    layers: NDArray,
    x: int,
    x_width: int,
    shared: bool,
    out: int,
    width: int,
    rows: int,
    training: bool,
    step: int,
) -> None:
    """x and out are addresses of tensors. A `shared` x holds one batch for all candidates."""
    for number in range(len(layers)):
        layer = layers[number]
        if layer.first:
            source = _rows_of(layer, x, 0 if shared else rows, x_width)
            copy(source, rows, layer.inputs, (numbers(layer.x), layer.x_stride))
        _forward(layer, rows, training, step)
        if layer.last:
            copy(
                (numbers(layer.y), layer.stride),
                rows,
                layer.outputs,
                _rows_of(layer, out, rows, width),
            )


@kernel
def backward(
    layers: NDArray, out_grad: int, width: int, x_grad: int, x_width: int, rows: int
) -> None:
    """Write the weights' gradients, and x's unless its address is 0."""
    for number in range(len(layers) - 1, -1, -1):
        layer = layers[number]
        if layer.last:
            source = _rows_of(layer, out_grad, rows, width)
            copy(source, rows, layer.outputs, (numbers(layer.y_grad), layer.stride))
        _backward(layer, rows, x_grad != 0 or layer.first == 0)
        if layer.first and x_grad:
            target = _rows_of(layer, x_grad, rows, x_width)
            copy((numbers(layer.x_grad), layer.x_stride), rows, layer.inputs, target)
