"""One circuit made ready for the kernels: its tables, its workspace, and the drawing of shots."""

import math
from functools import lru_cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from photonas.optics import tables
from photonas.optics.circuit import Circuit, Noise
from photonas.optics.kernels import CALL, CIRCUIT, PLACES, SHAPE, TABLES
from photonas.simd import aligned_zeros
from photonas.simd.vector import LANES

KEPT_BYTES = 2**24
"""The most that is kept for a backward pass. Past the cache, computing again beats reading."""


class Simulator:
    def __init__(self, circuit: Circuit, noise: Noise) -> None:
        circuit.check_memory(noise)
        modes, photons, cells = circuit.modes, circuit.photons, circuit.cells
        program = tables.program_for(circuit, noise)
        shifters = circuit.shifters
        shape = vars(circuit) | {
            "cell_count": len(cells),
            "shifters": shifters,
            "operation_count": len(program.operations),
            "top": program.top,
        }
        self._tables = vars(tables.subsets(modes, photons)) | {
            "sources": np.array(circuit.sources, np.int32),
            "cells": np.array(cells, np.int32),
            "groups": circuit.groups,
            "operations": program.operations,
        }
        sizes = {  # in real vectors
            "phases": circuit.inputs,
            "rotors": 2 * shifters,
            "slopes": shifters,
            "a": 2 * photons * modes,
            "g": 2 * photons * modes,
            "strays": photons * modes,
            "strays_grad": photons * modes,
            "sums": 2 * circuit.outputs + 2,
            "arena": program.size,
        }
        places = list(accumulate((sizes[name] for name in PLACES[:-1]), initial=0))
        fields = (
            math.sqrt(noise.hom),
            noise.phase_error,
            *(shape[name] for name in SHAPE),
            *(self._tables[name].ctypes.data for name in TABLES),
            *places,
        )
        self._record = np.array([fields + (0,) * len(CALL)], CIRCUIT).view(np.int64)
        self._slot_size = places[-1] * LANES
        self._spare: list[Workspace] = []

    def record(self, *call: int) -> NDArray:
        """A `CIRCUIT` with these `CALL` fields. It points into this object's tables."""
        record = self._record.copy()
        record[-len(CALL) :] = call
        return record.view(CIRCUIT)

    def workspace(self, samples: int, dtype: np.dtype) -> "Workspace":
        """Room to keep a forward pass of so many samples, as far as `KEPT_BYTES` allows."""
        affordable = KEPT_BYTES // (self._slot_size * dtype.itemsize)
        slots = max(min(-(-samples // LANES), affordable), 1)
        try:
            spare = self._spare.pop()
            if spare.slots >= slots and spare.memory.dtype == dtype:
                return spare
        except IndexError:
            pass
        return Workspace(aligned_zeros(slots * self._slot_size, dtype), slots)

    def release(self, workspace: "Workspace") -> None:
        """Keep a workspace for the next call: fresh memory costs a page fault every 4 kB."""
        self._spare = [workspace]


class Workspace:
    def __init__(self, memory: NDArray, slots: int) -> None:
        self.memory, self.slots, self.address = memory, slots, memory.ctypes.data


simulator = lru_cache(maxsize=32)(Simulator)


def draw_shots(probabilities: NDArray, shots: int, seed: int | tuple[int, ...]) -> NDArray:
    """Each row's frequencies in so many events. A row with no distribution stays as it is."""
    exact = probabilities.astype(np.float64)
    sums = exact.sum(-1, keepdims=True)
    valid = sums > 0
    shares = np.divide(exact, sums, out=np.zeros_like(exact), where=valid)
    counts = np.random.default_rng(seed).multinomial(shots, shares)
    return np.where(valid, counts / shots, exact).astype(probabilities.dtype)
