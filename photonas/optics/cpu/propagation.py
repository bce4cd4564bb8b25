"""Single photons along a `Route`, and the adjoint. Each lane of a vector is one sample.

A[k, j] is the amplitude of photon k in mode j. It begins as the column of `Route.start` for the
photon's source, and each move multiplies it by a unitary. So the adjoint undoes the moves one by
one on A and on its gradient G, and needs nothing stored. Just after a move, its angle's slope is

    PHASE on t    Σₖ Im(G[k, t] · conj A[k, t])
    TURN on t     Σₖ Im(G[k, t] · conj A[k, t + 1] + G[k, t + 1] · conj A[k, t])

A rotor that is the same for all samples is computed once a call, and kept as two numbers. The
others are vectors in the block's slot, at the positions that `rotor_places` gives.
"""

from photonas.optics.route import CELL, PHASE, TURN
from photonas.simd import inline, routine
from photonas.simd.functions import Ptr, Record, Vec, cis
from photonas.simd.vector import (
    LANES,
    complex_of,
    complex_vectors,
    conjugate,
    fma,
    imaginary,
    integers,
    numbers,
    numbers_like,
    real,
    spread,
    times_i,
    total,
    uniform,
    zero_like,
)

MOVE_COLUMNS = 4
"""The kind, the mode, and either a rotor and 0, or a matrix's start and width."""
MATRIX_ROWS = 4
"""Taken together. The table has a matrix in strips of so many rows, and then its inverse."""


