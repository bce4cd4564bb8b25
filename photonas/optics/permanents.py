"""From single photons' amplitudes to the weight of every outcome, and the adjoint.

Photons are added one at a time, over subsets S of the modes:

    step(a, column)(S) = Σ over j in S of column[j] · a(S − j)

From a(∅) = 1, n steps with the columns A[0], …, A[n − 1] give a(S) = perm A[:, S], and identical
photons have the weights |a|². If each photon is in the common state only with probability g, and
distinguishable otherwise, the weights are f(0, 1, 0), where

    f(n, a, k) = gᵏ |a|²
    f(i, a, k) = f(i + 1, step(a, A[i]), k + 1) + step(f(i + 1, a, k), (1 − g) |A[i]|²)

`tables.program` unrolls that into operations: INTERFERE, SQUARE and STRAY, in the order above.
"""

from photonas.optics.tables import (
    ADDS,
    COLUMNS,
    INTERFERE,
    KIND,
    LEVEL,
    MODE_BITS,
    PHOTON,
    SOURCE,
    SOURCE_GRAD,
    SQUARE,
    TARGET,
    TARGET_GRAD,
)
from photonas.simd import routine
from photonas.simd.functions import Ptr, Record
from photonas.simd.vector import (
    complex_vectors,
    conjugate,
    fma,
    integers,
    squared_modulus,
    zero_like,
)

MODE_MASK = (1 << MODE_BITS) - 1


@routine
def _step(c: Record, level: int, column: Ptr, below: Ptr, above: Ptr, adds: int) -> None:
    parents = integers(c.parents) + integers(c.starts)[level]
    for subset in range(integers(c.sizes)[level + 1]):
        value = above[subset] if adds else zero_like(column[0])
        for position in range(level + 1):
            entry = parents[position]
            value = fma(column[entry & MODE_MASK], below[entry >> MODE_BITS], value)
        above[subset] = value
        parents += level + 1


@routine
def _step_back(
    c: Record,
    level: int,
    column: Ptr,
    column_grad: Ptr,
    below: Ptr,
    below_grad: Ptr,
    above_grad: Ptr,
    adds: int,
) -> None:
    """One sweep gives both gradients. `below_grad` may be `below` itself."""
    children, count = integers(c.children) + integers(c.starts)[level], c.modes - level
    for subset in range(integers(c.sizes)[level]):
        value = conjugate(below[subset])
        grad = below_grad[subset] if adds else zero_like(value)
        for position in range(count):
            entry = children[position]
            mode, child = entry & MODE_MASK, above_grad[entry >> MODE_BITS]
            grad = fma(conjugate(column[mode]), child, grad)
            column_grad[mode] = fma(value, child, column_grad[mode])
        below_grad[subset] = grad
        children += count


@routine
def expand(c: Record, a: Ptr, strays: Ptr, arena: Ptr) -> None:
    """Run the operations. `strays` receives (1 − g)|A|²."""
    for entry in range(c.photons * c.modes):
        strays[entry] = squared_modulus(a[entry]) * (1.0 - c.overlap)
    arena[0], arena[1] = zero_like(strays[0]) + 1.0, zero_like(strays[0])
    for number in range(c.operation_count):
        op = integers(c.operations) + number * COLUMNS
        level, column = op[LEVEL] + 0, op[PHOTON] * c.modes
        source, target = arena + op[SOURCE], arena + op[TARGET]
        if op[KIND] == INTERFERE:
            _step(c, level, a + column, complex_vectors(source), complex_vectors(target), 0)
        elif op[KIND] == SQUARE:
            chance = c.overlap**level
            for subset in range(integers(c.sizes)[level]):
                target[subset] = squared_modulus(complex_vectors(source)[subset]) * chance
        else:
            _step(c, level, strays + column, source, target, op[ADDS] + 0)


@routine
def contract(c: Record, a: Ptr, g: Ptr, strays: Ptr, strays_grad: Ptr, arena: Ptr) -> None:
    """Run the operations backwards, from the top level's gradient to `g`, that of A."""
    for entry in range(c.photons * c.modes):
        g[entry], strays_grad[entry] = zero_like(a[0]), zero_like(strays[0])
    for number in range(c.operation_count - 1, -1, -1):
        op = integers(c.operations) + number * COLUMNS
        level, column = op[LEVEL] + 0, op[PHOTON] * c.modes
        source, target_grad = arena + op[SOURCE], arena + op[TARGET_GRAD]
        state, state_grad = complex_vectors(source), complex_vectors(arena + op[SOURCE_GRAD])
        if op[KIND] == INTERFERE:
            above = complex_vectors(target_grad)
            _step_back(c, level, a + column, g + column, state, state_grad, above, op[ADDS] + 0)
        elif op[KIND] == SQUARE:
            chance = 2 * c.overlap**level
            for subset in range(integers(c.sizes)[level]):
                state_grad[subset] = state[subset] * (target_grad[subset] * chance)
        else:
            _step_back(
                c, level, strays + column, strays_grad + column, source, source, target_grad, 0
            )
    for entry in range(c.photons * c.modes):
        g[entry] = fma(a[entry], strays_grad[entry] * (2 - 2 * c.overlap), g[entry])
