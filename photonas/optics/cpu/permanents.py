"""From single photons' amplitudes to the weight of every outcome, and the adjoint.

Photons are added one at a time, over the states T of the space:

    step(a, column)(T) = Σ over the modes j that T occupies of column[j] · a(T − j)

From a(∅) = 1, n steps with the columns A[0], …, A[n − 1] give a, and identical photons have the
amplitudes a(T) · √(Π tⱼ! ÷ Π sᵢ!), where T has tⱼ photons in mode j and sᵢ entered mode i. If each
photon is in the common state only with probability g, and distinguishable otherwise, the weights
are f(0, 1, 0), where

    f(n, a, k) = gᵏ |a|² Π tⱼ! ÷ Π sᵢ!, over the k photons that a holds
    f(i, a, k) = f(i + 1, step(a, A[i]), k + 1) + step(f(i + 1, a, k), (1 − g) |A[i]|²)

`tables.program_for` unrolls that into operations: INTERFERE, SQUARE and STRAY, in the order above.

A step is bound by its loads. Three unbunched states that differ only in the last three modes lie
side by side, and so do their parents and children, so they are taken together and share column[j].
"""

from photonas.optics.tables import (
    ADDS,
    CHILDREN,
    COLUMNS,
    FAN_IN,
    FAN_OUT,
    FIRST,
    INTERFERE,
    KIND,
    LEVEL,
    LEVEL_COLUMNS,
    PARENTS,
    PHOTON,
    SIZE,
    SOURCE,
    SOURCE_GRAD,
    SQUARE,
    TARGET,
    TARGET_GRAD,
)
from photonas.simd import inline, routine
from photonas.simd.functions import Ptr, Record, Vec
from photonas.simd.vector import (
    complex_vectors,
    conjugate,
    fma,
    integers,
    numbers_like,
    squared_modulus,
    zero_like,
)


@inline
def _level(c: Record, level: int) -> Ptr:
    return integers(c.levels) + level * LEVEL_COLUMNS


@inline
def _unpack(entry: int, bits: int) -> tuple[int, int]:
    """The mode, and the relative's position."""
    return entry & ((1 << bits) - 1), entry >> bits


@inline
def _pull(entry: int, bits: int, column: Ptr, below: Ptr, value: Vec) -> Vec:
    mode, parent = _unpack(entry, bits)
    return fma(column[mode], below[parent], value)


@routine
def _step(c: Record, level: int, column: Ptr, below: Ptr, above: Ptr, adds: int) -> None:
    row, bits = _level(c, level + 1), c.mode_bits & 31
    parents, count = integers(c.parents) + row[PARENTS], row[FAN_IN] + 0
    tails, zero = integers(c.tails) + row[FIRST], zero_like(column[0])
    s, size = 0, row[SIZE]
    while s < size:
        entries, v0 = parents + s * count, above[s] if adds else zero
        if tails[s] == 0:
            for position in range(count):
                if entries[position] < 0:
                    break
                v0 = _pull(entries[position], bits, column, below, v0)
            above[s] = v0
            s += 1
            continue
        v1, v2 = (above[s + 1], above[s + 2]) if adds else (zero, zero)
        for position in range(count - tails[s]):
            mode, first = _unpack(entries[position], bits)
            factor, parent = column[mode], below + first
            v0, v1, v2 = (
                fma(factor, parent[0], v0),
                fma(factor, parent[1], v1),
                fma(factor, parent[2], v2),
            )
        for position in range(count - tails[s], count):
            v0 = _pull(entries[position], bits, column, below, v0)
            v1 = _pull(entries[position + count], bits, column, below, v1)
            v2 = _pull(entries[position + 2 * count], bits, column, below, v2)
        above[s], above[s + 1], above[s + 2] = v0, v1, v2
        s += 3


