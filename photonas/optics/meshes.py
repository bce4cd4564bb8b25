"""Single photons through the meshes, and the adjoint. Each lane of a vector is one sample.

A[k, j] is the amplitude of photon k in mode j. It starts as 1 in the photon's source, and passes
a block of cells, then for each upload the input phases and another block. A cell on modes t and
t + 1 is: splitter, phase on t, splitter, phase on t; a splitter is [[1, i], [i, 1]]/√2.

Every element is unitary, so the adjoint undoes them one by one on A and on its gradient G, and
needs nothing stored. Just after a phase φ on mode t, ∂/∂φ = Σₖ Im(G[k, t] · conj A[k, t]).

`rotors` holds exp(iφ) of every shifter, in the order that light meets them.
"""

from photonas.simd import inline, routine
from photonas.simd.functions import Ptr, Record, Vec, cis
from photonas.simd.vector import (
    LANES,
    complex_of,
    conjugate,
    fma,
    imaginary,
    integers,
    times_i,
    uniform,
    zero_like,
)


@routine
def set_rotors(c: Record, left: Ptr, right: Ptr, inputs: Ptr, key: int, rotors: Ptr) -> None:
    zero = zero_like(inputs[0])
    for block in range(c.uploads + 1):
        phases = right + (block - 1) * 2 * c.cell_count if block else left
        for position in range(-c.inputs if block else 0, 2 * c.cell_count):
            shifter = block * (c.inputs + 2 * c.cell_count) + position
            angle = inputs[c.inputs + position] if position < 0 else zero + phases[position]
            if c.phase_error:
                angle = fma(uniform(zero, key, shifter * LANES) - 0.5, 2 * c.phase_error, angle)
            rotors[shifter] = cis(angle)


@routine
def propagate(c: Record, rotors: Ptr, a: Ptr) -> None:
    modes, end = c.modes, c.photons * c.modes
    zero = zero_like(imaginary(rotors[0]))
    for entry in range(end):
        a[entry] = complex_of(zero, zero)
    for photon in range(c.photons):
        a[photon * modes + integers(c.sources)[photon]] = complex_of(zero + 1.0, zero)
    for block in range(c.uploads + 1):
        if block:
            for mode in range(c.inputs):
                for photon in range(c.photons):
                    a[photon * modes + mode] *= rotors[mode]
            rotors += c.inputs
        for cell in range(c.cell_count):
            inner, outer = rotors[0], rotors[1] * 0.5
            pair = a + integers(c.cells)[cell]
            for _ in range(c.photons):
                upper, lower = (pair[0] + times_i(pair[1])) * inner, times_i(pair[0]) + pair[1]
                pair[0], pair[1] = (upper + times_i(lower)) * outer, (times_i(upper) + lower) * 0.5
                pair += modes
            rotors += 2


@inline
def _unsplit(upper: Vec, lower: Vec) -> tuple[Vec, Vec]:
    return upper - times_i(lower), lower - times_i(upper)


@routine
def unwind(c: Record, rotors: Ptr, a: Ptr, g: Ptr, slopes: Ptr) -> None:
    """Write each shifter's gradient, sample by sample, to `slopes`."""
    modes, shifter = c.modes, c.shifters
    zero = zero_like(rotors[0])
    for block in range(c.uploads, -1, -1):
        for cell in range(c.cell_count - 1, -1, -1):
            shifter -= 2
            inner, outer = conjugate(rotors[shifter]), conjugate(rotors[shifter + 1]) * 0.5
            inner_sum, outer_sum = zero, zero
            t = integers(c.cells)[cell] + 0
            for _ in range(c.photons):
                outer_sum = fma(g[t], conjugate(a[t]), outer_sum)
                a0, a1 = _unsplit(a[t] * outer, a[t + 1] * 0.5)
                g0, g1 = _unsplit(g[t] * outer, g[t + 1] * 0.5)
                inner_sum = fma(g0, conjugate(a0), inner_sum)
                a[t], a[t + 1] = _unsplit(a0 * inner, a1)
                g[t], g[t + 1] = _unsplit(g0 * inner, g1)
                t += modes
            # Both splitters' 1/√2 were applied before the first, so a0 and g0 lack a √2 each.
            slopes[shifter], slopes[shifter + 1] = imaginary(inner_sum) * 2.0, imaginary(outer_sum)
        if block:
            shifter -= c.inputs
            for mode in range(c.inputs):
                back, summed = conjugate(rotors[shifter + mode]), zero
                for photon in range(c.photons):
                    t = photon * modes + mode
                    summed = fma(g[t], conjugate(a[t]), summed)
                    a[t], g[t] = a[t] * back, g[t] * back
                slopes[shifter + mode] = imaginary(summed)
