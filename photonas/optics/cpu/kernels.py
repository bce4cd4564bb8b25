"""A batch through each of several circuits, forward and back, in blocks of `LANES` samples.

A block passes `propagation.py`, `permanents.py` and `readout.py`, in one slot of its circuit's
workspace, and blocks take the slots in turn. The backward pass finds the last blocks still there
and computes the others again, so memory does not grow with the batch.

Arrays are (circuit, sample, column), given by their address and their number of columns. `like` is
any array of their type. A kernel takes the blocks from `start` up to `stop`.
"""

import numpy as np
from numpy.typing import NDArray

from photonas.optics.cpu.permanents import contract, expand
from photonas.optics.cpu.propagation import (
    collect,
    launch,
    propagate,
    set_own_rotors,
    set_shared_rotors,
    unwind,
)
from photonas.optics.cpu.readout import measure, measure_back, scale_of
from photonas.simd import inline, kernel, routine
from photonas.simd.functions import Ptr, Record, mix
from photonas.simd.tiles import to_lanes, to_rows
from photonas.simd.vector import (
    LANES,
    complex_vectors,
    integers,
    long_integers,
    numbers,
    numbers_like,
    vectors,
    zero_like,
)

_REALS = "overlap phase_error total whole"
_INTEGERS = """
    inputs outputs width modes photons outcomes fan amplitudes bunched measures_only mode_bits top
    tensor_count weight_count angle_count own_count move_count operation_count stray_count
    sources start moves matrices offsets shaken rotor_places own_angles use_starts users factors
    tensor_sizes levels parents children tails bunching operations chances targets shares
    weights weight_grads angles cosines sines lanes g slopes strays_grad grads spare tile first_slot
    rotors a strays sums arena slot_size
    work slots call
"""
CIRCUIT = np.dtype([(n, "f8") for n in _REALS.split()] + [(n, "i8") for n in _INTEGERS.split()])
"""What the kernels see: sizes, tables' addresses, and places in a workspace. See `Simulator`."""
KEY, SOURCES, TENSORS = range(3)
"""At `call`: the random key; the address of each sample's own sources, or 0; and from TENSORS on,
the addresses of the weight tensors and then of their gradients."""


@inline
def _work(c: Record, like: NDArray) -> Ptr:
    return vectors(numbers_like(c.work, like))


@inline
def _slot(c: Record, work: Ptr, turn: int) -> Ptr:
    return work + c.first_slot + turn % c.slots * c.slot_size


@routine
def _read_weights(c: Record, work: Ptr) -> None:
    weights = numbers(work + c.weights)
    for tensor in range(c.tensor_count):
        values = numbers_like(long_integers(c.call)[TENSORS + tensor], work)
        for position in range(integers(c.tensor_sizes)[tensor]):
            weights[position] = values[position]
        weights += integers(c.tensor_sizes)[tensor]
    set_shared_rotors(c, numbers(work + c.weights), work)


@routine
def _write_grads(c: Record, work: Ptr) -> None:
    grads = numbers(work + c.weight_grads)
    for tensor in range(c.tensor_count):
        values = numbers_like(long_integers(c.call)[TENSORS + c.tensor_count + tensor], work)
        for position in range(integers(c.tensor_sizes)[tensor]):
            values[position] = grads[position]
        grads += integers(c.tensor_sizes)[tensor]


@routine
def _simulate(
    c: Record, x: Ptr, columns: int, count: int, block: int, step: int, work: Ptr, slot: Ptr
) -> None:
    """`x` is the block's first row. Where only the measurement is asked for, it has amplitudes."""
    call, a, top = long_integers(c.call), complex_vectors(slot + c.a), slot + c.arena + c.top
    to_lanes(x, columns, count, c.inputs, top if c.measures_only else work + c.lanes, work + c.tile)
    if not c.measures_only:
        set_own_rotors(c, work + c.lanes, mix(mix(call[KEY], step), block), work, slot)
        own = integers(call[SOURCES]) + block * LANES * c.photons
        launch(c, own if call[SOURCES] else integers(c.sources), count if call[SOURCES] else 0, a)
        propagate(c, work, slot)
        expand(c, a, slot + c.strays, slot + c.arena)
    measure(c, top, slot + c.sums)