@inline
def _push(
    entry: int, bits: int, column: Ptr, column_grad: Ptr, above_grad: Ptr, value: Vec, grad: Vec
) -> Vec:
    mode, position = _unpack(entry, bits)
    child = above_grad[position]
    column_grad[mode] = fma(value, child, column_grad[mode])
    return fma(conjugate(column[mode]), child, grad)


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
    row, bits = _level(c, level), c.mode_bits & 31
    children, count = integers(c.children) + row[CHILDREN], row[FAN_OUT] + 0
    tails, zero = integers(c.tails) + row[FIRST], zero_like(column[0])
    s, size = 0, row[SIZE]
    while s < size:
        entries, v0, g0 = children + s * count, conjugate(below[s]), below_grad[s] if adds else zero
        if tails[s] == 0:
            for position in range(count):
                g0 = _push(entries[position], bits, column, column_grad, above_grad, v0, g0)
            below_grad[s] = g0
            s += 1
            continue
        v1, v2 = conjugate(below[s + 1]), conjugate(below[s + 2])
        g1, g2 = (below_grad[s + 1], below_grad[s + 2]) if adds else (zero, zero)
        shared = count - 3 + tails[s]
        for position in range(shared):
            mode, first = _unpack(entries[position], bits)
            child = above_grad + first
            factor, c0, c1, c2 = conjugate(column[mode]), child[0], child[1], child[2]
            g0, g1, g2 = fma(factor, c0, g0), fma(factor, c1, g1), fma(factor, c2, g2)
            column_grad[mode] += fma(v2, c2, fma(v1, c1, v0 * c0))
        for position in range(shared, count):
            g0 = _push(entries[position], bits, column, column_grad, above_grad, v0, g0)
            g1 = _push(entries[position + count], bits, column, column_grad, above_grad, v1, g1)
            g2 = _push(entries[position + 2 * count], bits, column, column_grad, above_grad, v2, g2)
        below_grad[s], below_grad[s + 1], below_grad[s + 2] = g0, g1, g2
        s += 3


@routine
def _weigh_bunching(c: Record, level: int, amplitudes: Ptr) -> None:
    """Multiply by √Π tⱼ!. That is its own adjoint."""
    if c.bunched:
        factors = numbers_like(c.bunching, amplitudes) + _level(c, level)[FIRST]
        for state in range(_level(c, level)[SIZE]):
            amplitudes[state] *= factors[state]


@routine
def _weigh_squares(c: Record, level: int, weights: Ptr) -> None:
    """Multiply by Π tⱼ!."""
    _weigh_bunching(c, level, weights)
    _weigh_bunching(c, level, weights)


@routine
def expand(c: Record, a: Ptr, strays: Ptr, arena: Ptr) -> None:
    """Run the operations. `strays` receives (1 − g)|A|²."""
    for entry in range(c.stray_count):
        strays[entry] = squared_modulus(a[entry]) * (1.0 - c.overlap)
    arena[0], arena[1] = zero_like(arena[0]) + 1.0, zero_like(arena[0])
    for number in range(c.operation_count):
        op = integers(c.operations) + number * COLUMNS
        level, column = op[LEVEL] + 0, op[PHOTON] * c.modes
        source, target = arena + op[SOURCE], arena + op[TARGET]
        if op[KIND] == INTERFERE:
            _step(c, level, a + column, complex_vectors(source), complex_vectors(target), 0)
        elif op[KIND] == SQUARE:
            chance = numbers_like(c.chances, a)[number]
            for s in range(_level(c, level)[SIZE]):
                target[s] = squared_modulus(complex_vectors(source)[s]) * chance
            _weigh_squares(c, level, target)
        else:
            _step(c, level, strays + column, source, target, op[ADDS] + 0)
    if c.overlap == 1:
        _weigh_bunching(c, c.photons, complex_vectors(arena + c.top))


@routine
def contract(c: Record, a: Ptr, g: Ptr, strays: Ptr, strays_grad: Ptr, arena: Ptr) -> None:
    """Run the operations backwards, from the top level's gradient to `g`, that of A."""
    for entry in range(c.photons * c.modes):
        g[entry] = zero_like(a[0])
    for entry in range(c.stray_count):
        strays_grad[entry] = zero_like(strays[0])
    if c.overlap == 1:
        _weigh_bunching(c, c.photons, complex_vectors(arena + c.top))
    for number in range(c.operation_count - 1, -1, -1):
        op = integers(c.operations) + number * COLUMNS
        level, column = op[LEVEL] + 0, op[PHOTON] * c.modes
        source, target_grad = arena + op[SOURCE], arena + op[TARGET_GRAD]
        state, state_grad = complex_vectors(source), complex_vectors(arena + op[SOURCE_GRAD])
        if op[KIND] == INTERFERE:
            above = complex_vectors(target_grad)
            _step_back(c, level, a + column, g + column, state, state_grad, above, op[ADDS] + 0)
        elif op[KIND] == SQUARE:
            chance = 2 * numbers_like(c.chances, a)[number]
            _weigh_squares(c, level, target_grad)
            for s in range(_level(c, level)[SIZE]):
                state_grad[s] = state[s] * (target_grad[s] * chance)
        else:
            _step_back(
                c, level, strays + column, strays_grad + column, source, source, target_grad, 0
            )
    for entry in range(c.stray_count):
        g[entry] = fma(a[entry], strays_grad[entry] * (2 - 2 * c.overlap), g[entry])