@routine
def set_shared_rotors(c: Record, weights: Ptr, work: Ptr) -> None:
    """Each angle without its inputs and errors, and the cosine and sine of that."""
    angles, offsets = numbers(work + c.angles), numbers_like(c.offsets, work)
    starts, users, factors = (
        integers(c.use_starts),
        integers(c.users),
        numbers_like(c.factors, work),
    )
    for angle in range(c.angle_count):
        angles[angle] = offsets[angle]
    for weight in range(c.weight_count):
        for use in range(starts[weight], starts[weight + 1]):
            angles[users[use]] += factors[use] * weights[weight]
    for vector in range((c.angle_count + LANES - 1) // LANES):
        rotor = cis(work[c.angles + vector])
        work[c.cosines + vector], work[c.sines + vector] = real(rotor), imaginary(rotor)


@routine
def set_own_rotors(c: Record, inputs: Ptr, key: int, work: Ptr, slot: Ptr) -> None:
    """The rotors that differ between samples. Each angle is first summed in its rotor's place."""
    zero, places, own = zero_like(work[0]), integers(c.rotor_places), slot + c.rotors
    starts, users, factors = (
        integers(c.use_starts),
        integers(c.users),
        numbers_like(c.factors, work),
    )
    for place in range(c.own_count):
        own[2 * place] = spread(zero, numbers(work + c.angles)[integers(c.own_angles)[place]])
    for position in range(c.inputs):
        for use in range(starts[c.weight_count + position], starts[c.weight_count + position + 1]):
            at = 2 * places[users[use]]
            own[at] = fma(inputs[position], factors[use], own[at])
    for place in range(c.own_count):
        number, angle = integers(c.own_angles)[place], own[2 * place]
        if integers(c.shaken)[number]:
            angle = fma(uniform(zero, key, number * LANES) - 0.5, 2 * c.phase_error, angle)
        complex_vectors(own)[place] = cis(angle)


@inline
def _rotor(c: Record, number: int, work: Ptr, slot: Ptr) -> Vec:
    place, zero = integers(c.rotor_places)[number], zero_like(work[0])
    if place >= 0:
        return complex_vectors(slot + c.rotors)[place]
    cos, sin = numbers(work + c.cosines)[number], numbers(work + c.sines)[number]
    return complex_of(spread(zero, cos), spread(zero, sin))


@inline
def _entry(pair: Ptr, like: Vec) -> Vec:
    return complex_of(spread(like, pair[0]), spread(like, pair[1]))


@routine
def launch(c: Record, sources: Ptr, count: int, a: Ptr) -> None:
    """`sources` has `count` samples' photons' modes. With 0, one row of it serves all."""
    start, zero = numbers_like(c.start, a), zero_like(real(a[0]))
    for photon in range(c.photons):
        row, column = a + photon * c.modes, start + 2 * c.modes * sources[photon]
        for mode in range(c.modes):
            row[mode] = _entry(column + 2 * mode, zero)
        for sample in range(1, count):
            column = start + 2 * c.modes * sources[sample * c.photons + photon]
            for part in range(2 * c.modes):
                numbers(row)[part * LANES + sample] = column[part]


@routine
def _multiply(c: Record, matrix: Ptr, width: int, a: Ptr, spare: Ptr) -> None:
    zero = zero_like(a[0])
    for _ in range(c.photons):
        entries = matrix
        for row in range(0, width, MATRIX_ROWS):
            v0, v1, v2, v3 = zero, zero, zero, zero
            for column in range(width):
                value = a[column]
                v0 = fma(value, _entry(entries, zero), v0)
                v1 = fma(value, _entry(entries + 2, zero), v1)
                v2 = fma(value, _entry(entries + 4, zero), v2)
                v3 = fma(value, _entry(entries + 6, zero), v3)
                entries += 2 * MATRIX_ROWS
            spare[row], spare[row + 1], spare[row + 2], spare[row + 3] = v0, v1, v2, v3
        for row in range(width):
            a[row] = spare[row]
        a += c.modes


@inline
def _turn(upper: Vec, lower: Vec, rotor: Vec) -> tuple[Vec, Vec]:
    cos, sin = real(rotor), imaginary(rotor)
    return fma(times_i(lower), sin, upper * cos), fma(times_i(upper), sin, lower * cos)


@routine
def propagate(c: Record, work: Ptr, slot: Ptr) -> None:
    modes, photons = c.modes, c.photons
    for number in range(c.move_count):
        move = integers(c.moves) + number * MOVE_COLUMNS
        kind, pair, which = move[0], complex_vectors(slot + c.a) + move[1], move[2] + 0
        if kind == CELL:
            inner, outer = _rotor(c, which, work, slot), _rotor(c, which + 1, work, slot) * 0.5
            for _ in range(photons):
                upper, lower = (pair[0] + times_i(pair[1])) * inner, times_i(pair[0]) + pair[1]
                pair[0], pair[1] = (upper + times_i(lower)) * outer, (times_i(upper) + lower) * 0.5
                pair += modes
        elif kind == PHASE:
            rotor = _rotor(c, which, work, slot)
            for photon in range(photons):
                pair[photon * modes] *= rotor
        elif kind == TURN:
            rotor = _rotor(c, which, work, slot)
            for _ in range(photons):
                pair[0], pair[1] = _turn(pair[0], pair[1], rotor)
                pair += modes
        else:
            matrix = numbers_like(c.matrices, work) + which
            _multiply(c, matrix, move[3] + 0, pair, complex_vectors(work + c.spare))


@inline
def _unsplit(upper: Vec, lower: Vec) -> tuple[Vec, Vec]:
    return upper - times_i(lower), lower - times_i(upper)


@routine
def unwind(c: Record, work: Ptr, slot: Ptr) -> None:
    """Write each angle's gradient, sample by sample, to `slopes`."""
    modes, photons, slopes = c.modes, c.photons, work + c.slopes
    a, g = complex_vectors(slot + c.a), complex_vectors(work + c.g)
    zero = zero_like(a[0])
    for number in range(c.move_count - 1, -1, -1):
        move = integers(c.moves) + number * MOVE_COLUMNS
        kind, t, which, summed = move[0], move[1] + 0, move[2] + 0, zero
        if kind == CELL:
            inner = conjugate(_rotor(c, which, work, slot))
            outer, outer_sum = conjugate(_rotor(c, which + 1, work, slot)) * 0.5, zero
            for _ in range(photons):
                outer_sum = fma(g[t], conjugate(a[t]), outer_sum)
                a0, a1 = _unsplit(a[t] * outer, a[t + 1] * 0.5)
                g0, g1 = _unsplit(g[t] * outer, g[t + 1] * 0.5)
                summed = fma(g0, conjugate(a0), summed)
                a[t], a[t + 1] = _unsplit(a0 * inner, a1)
                g[t], g[t + 1] = _unsplit(g0 * inner, g1)
                t += modes
            # Both splitters' 1/√2 were applied before the first, so a0 and g0 lack a √2 each.
            slopes[which], slopes[which + 1] = imaginary(summed) * 2.0, imaginary(outer_sum)
        elif kind == PHASE:
            back = conjugate(_rotor(c, which, work, slot))
            for _ in range(photons):
                summed = fma(g[t], conjugate(a[t]), summed)
                a[t], g[t] = a[t] * back, g[t] * back
                t += modes
            slopes[which] = imaginary(summed)
        elif kind == TURN:
            back = conjugate(_rotor(c, which, work, slot))
            for _ in range(photons):
                summed += fma(g[t], conjugate(a[t + 1]), g[t + 1] * conjugate(a[t]))
                a[t], a[t + 1] = _turn(a[t], a[t + 1], back)
                g[t], g[t + 1] = _turn(g[t], g[t + 1], back)
                t += modes
            slopes[which] = imaginary(summed)
        else:
            width, spare = move[3] + 0, complex_vectors(work + c.spare)
            rows = (width + MATRIX_ROWS - 1) // MATRIX_ROWS * MATRIX_ROWS
            inverse = numbers_like(c.matrices, work) + which + 2 * rows * width
            _multiply(c, inverse, width, a + t, spare)
            _multiply(c, inverse, width, g + t, spare)


@routine
def collect(c: Record, work: Ptr, weight_grads: Ptr, input_grads: Ptr) -> None:
    """From the slopes, add the block's share to `weight_grads`, and write `input_grads`."""
    starts, users, factors = (
        integers(c.use_starts),
        integers(c.users),
        numbers_like(c.factors, work),
    )
    for position in range(c.weight_count + c.inputs):
        summed = zero_like(work[0])
        for use in range(starts[position], starts[position + 1]):
            summed = fma(work[c.slopes + users[use]], factors[use], summed)
        if position < c.weight_count:
            weight_grads[position] += total(summed)
        else:
            input_grads[position - c.weight_count] = summed