@kernel
def forward(
    circuits: NDArray,
    like: NDArray,
    x: int,
    x_columns: int,
    out: int,
    out_columns: int,
    survival: int,
    samples: int,
    start: int,
    stop: int,
    step: int,
) -> None:
    """Write `out` and, unless its address is 0, `survival`, which has one column."""
    for member in range(len(circuits)):
        c = circuits[member]
        work = _work(c, like)
        _read_weights(c, work)
        for block in range(start, stop):
            first, count = member * samples + block * LANES, min(LANES, samples - block * LANES)
            slot, rows = _slot(c, work, block - start), numbers_like(x, like) + first * x_columns
            _simulate(c, rows, x_columns, count, block, step, work, slot)
            sums, rows = slot + c.sums, numbers_like(out, like) + first * out_columns
            values = slot + c.arena + c.top if c.amplitudes else sums
            to_rows(values, scale_of(c, sums), rows, out_columns, count, c.width, work + c.tile)
            for sample in range(count if survival else 0):
                numbers_like(survival, like)[first + sample] = numbers(sums + c.outputs)[sample] / (
                    c.whole * c.total
                )


@kernel
def backward(
    circuits: NDArray,
    like: NDArray,
    x: int,
    x_grad: int,
    x_columns: int,
    out_grad: int,
    out_columns: int,
    samples: int,
    start: int,
    stop: int,
    step: int,
    kept: bool,
    shares: int,
) -> None:
    """Write the weights' gradients and, unless its address is 0, `x_grad`.

    `kept`: the slots are as `forward` left them. Blocks add to the weights' gradients from the last
    to the first. With `shares`, which is (block, weight), each adds to its own row of that instead.
    """
    for member in range(len(circuits)):
        c = circuits[member]
        work = _work(c, like)
        if not kept:
            _read_weights(c, work)
        totals, tile, one = numbers(work + c.weight_grads), work + c.tile, zero_like(work[0]) + 1.0
        for position in range(c.weight_count):
            totals[position] = 0
        for block in range(stop - 1, start - 1, -1):
            first, count = member * samples + block * LANES, min(LANES, samples - block * LANES)
            slot, rows = _slot(c, work, block - start), numbers_like(x, like) + first * x_columns
            if not kept or block < stop - c.slots:
                _simulate(c, rows, x_columns, count, block, step, work, slot)
            rows, top = numbers_like(out_grad, like) + first * out_columns, slot + c.arena + c.top
            to_lanes(rows, out_columns, count, c.width, work + c.grads, tile)
            measure_back(c, top, slot + c.sums, work + c.grads)
            if not c.measures_only:
                a, g = complex_vectors(slot + c.a), complex_vectors(work + c.g)
                contract(c, a, g, slot + c.strays, work + c.strays_grad, slot + c.arena)
                unwind(c, work, slot)
                own = numbers_like(shares, like) + block * c.weight_count
                collect(c, work, own if shares else totals, work + c.lanes)
            if x_grad:
                rows = numbers_like(x_grad, like) + first * x_columns
                grads = top if c.measures_only else work + c.lanes
                to_rows(grads, one, rows, x_columns, count, c.inputs, tile)
        if not shares:
            _write_grads(c, work)


@kernel
def add_shares(circuits: NDArray, shares: NDArray) -> None:
    """Add the first blocks' shares to the gradients that `backward` wrote for the later ones."""
    c = circuits[0]
    work = _work(c, shares)
    for block in range(len(shares) - 1, -1, -1):
        for position in range(c.weight_count):
            numbers(work + c.weight_grads)[position] += shares[block, position]
    _write_grads(c, work)
