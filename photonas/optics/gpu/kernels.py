"""The recurrences of `cpu/propagation.py` and `cpu/permanents.py`, in Triton.

Arrays are (entry, real or imaginary part, sample), with N samples innermost, and N is a multiple of
`LANES`. No kernel uses atomics, and none sums across samples, so a sample's result does not depend
on its neighbours.

Single photons pass the circuit layer by layer, as `route.Layers` describes.
"""

import triton
import triton.language as tl

from photonas.optics import route

LANES = tl.constexpr(16)
"""Samples that one program takes."""
MESH_LANES = tl.constexpr(4)
"""Fewer in a mesh, where a program holds every photon in every mode."""
ROWS = tl.constexpr(32)
"""States that one program takes."""
BALANCED = tl.constexpr(route.BALANCED)


@triton.jit
def _load(array, entry, n, N, mask, PARTS: tl.constexpr):
    at = array + entry.to(tl.int64) * PARTS * N + n
    real = tl.load(at, mask, 0.0)
    if PARTS == 2:  # noqa: SIM108
        imaginary = tl.load(at + N, mask, 0.0)
    else:
        imaginary = tl.zeros_like(real)
    return real, imaginary


@triton.jit
def _store(array, entry, n, N, mask, real, imaginary, PARTS: tl.constexpr):
    at = array + entry.to(tl.int64) * PARTS * N + n
    tl.store(at, real, mask)
    if PARTS == 2:
        tl.store(at + N, imaginary, mask)


@triton.jit
def _times(a, b, c, d):
    """(a + ib)(c + id)"""
    return a * c - b * d, a * d + b * c


@triton.jit
def _partners(real, imaginary, partner):
    index = tl.broadcast_to(partner, real.shape)
    return tl.gather(real, index, 0), tl.gather(imaginary, index, 0)


@triton.jit
def _turn(real, imaginary, partner, cos, sin):
    """cos · own + i · sin · partner's"""
    other_real, other_imaginary = _partners(real, imaginary, partner)
    return cos * real - sin * other_imaginary, cos * imaginary + sin * other_real


@triton.jit
def _multiply(real, imaginary, matrix, mode, modes, INVERSE: tl.constexpr):
    """`matrix` is (row, column, real or imaginary part)."""
    sum_real, sum_imaginary = tl.zeros_like(real), tl.zeros_like(real)
    for other in range(modes):
        at = matrix + 2 * (other * modes + mode if INVERSE else mode * modes + other)
        c, d = tl.load(at, mode < modes, 0.0), tl.load(at + 1, mode < modes, 0.0)
        a = tl.sum(tl.where(mode == other, real, 0.0), 0, keep_dims=True)
        b = tl.sum(tl.where(mode == other, imaginary, 0.0), 0, keep_dims=True)
        a, b = _times(a, b, c, -d if INVERSE else d)
        sum_real, sum_imaginary = sum_real + a, sum_imaginary + b
    return sum_real, sum_imaginary


@triton.jit
def _mesh_tile(MODES: tl.constexpr, PHOTONS: tl.constexpr):
    n = tl.program_id(0) * MESH_LANES + tl.arange(0, MESH_LANES)
    return (
        tl.arange(0, MODES)[:, None, None],
        tl.arange(0, PHOTONS)[None, :, None],
        n[None, None, :],
    )


@triton.jit
def _rotor(rotors, which, n, N):
    cos, sin = _load(rotors, which, n, N, which >= 0, 2)
    root = tl.full((1, 1, 1), 0.7071067811865476, cos.dtype)
    cos = tl.where(which >= 0, cos, tl.where(which == BALANCED, root, 1.0))
    return cos, tl.where(which == BALANCED, root, sin)


@triton.jit
def _layer(layers, number, mode, MODES: tl.constexpr):
    """Each mode's partner, turn and phase, and the layer's matrix."""
    row = layers + number * (3 * MODES + 1)
    partner, turn = tl.load(row + mode), tl.load(row + MODES + mode)
    return partner, turn, tl.load(row + 2 * MODES + mode), tl.load(row + 3 * MODES)


