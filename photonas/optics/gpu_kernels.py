"""The recurrences of `meshes.py` and `permanents.py`, in Triton.

Arrays are (entry, real or imaginary part, sample), with N samples innermost, and N is a multiple of
`LANES`. No kernel uses atomics, and none sums across samples, so a sample's result does not depend
on its neighbours.

A mesh is a list of layers. In a layer each mode meets its partner at a splitter, if it has one, and
then passes its shifter, if it has one.
"""

import triton
import triton.language as tl

from photonas.optics import tables

LANES = tl.constexpr(16)
"""Samples that one program takes."""
MESH_LANES = tl.constexpr(4)
"""Fewer in a mesh, where a program holds every photon in every mode."""
ROWS = tl.constexpr(32)
"""Subsets that one program takes."""
MODE_BITS = tl.constexpr(tables.MODE_BITS)
MODE_MASK = tl.constexpr((1 << tables.MODE_BITS) - 1)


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
def _split(real, imaginary, partner, mode, SIGN: tl.constexpr):
    """(own + SIGN · i · partner's)/√2. With −1 it undoes a splitter."""
    index = tl.broadcast_to(partner, real.shape)
    root = tl.full((1, 1, 1), 0.7071067811865476, real.dtype)
    mixed_real = (real - SIGN * tl.gather(imaginary, index, 0)) * root
    mixed_imaginary = (imaginary + SIGN * tl.gather(real, index, 0)) * root
    alone = partner == mode
    return tl.where(alone, real, mixed_real), tl.where(alone, imaginary, mixed_imaginary)


@triton.jit
def _mesh_tile(MODES: tl.constexpr, PHOTONS: tl.constexpr):
    n = tl.program_id(0) * MESH_LANES + tl.arange(0, MESH_LANES)
    return (
        tl.arange(0, MODES)[:, None, None],
        tl.arange(0, PHOTONS)[None, :, None],
        n[None, None, :],
    )


@triton.jit
def _layer(layers, number, rotors, mode, n, N, MODES: tl.constexpr):
    """Each mode's partner and shifter, and that shifter's exp(iφ)."""
    partner = tl.load(layers + 2 * number * MODES + mode)
    shifter = tl.load(layers + (2 * number + 1) * MODES + mode)
    cos, sin = _load(rotors, shifter, n, N, shifter >= 0, 2)
    return partner, shifter, tl.where(shifter >= 0, cos, 1.0), sin


@triton.jit
def propagate(
    layers, sources, rotors, a, count, modes, photons, N, MODES: tl.constexpr, PHOTONS: tl.constexpr
):
    mode, photon, n = _mesh_tile(MODES, PHOTONS)
    source = tl.load(sources + photon, photon < photons, -1)
    imaginary = tl.zeros((MODES, PHOTONS, MESH_LANES), a.dtype.element_ty)
    real = imaginary + (mode == source).to(a.dtype.element_ty)
    for number in range(count):
        partner, _shifter, cos, sin = _layer(layers, number, rotors, mode, n, N, MODES)
        real, imaginary = _split(real, imaginary, partner, mode, 1)
        real, imaginary = _times(real, imaginary, cos, sin)
    inside = (mode < modes) & (photon < photons)
    _store(a, photon * modes + mode, n, N, inside, real, imaginary, 2)


@triton.jit
def unwind(
    layers,
    rotors,
    a,
    g,
    slopes,
    count,
    modes,
    photons,
    N,
    MODES: tl.constexpr,
    PHOTONS: tl.constexpr,
):
    mode, photon, n = _mesh_tile(MODES, PHOTONS)
    inside = (mode < modes) & (photon < photons)
    a_real, a_imaginary = _load(a, photon * modes + mode, n, N, inside, 2)
    g_real, g_imaginary = _load(g, photon * modes + mode, n, N, inside, 2)
    for undone in range(count):
        partner, shifter, cos, sin = _layer(layers, count - 1 - undone, rotors, mode, n, N, MODES)
        slope = tl.sum(g_imaginary * a_real - g_real * a_imaginary, 1, keep_dims=True)
        _store(slopes, shifter, n, N, shifter >= 0, slope, slope, 1)
        a_real, a_imaginary = _times(a_real, a_imaginary, cos, -sin)
        g_real, g_imaginary = _times(g_real, g_imaginary, cos, -sin)
        a_real, a_imaginary = _split(a_real, a_imaginary, partner, mode, -1)
        g_real, g_imaginary = _split(g_real, g_imaginary, partner, mode, -1)


