"""Circuits of one shape on a GPU: their tables, and the launches that take a batch through them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from photonas.optics import gpu_kernels as kernels
from photonas.optics import tables
from photonas.optics.circuit import Circuit, Noise

LANES, MESH_LANES, ROWS = kernels.LANES.value, kernels.MESH_LANES.value, kernels.ROWS.value


@dataclass
class Pass:
    """What a forward pass leaves for the backward one, which uses it up."""

    rotors: Tensor
    a: Tensor
    strays: Tensor
    arena: Tensor


@lru_cache(maxsize=4)
def _subsets(modes: int, photons: int, device: torch.device) -> tuple[Tensor, Tensor]:
    subsets = tables.subsets(modes, photons)
    parents, children = map(torch.from_numpy, (subsets.parents, subsets.children))
    return parents.to(device), children.to(device)


def _layers(circuit: Circuit, width: int) -> list[tuple[list[int], list[int]]]:
    """Each mode's partner and shifter. Cells side by side share their two layers."""
    layers: list[tuple[list[int], list[int]]] = []
    shifter = 0
    for block in range(circuit.uploads + 1):
        if block:
            shifters = [shifter + m if m < circuit.inputs else -1 for m in range(width)]
            layers.append((list(range(width)), shifters))
            shifter += circuit.inputs
        free = width
        for top in circuit.cells:
            if top < free:
                layers += [(list(range(width)), [-1] * width) for _ in range(2)]
            for partners, shifters in layers[-2:]:
                partners[top], partners[top + 1], shifters[top] = top + 1, top, shifter
                shifter += 1
            free = top + 2
    return layers


def total(array: Tensor) -> Tensor:
    """`array.sum(0)`, in an order that does not depend on the other dimensions."""
    sums = array.new_empty(array.shape[1:])
    kernels.total[(cdiv(sums.numel(), ROWS),)](array.contiguous(), sums, len(array), sums.numel())
    return sums


class GpuSimulator:
    """The circuits may differ in their outputs and grouping. Each has an equal run of samples."""

    def __init__(self, circuits: Sequence[Circuit], noise: Noise, device: torch.device) -> None:
        self.circuits, self.noise = circuits, noise
        self.circuit = circuit = circuits[0]
        modes, photons = circuit.modes, circuit.photons
        self.width = max(each.outputs for each in circuits)
        self._program = tables.program_for(circuit, noise)
        self._operations = self._program.operations.tolist()
        self._overlap, self._top_parts = noise.hom**0.5, 1 + (noise.hom == 1)
        subsets = tables.subsets(modes, photons)
        self._sizes, self._starts = subsets.sizes.tolist(), subsets.starts.tolist()
        self._parents, self._children = _subsets(modes, photons, device)
        self._tile = next_power_of_2(modes), next_power_of_2(photons)
        groups = [each.groups for each in circuits]
        self._layers, self._sources, self._groups, self._order, self._firsts = (
            torch.as_tensor(np.array(table, np.int32), device=device)
            for table in (
                _layers(circuit, self._tile[0]),
                circuit.sources,
                groups,
                [np.argsort(each, kind="stable") for each in groups],
                [np.cumsum(np.bincount(each + 1, minlength=self.width + 1)) for each in groups],
            )
        )

    def forward(self, angles: Tensor) -> tuple[Tensor, Pass]:
        """From every shifter's phase (shifters, N) to the groups' summed weights (width, N)."""
        c, N = self.circuit, angles.shape[1]
        rotors = torch.stack([angles.cos(), angles.sin()], 1)
        a = angles.new_empty(c.photons, c.modes, 2, N)
        kernels.propagate[(N // MESH_LANES,)](
            self._layers, self._sources, rotors, a, *self._mesh(N)
        )
        strays = _squared(a) * (1 - self._overlap) if self._overlap < 1 else a
        arena = angles.new_empty(self._program.size, N)
        arena[0].fill_(1)
        arena[1].zero_()
        for kind, photon, level, source, _, target, _, adds in self._operations:
            if kind == tables.SQUARE:
                weights = _squared(self._amplitudes(arena, source, level)) * self._overlap**level
                arena[target : target + len(weights)] = weights
                continue
            size, stray = self._sizes[level + 1], kind == tables.STRAY
            kernels.step[cdiv(size, ROWS), N // LANES](
                self._parents[self._starts[level] :],
                (strays if stray else a)[photon],
                *(arena[source:], arena[target:], size, level + 1, N),
                PARTS=2 - stray,
                ADDS=bool(stray and adds),
            )
        sums, top = angles.new_empty(self.width, N), arena[self._program.top :]
        kernels.group[self.width, N // LANES](
            *(self._order, self._firsts, top, sums),
            *(c.outcomes, self.width, self._blocks(N), N, self._top_parts),
        )
        return sums, Pass(rotors, a, strays, arena)

    def backward(self, kept: Pass, sums_grad: Tensor) -> Tensor:
        """Every shifter's gradient, sample by sample: (shifters, N)."""
        c, N, a, arena = self.circuit, sums_grad.shape[1], kept.a, kept.arena
        kernels.ungroup[cdiv(c.outcomes, ROWS), N // LANES](
            *(self._groups, arena[self._program.top :], sums_grad.contiguous()),
            *(c.outcomes, self._blocks(N), N, self._top_parts),
        )
        g, strays_grad = torch.zeros_like(a), a.new_zeros(c.photons, c.modes, 1, N)
        for kind, photon, level, source, source_grad, _, above, adds in self._operations[::-1]:
            size, stray = self._sizes[level], kind == tables.STRAY
            if kind == tables.SQUARE:
                factor = arena[above : above + size, None] * (2 * self._overlap**level)
                grad = self._amplitudes(arena, source, level) * factor
                self._amplitudes(arena, source_grad, level).copy_(grad)
                continue
            shares = a.new_empty(cdiv(size, ROWS), c.modes, 2 - stray, N)
            kernels.step_back[len(shares), N // LANES](
                self._children[self._starts[level] :],
                (kept.strays if stray else a)[photon],
                *(shares, arena[source:], arena[source_grad:], arena[above:]),
                *(size, c.modes - level, c.modes, N),
                PARTS=2 - stray,
                ADDS=bool(adds and not stray),
            )
            (strays_grad if stray else g)[photon].add_(total(shares))
        if self._overlap < 1:
            g += a * strays_grad * (2 - 2 * self._overlap)
        slopes = a.new_empty(len(kept.rotors), N)
        kernels.unwind[(N // MESH_LANES,)](self._layers, kept.rotors, a, g, slopes, *self._mesh(N))
        return slopes

    def _mesh(self, N: int) -> tuple[int, ...]:
        return len(self._layers), self.circuit.modes, self.circuit.photons, N, *self._tile

    def _blocks(self, N: int) -> int:
        return N // LANES // len(self.circuits)

    def _amplitudes(self, arena: Tensor, place: int, level: int) -> Tensor:
        return arena[place : place + 2 * self._sizes[level]].unflatten(0, (-1, 2))


def _squared(amplitudes: Tensor) -> Tensor:
    real, imaginary = amplitudes.unbind(-2)
    return real * real + imaginary * imaginary


gpu_simulator = lru_cache(maxsize=8)(GpuSimulator)