@triton.jit
def propagate(
    layers, dense, rotors, a, count, modes, photons, N, MODES: tl.constexpr, PHOTONS: tl.constexpr
):
    mode, photon, n = _mesh_tile(MODES, PHOTONS)
    inside = (mode < modes) & (photon < photons)
    real, imaginary = _load(a, photon * modes + mode, n, N, inside, 2)
    for number in range(count):
        partner, turn, phase, matrix = _layer(layers, number, mode, MODES)
        cos, sin = _rotor(rotors, turn, n, N)
        real, imaginary = _turn(real, imaginary, partner, cos, sin)
        cos, sin = _rotor(rotors, phase, n, N)
        real, imaginary = _times(real, imaginary, cos, sin)
        if matrix >= 0:
            entries = dense + matrix * 2 * modes * modes
            real, imaginary = _multiply(real, imaginary, entries, mode, modes, False)
    tl.debug_barrier()  # every thread must have read `a`
    _store(a, photon * modes + mode, n, N, inside, real, imaginary, 2)


@triton.jit
def unwind(
    layers, dense, rotors, a, g, slopes, count, modes, photons, N,
    MODES: tl.constexpr, PHOTONS: tl.constexpr,
):  # fmt: skip
    mode, photon, n = _mesh_tile(MODES, PHOTONS)
    inside = (mode < modes) & (photon < photons)
    a_real, a_imaginary = _load(a, photon * modes + mode, n, N, inside, 2)
    g_real, g_imaginary = _load(g, photon * modes + mode, n, N, inside, 2)
    for undone in range(count):
        partner, turn, phase, matrix = _layer(layers, count - 1 - undone, mode, MODES)
        if matrix >= 0:
            entries = dense + matrix * 2 * modes * modes
            a_real, a_imaginary = _multiply(a_real, a_imaginary, entries, mode, modes, True)
            g_real, g_imaginary = _multiply(g_real, g_imaginary, entries, mode, modes, True)
        slope = tl.sum(g_imaginary * a_real - g_real * a_imaginary, 1, keep_dims=True)
        _store(slopes, phase, n, N, phase >= 0, slope, slope, 1)
        cos, sin = _rotor(rotors, phase, n, N)
        a_real, a_imaginary = _times(a_real, a_imaginary, cos, -sin)
        g_real, g_imaginary = _times(g_real, g_imaginary, cos, -sin)
        if tl.max(turn) >= 0:
            real, imaginary = _partners(a_real, a_imaginary, partner)
            share = tl.sum(g_imaginary * real - g_real * imaginary, 1, keep_dims=True)
            both = share + tl.gather(share, tl.broadcast_to(partner, share.shape), 0)
            _store(slopes, turn, n, N, (turn >= 0) & (mode < partner), both, both, 1)
        cos, sin = _rotor(rotors, turn, n, N)
        a_real, a_imaginary = _turn(a_real, a_imaginary, partner, cos, -sin)
        g_real, g_imaginary = _turn(g_real, g_imaginary, partner, cos, -sin)


@triton.jit
def _lanes():
    return tl.program_id(1) * LANES + tl.arange(0, LANES)[None, :]


@triton.jit
def _rows():
    return tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]


@triton.jit(do_not_specialize=["size", "count", "bits"])
def step(
    parents, column, below, above, size, count, bits, N, PARTS: tl.constexpr, ADDS: tl.constexpr
):
    state, n = _rows(), _lanes()
    inside = state < size
    real = tl.zeros((ROWS, LANES), above.dtype.element_ty)
    imaginary = tl.zeros_like(real)
    if ADDS:
        real, imaginary = _load(above, state, n, N, inside, PARTS)
    for position in range(count):
        entry = tl.load(parents + state * count + position, inside, -1)
        a, b = _load(column, entry & ((1 << bits) - 1), n, N, entry >= 0, PARTS)
        c, d = _load(below, entry >> bits, n, N, entry >= 0, PARTS)
        a, b = _times(a, b, c, d)
        real, imaginary = real + a, imaginary + b
    _store(above, state, n, N, inside, real, imaginary, PARTS)


