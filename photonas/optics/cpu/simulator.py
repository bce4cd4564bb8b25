"""A plan in the kernels' terms: its tables, its workspaces, and the drawing of shots."""

import math
import struct
import weakref
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import DTypeLike, NDArray

from photonas.optics.cpu.kernels import CIRCUIT, TENSORS
from photonas.optics.cpu.propagation import MATRIX_ROWS
from photonas.optics.plan import Plan
from photonas.optics.route import MATRIX, Route
from photonas.simd import aligned_zeros
from photonas.simd.vector import LANES

KEPT_BYTES = 2**24
"""The most that is kept for a backward pass. Past the cache, computing again beats reading."""


class Simulator:
    """Get one from `simulator_for`.

    Attributes:
        like: An array of its type of numbers.
        block_cost: Roughly, the nanoseconds of a block's forward pass.
        slot_bytes: What a block keeps for its backward pass.
    """

    def __init__(self, plan: Plan, dtype: DTypeLike) -> None:
        circuit, program, route = plan.circuit, plan.program, plan.route
        self.like, self.weight_count = np.zeros(1, dtype), sum(plan.weight_sizes)
        integers, reals = _tables(plan)
        self._tables = {name: np.ascontiguousarray(t, np.int32) for name, t in integers.items()}
        self._tables |= {name: np.ascontiguousarray(t, dtype) for name, t in reals.items()}
        self.columns = 2 * plan.inputs if plan.measures_only else plan.inputs
        self.width = 2 * plan.outputs if plan.amplitudes else plan.outputs
        entries, angles = circuit.photons * circuit.modes, len(route.angles)
        fields: dict[str, float] = {
            "overlap": math.sqrt(plan.noise.hom),
            "phase_error": plan.noise.phase_error,
            "total": 1 if plan.outputs_are_outcomes else plan.readout.total,
            "whole": program.whole,
            "inputs": self.columns,
            "outputs": plan.outputs,
            "width": self.width,
            "fan": self._tables["targets"].shape[1],
            "amplitudes": plan.amplitudes,
            "bunched": circuit.space == "fock",
            "measures_only": plan.measures_only,
            "mode_bits": plan.links.mode_bits,
            "top": program.top,
            "tensor_count": len(plan.weight_sizes),
            "weight_count": self.weight_count,
            "angle_count": 0 if plan.measures_only else angles,
            "own_count": len(integers["own_angles"]),
            "move_count": len(route.moves),
            "operation_count": len(program.operations),
            "stray_count": entries if plan.noise.hom < 1 else 0,
        }
        fields |= {n: getattr(circuit, n) for n in ("modes", "photons", "outcomes")}
        fields |= {name: table.ctypes.data for name, table in self._tables.items()}
        fields |= _places(  # in real vectors, like all places
            "first_slot",
            **dict.fromkeys(("weights", "weight_grads"), -(-self.weight_count // LANES)),
            **dict.fromkeys(("angles", "cosines", "sines"), -(-angles // LANES)),
            lanes=circuit.inputs,
            g=2 * entries,
            slopes=angles,
            strays_grad=int(fields["stray_count"]),
            grads=self.width,
            spare=2 * (circuit.modes + MATRIX_ROWS),
            tile=LANES,
        )
        fields |= _places(
            "slot_size",
            rotors=2 * len(integers["own_angles"]),
            a=2 * entries,
            strays=int(fields["stray_count"]),
            sums=plan.outputs + 1,
            arena=program.size,
        )
        fields |= dict.fromkeys(("work", "slots", "call"), 0)
        self.record = np.array([tuple(fields[name] for name in CIRCUIT.names or ())], CIRCUIT)
        self.slot_bytes = int(fields["slot_size"]) * LANES * self.like.itemsize
        self.block_cost = 2 * self.width
        self.block_cost += (
            self.columns if plan.measures_only else plan.circuit.multiply_adds(plan.noise)
        )
        self.spare: list[Workspace] = []

    def workspace(self, blocks: int, threads: int = 1) -> Workspace:
        """Room to keep so many blocks, as far as one thread's part of `KEPT_BYTES` allows."""
        slots = min(blocks, KEPT_BYTES // (self.slot_bytes * threads)) or 1
        try:
            spare = self.spare.pop()
            if spare.slots >= slots:
                return spare
        except IndexError:
            pass
        return Workspace(self, slots)


class Workspace:
    """Memory for one call at a time.

    Attributes:
        record: The `CIRCUIT` that points to it.
        one_slot: The same, for a pass that keeps nothing: a single slot stays in the cache.
        set_call: Takes what `kernels.py` lists at `call`.
    """

    def __init__(self, simulator: Simulator, slots: int) -> None:
        self.record, self.slots = simulator.record.copy(), slots
        fields = self.record[0]
        size = (fields["first_slot"] + slots * fields["slot_size"]) * LANES
        self._memory = aligned_zeros(size, simulator.like.dtype)
        self._call = np.zeros(TENSORS + 2 * fields["tensor_count"], np.int64)
        fields["work"], fields["call"] = self._memory.ctypes.data, self._call.ctypes.data
        fields["slots"] = slots
        self.one_slot = self.record.copy()
        self.one_slot["slots"] = 1
        self.set_call = partial(struct.Struct(f"{len(self._call)}q").pack_into, self._call.data, 0)
        self._simulator = weakref.ref(simulator)  # a cycle would keep gigabytes until a collection
        self._most_spare = 4 * KEPT_BYTES // self._memory.nbytes

    def release(self) -> None:
        """Keep it for the next call: fresh memory costs a page fault every 4 kB."""
        simulator = self._simulator()
        if simulator and len(simulator.spare) <= self._most_spare:
            simulator.spare.append(self)


def simulator_for(plan: Plan, dtype: DTypeLike) -> Simulator:
    if dtype not in plan.simulators:
        plan.simulators[dtype] = Simulator(plan, dtype)
    return plan.simulators[dtype]


def _places(end: str, **sizes: int) -> dict[str, int]:
    """Where each buffer starts, if they follow one another, and where the last one ends."""
    return dict(zip([*sizes, end], np.cumsum([0, *sizes.values()]).tolist(), strict=True))


def _tables(plan: Plan) -> tuple[dict[str, NDArray | list], dict[str, NDArray | list]]:
    """Those of integers, and those of real numbers."""
    route, links, uses = plan.route, plan.links, plan.route.uses
    own = np.array(route.differs, bool)
    moves, matrices = _moves(route)
    no_table = np.zeros((0, 0))
    integers: dict[str, NDArray | list] = {
        "sources": plan.circuit.sources,
        "moves": moves,
        "shaken": route.shaken,
        "rotor_places": np.where(own, np.cumsum(own) - 1, -1),
        "own_angles": np.flatnonzero(own),
        "use_starts": np.cumsum([0, *map(len, uses)]),
        "users": [angle for angle, _ in chain(*uses)],
        "tensor_sizes": plan.weight_sizes,
        "operations": plan.program.operations,
        "targets": no_table if plan.outputs_are_outcomes else plan.readout.targets,
    }
    integers |= {n: getattr(links, n) for n in ("levels", "parents", "children", "tails")}
    return integers, {
        "start": _pairs(route.start.T),
        "matrices": matrices,
        "offsets": [angle.offset for angle in route.angles],
        "factors": [factor for _, factor in chain(*uses)],
        "bunching": links.factors,
        "chances": plan.program.chances,
        "shares": no_table if plan.outputs_are_outcomes else plan.readout.shares,
    }


def _moves(route: Route) -> tuple[list[tuple[int, ...]], NDArray]:
    """The two tables that `MOVE_COLUMNS` and `MATRIX_ROWS` describe."""
    moves: list[tuple[int, ...]] = []
    strips: list[NDArray] = [np.zeros(0)]
    for kind, mode, which in route.moves:
        if kind != MATRIX:
            moves.append((kind, mode, which, 0))
            continue
        matrix = route.matrices[which]
        moves.append((kind, mode, sum(map(len, strips)), len(matrix)))
        for each in matrix, matrix.conj().T:
            rows = np.pad(each, ((0, -len(matrix) % MATRIX_ROWS), (0, 0)))
            strips.append(_pairs(rows.reshape(-1, MATRIX_ROWS, len(matrix)).transpose(0, 2, 1)))
    return moves, np.concatenate(strips)


def _pairs(numbers: NDArray) -> NDArray:
    return np.stack([numbers.real, numbers.imag], -1).ravel()


def draw_shots(probabilities: NDArray, shots: int, seed: int | tuple[int, ...]) -> NDArray:
    """Each row's frequencies in so many events. A row with no distribution stays as it is."""
    exact = probabilities.astype(np.float64)
    sums = exact.sum(-1, keepdims=True)
    valid = sums > 0
    shares = np.divide(exact, sums, out=np.zeros_like(exact), where=valid)
    counts = np.random.default_rng(seed).multinomial(shots, shares)
    return np.where(valid, counts / shots, exact).astype(probabilities.dtype)