@triton.jit
def _lanes():
    return tl.program_id(1) * LANES + tl.arange(0, LANES)[None, :]


@triton.jit
def _rows():
    return tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]


@triton.jit(do_not_specialize=["size", "count"])
def step(parents, column, below, above, size, count, N, PARTS: tl.constexpr, ADDS: tl.constexpr):
    subset, n = _rows(), _lanes()
    inside = subset < size
    real = tl.zeros((ROWS, LANES), above.dtype.element_ty)
    imaginary = tl.zeros_like(real)
    if ADDS:
        real, imaginary = _load(above, subset, n, N, inside, PARTS)
    for position in range(count):
        entry = tl.load(parents + subset * count + position, inside, 0)
        a, b = _load(column, entry & MODE_MASK, n, N, inside, PARTS)
        c, d = _load(below, entry >> MODE_BITS, n, N, inside, PARTS)
        a, b = _times(a, b, c, d)
        real, imaginary = real + a, imaginary + b
    _store(above, subset, n, N, inside, real, imaginary, PARTS)


@triton.jit(do_not_specialize=["size", "count", "modes"])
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
    N,
    PARTS: tl.constexpr,
    ADDS: tl.constexpr,
):
    """Mode by mode, so that each program leaves its own share of the column's gradient."""
    subset, n = _rows(), _lanes()
    inside = subset < size
    value_real, value_imaginary = _load(below, subset, n, N, inside, PARTS)
    real, imaginary = tl.zeros_like(value_real), tl.zeros_like(value_real)
    if ADDS:
        real, imaginary = _load(below_grad, subset, n, N, inside, PARTS)
    position = tl.zeros_like(subset)
    for number in range(modes):
        mode, left = tl.zeros((1, 1), tl.int32) + number, inside & (position < count)
        entry = tl.load(children + subset * count + position, left, 0)
        lacked = left & ((entry & MODE_MASK) == mode)
        position += lacked.to(tl.int32)
        c, d = _load(above_grad, entry >> MODE_BITS, n, N, lacked, PARTS)
        a, b = _load(column, mode, n, N, mode >= 0, PARTS)
        a, b = _times(a, -b, c, d)
        real, imaginary = real + a, imaginary + b
        a, b = _times(value_real, -value_imaginary, c, d)
        a, b = tl.sum(a, 0, keep_dims=True), tl.sum(b, 0, keep_dims=True)
        _store(partial_sums, tl.program_id(0) * modes + mode, n, N, mode >= 0, a, b, PARTS)
    tl.debug_barrier()  # `below_grad` may be `below`, which every thread must have read
    _store(below_grad, subset, n, N, inside, real, imaginary, PARTS)


@triton.jit(do_not_specialize=["outcomes", "width", "blocks"])
def group(order, starts, top, sums, outcomes, width, blocks, N, PARTS: tl.constexpr):
    """Output q sums the outcomes order[starts[q]:starts[q + 1]]. Each circuit has `blocks`."""
    output, n, circuit = tl.program_id(0), _lanes(), (tl.program_id(1) // blocks).to(tl.int64)
    first = tl.load(starts + circuit * (width + 1) + output)
    end = tl.load(starts + circuit * (width + 1) + output + 1)
    weights = tl.zeros((ROWS, LANES), sums.dtype.element_ty)
    for start in range(first, end, ROWS):
        place = start + tl.arange(0, ROWS)[:, None]
        outcome = tl.load(order + circuit * outcomes + place, place < end, 0)
        real, imaginary = _load(top, outcome, n, N, place < end, PARTS)
        if PARTS == 2:
            real = real * real + imaginary * imaginary
        weights += real
    tl.store(sums + output.to(tl.int64) * N + n, tl.sum(weights, 0, keep_dims=True))


@triton.jit(do_not_specialize=["outcomes", "blocks"])
def ungroup(groups, top, sums_grad, outcomes, blocks, N, PARTS: tl.constexpr):
    """Overwrite the outcomes with their gradients."""
    outcome, n, circuit = _rows(), _lanes(), (tl.program_id(1) // blocks).to(tl.int64)
    inside = outcome < outcomes
    output = tl.load(groups + circuit * outcomes + outcome, inside, 0)
    grad, imaginary = _load(sums_grad, output, n, N, inside, 1)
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