@triton.jit(do_not_specialize=["size", "count", "modes", "bits"])
def step_back(
    children,
    column,
    partial_sums,
    below,
    below_grad,
    above_grad,
    size,
    count,
    modes,
    bits,
    N,
    PARTS: tl.constexpr,
    ADDS: tl.constexpr,
):
    """Mode by mode, so that each program leaves its own share of the column's gradient."""
    state, n = _rows(), _lanes()
    inside = state < size
    value_real, value_imaginary = _load(below, state, n, N, inside, PARTS)
    real, imaginary = tl.zeros_like(value_real), tl.zeros_like(value_real)
    if ADDS:
        real, imaginary = _load(below_grad, state, n, N, inside, PARTS)
    position = tl.zeros_like(state)
    for number in range(modes):
        mode, left = tl.zeros((1, 1), tl.int32) + number, inside & (position < count)
        entry = tl.load(children + state * count + position, left, 0)
        lacked = left & ((entry & ((1 << bits) - 1)) == mode)
        position += lacked.to(tl.int32)
        c, d = _load(above_grad, entry >> bits, n, N, lacked, PARTS)
        a, b = _load(column, mode, n, N, mode >= 0, PARTS)
        a, b = _times(a, -b, c, d)
        real, imaginary = real + a, imaginary + b
        a, b = _times(value_real, -value_imaginary, c, d)
        a, b = tl.sum(a, 0, keep_dims=True), tl.sum(b, 0, keep_dims=True)
        _store(partial_sums, tl.program_id(0) * modes + mode, n, N, mode >= 0, a, b, PARTS)
    tl.debug_barrier()  # `below_grad` may be `below`, which every thread must have read
    _store(below_grad, state, n, N, inside, real, imaginary, PARTS)


@triton.jit(do_not_specialize=["entries", "fan", "width", "blocks"])
def group(order, starts, shares, top, sums, entries, fan, width, blocks, N, PARTS: tl.constexpr):
    """Output q sums the readout's entries order[starts[q]:starts[q + 1]].

    An outcome has `fan` entries, and a circuit has `blocks` of samples.
    """
    output, n, circuit = tl.program_id(0), _lanes(), (tl.program_id(1) // blocks).to(tl.int64)
    first = tl.load(starts + circuit * (width + 1) + output)
    end = tl.load(starts + circuit * (width + 1) + output + 1)
    weights = tl.zeros((ROWS, LANES), sums.dtype.element_ty)
    for start in range(first, end, ROWS):
        place = start + tl.arange(0, ROWS)[:, None]
        entry = tl.load(order + circuit * entries + place, place < end, 0)
        real, imaginary = _load(top, entry // fan, n, N, place < end, PARTS)
        if PARTS == 2:
            real = real * real + imaginary * imaginary
        weights += real * tl.load(shares + entry)
    tl.store(sums + output.to(tl.int64) * N + n, tl.sum(weights, 0, keep_dims=True))


@triton.jit(do_not_specialize=["outcomes", "fan", "blocks"])
def ungroup(targets, shares, top, sums_grad, outcomes, fan, blocks, N, PARTS: tl.constexpr):
    """Overwrite the outcomes with their gradients."""
    outcome, n, circuit = _rows(), _lanes(), (tl.program_id(1) // blocks).to(tl.int64)
    inside = outcome < outcomes
    grad = tl.zeros((ROWS, LANES), top.dtype.element_ty)
    for position in range(fan):
        entry = outcome * fan + position
        output = tl.load(targets + circuit * outcomes * fan + entry, inside, 0)
        grad += _load(sums_grad, output, n, N, inside, 1)[0] * tl.load(shares + entry, inside, 0.0)
    imaginary = grad
    if PARTS == 2:
        real, imaginary = _load(top, outcome, n, N, inside, 2)
        grad, imaginary = 2 * grad * real, 2 * grad * imaginary
    _store(top, outcome, n, N, inside, grad, imaginary, PARTS)


@triton.jit(do_not_specialize=["rows", "columns"])
def total(array, sums, rows, columns):
    """Sum a matrix's rows. torch would add them in an order that depends on the columns."""
    column = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[None, :]
    running = tl.zeros((ROWS, ROWS), sums.dtype.element_ty)
    for start in range(0, rows, ROWS):
        row = (start + tl.arange(0, ROWS)[:, None]).to(tl.int64)
        running += tl.load(array + row * columns + column, (row < rows) & (column < columns), 0.0)
    tl.store(sums + column, tl.sum(running, 0, keep_dims=True), column < columns)
