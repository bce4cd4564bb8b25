"""From the outcomes to the outputs, and the adjoint. An outcome's weight is w = |amplitude|².

    probabilities, mode expectations    sums[q] = Σ share · w,    output = sums · total ÷ Σ sums
    amplitudes                          output = amplitude ÷ √Σ w

`tables.Readout` has the shares and the total. `sums` is left unscaled, with Σ after it.
"""

from photonas.simd import inline, routine
from photonas.simd.functions import Ptr, Record, Vec
from photonas.simd.vector import (
    complex_vectors,
    fma,
    if_greater,
    integers,
    numbers_like,
    sqrt,
    squared_modulus,
    zero_like,
)

RUN = 256
"""Terms that are summed apart: float32 would lose the small terms of one long sum."""


@inline
def _weight(identical: bool, top: Ptr, outcome: int) -> Vec:
    return squared_modulus(complex_vectors(top)[outcome]) if identical else top[outcome]


@routine
def scale_of(c: Record, sums: Ptr) -> Vec:
    """What turns the sums, or the amplitudes, into outputs. It is 0 if no event is left."""
    whole = sums[c.outputs]
    return if_greater(whole, 0.0, 1.0 / sqrt(whole) if c.amplitudes else c.total / whole, 0.0)


@routine
def measure(c: Record, top: Ptr, sums: Ptr) -> None:
    zero, identical, fan = zero_like(sums[0]), c.overlap == 1, c.fan
    if fan:
        targets, shares = integers(c.targets), numbers_like(c.shares, top)
        for output in range(c.outputs):
            sums[output] = zero
        for outcome in range(c.outcomes):
            weight = _weight(identical, top, outcome)
            for entry in range(outcome * fan, (outcome + 1) * fan):
                sums[targets[entry]] = fma(weight, shares[entry], sums[targets[entry]])
    whole = zero
    for start in range(0, c.outputs, RUN):
        run = zero
        for output in range(start, min(start + RUN, c.outputs)):
            if not fan:  # each outcome is an output
                sums[output] = _weight(identical, top, output)
            run += sums[output]
        whole += run
    sums[c.outputs] = whole


@routine
def measure_back(c: Record, top: Ptr, sums: Ptr, grads: Ptr) -> None:
    """From the outputs' gradients, which it uses up, to the outcomes', which overwrite them."""
    scale, mean = scale_of(c, sums), zero_like(sums[0])
    values = top if c.amplitudes else sums
    for column in range(c.width):
        mean = fma(grads[column], values[column] * scale, mean)
    if c.amplitudes:
        for column in range(c.width):
            top[column] = (grads[column] - top[column] * scale * mean) * scale
        return
    mean *= 1.0 / c.total
    identical, fan = c.overlap == 1, c.fan
    targets, shares = integers(c.targets), numbers_like(c.shares, top)
    for output in range(c.outputs if fan else 0):
        grads[output] = (grads[output] - mean) * scale
    for outcome in range(c.outcomes):
        grad = zero_like(mean) if fan else (grads[outcome] - mean) * scale
        for entry in range(outcome * fan, (outcome + 1) * fan):
            grad = fma(grads[targets[entry]], shares[entry], grad)
        if identical:
            complex_vectors(top)[outcome] *= grad * 2.0
        else:
            top[outcome] = grad
