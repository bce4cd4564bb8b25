"""Circuits of one shape on a GPU: their tables, and the launches that take a batch through them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from photonas.optics import tables
from photonas.optics.gpu import kernels
from photonas.optics.plan import Plan
from photonas.optics.route import NONE, Layers
from photonas.optics.spaces import Space

LANES, MESH_LANES, ROWS = kernels.LANES.value, kernels.MESH_LANES.value, kernels.ROWS.value


@dataclass
class Pass:
    """What a forward pass leaves for the backward one, which uses it up."""

    rotors: Tensor
    a: Tensor
    strays: Tensor
    arena: Tensor


@lru_cache(maxsize=4)
def _links(space: Space, modes: int, photons: int, device: torch.device) -> tuple[Tensor, Tensor]:
    links = tables.links(space, modes, photons)
    return torch.from_numpy(links.parents).to(device), torch.from_numpy(links.children).to(device)


def _rows_of(layers: Layers, width: int) -> np.ndarray:
    """Each layer as one row, with its modes filled up to `width`."""
    count, modes = layers.partners.shape
    alone = np.tile(np.arange(modes, width), (count, 1))
    idle = np.full_like(alone, NONE)
    columns = layers.partners, alone, layers.turns, idle, layers.phases, idle
    return np.column_stack([*columns, layers.matrices])


def total(array: Tensor) -> Tensor:
    """`array.sum(0)`, in an order that does not depend on the other dimensions."""
    sums = array.new_empty(array.shape[1:])
    kernels.total[(cdiv(sums.numel(), ROWS),)](array.contiguous(), sums, len(array), sums.numel())
    return sums


class GpuSimulator:
    """The circuits may differ in their grouping. Each has an equal run of samples.

    Attributes:
        terms: `Route.terms` as two matrices: the positions, and the factors.
        uses: The same of `Route.uses`.
    """

    def __init__(
        self, plans: Sequence[Plan], device: torch.device, dtype: torch.dtype = torch.float32
    ) -> None:
        def integers(table: Any) -> Tensor:
            return torch.as_tensor(np.array(table, np.int32), device=device)

        def reals(table: Any) -> Tensor:
            values = torch.from_numpy(np.array(table, order="C"))
            return (torch.view_as_real(values) if values.is_complex() else values).to(device, dtype)

        self.plans, self.plan = plans, plans[0]
        plan, route, links = self.plan, self.plan.route, self.plan.links
        self.circuit = circuit = plan.circuit
        self.width = max(each.outputs for each in plans)
        self.offsets, self.shaken = reals([a.offset for a in route.angles]), reals(route.shaken)
        self.terms, self.uses = (
            (integers(positions).long(), reals(factors))
            for positions, factors in (plan.terms, tables.padded(route.uses()))
        )
        self._program, self._bits = plan.program, links.mode_bits
        self._operations = list(
            zip(plan.program.operations.tolist(), plan.program.chances.tolist(), strict=True)
        )
        self._overlap, self._top_parts = plan.noise.hom**0.5, 1 + (plan.noise.hom == 1)
        self._levels, self._bunching = links.levels.tolist(), reals(links.factors)
        self._parents, self._children = _links(
            circuit.space, circuit.modes, circuit.photons, device
        )
        self._tile = next_power_of_2(circuit.modes), next_power_of_2(circuit.photons)
        self._layers = integers(_rows_of(plan.layers, self._tile[0]))
        self._dense, self._start = reals(plan.layers.dense), reals(route.start.T[circuit.sources])
        targets = [each.readout.targets.ravel() for each in plans]
        self._shares, self._targets = reals(plan.readout.shares), integers(targets)
        self._order = integers([np.argsort(each, kind="stable") for each in targets])
        self._firsts = integers(
            [np.cumsum(np.bincount(each + 1, minlength=self.width + 1)) for each in targets]
        )

    def forward(self, angles: Tensor) -> tuple[Tensor, Pass]:
        """From every rotor's angle (angles, N) to the outputs' summed weights (width, N)."""
        N = angles.shape[1]
        rotors = torch.stack([angles.cos(), angles.sin()], 1)
        a = self._start[..., None].repeat(1, 1, 1, N)
        kernels.propagate[(N // MESH_LANES,)](self._layers, self._dense, rotors, a, *self._mesh(N))
        strays = _squared(a) * (1 - self._overlap) if self._overlap < 1 else a
        arena = angles.new_empty(self._program.size, N)
        arena[0].fill_(1)
        arena[1].zero_()
        for (kind, photon, level, source, _, target, _, adds), chance in self._operations:
            if kind == tables.SQUARE:
                weights = _squared(self._amplitudes(arena, source, level)) * chance
                arena[target : target + len(weights)] = self._weighed(weights, level, 2)
                continue
            row, stray = self._levels[level + 1], kind == tables.STRAY
            size = row[tables.SIZE]
            kernels.step[cdiv(size, ROWS), N // LANES](
                self._parents[row[tables.PARENTS] :],
                (strays if stray else a)[photon],
                *(arena[source:], arena[target:], size, row[tables.FAN_IN], self._bits, N),
                PARTS=2 - stray,
                ADDS=bool(stray and adds),
            )
        sums, top = angles.new_empty(self.width, N), arena[self._program.top :]
        self._weigh_top(arena)
        kernels.group[self.width, N // LANES](
            *(self._order, self._firsts, self._shares, top, sums),
            *(
                self._shares.numel(),
                self._shares.shape[1],
                self.width,
                self._blocks(N),
                N,
                self._top_parts,
            ),
        )
        return sums, Pass(rotors, a, strays, arena)

    def backward(self, kept: Pass, sums_grad: Tensor) -> Tensor:
        """Every angle's gradient, sample by sample: (angles, N)."""
        c, N, a, arena = self.circuit, sums_grad.shape[1], kept.a, kept.arena
        kernels.ungroup[cdiv(c.outcomes, ROWS), N // LANES](
            *(self._targets, self._shares, arena[self._program.top :], sums_grad.contiguous()),
            *(*self._shares.shape, self._blocks(N), N, self._top_parts),
        )
        self._weigh_top(arena)
        g, strays_grad = torch.zeros_like(a), a.new_zeros(c.photons, c.modes, 1, N)
        for operation, chance in self._operations[::-1]:
            kind, photon, level, source, source_grad, _, above, adds = operation
            row, stray = self._levels[level], kind == tables.STRAY
            size = row[tables.SIZE]
            if kind == tables.SQUARE:
                factor = self._weighed(arena[above : above + size], level, 2)[:, None] * (
                    2 * chance
                )
                grad = self._amplitudes(arena, source, level) * factor
                self._amplitudes(arena, source_grad, level).copy_(grad)
                continue
            shares = a.new_empty(cdiv(size, ROWS), c.modes, 2 - stray, N)
            kernels.step_back[len(shares), N // LANES](
                self._children[row[tables.CHILDREN] :],
                (kept.strays if stray else a)[photon],
                *(shares, arena[source:], arena[source_grad:], arena[above:]),
                *(size, row[tables.FAN_OUT], c.modes, self._bits, N),
                PARTS=2 - stray,
                ADDS=bool(adds and not stray),
            )
            (strays_grad if stray else g)[photon].add_(total(shares))
        if self._overlap < 1:
            g += a * strays_grad * (2 - 2 * self._overlap)
        slopes = a.new_empty(len(kept.rotors), N)
        kernels.unwind[(N // MESH_LANES,)](
            self._layers, self._dense, kept.rotors, a, g, slopes, *self._mesh(N)
        )
        return slopes

    def _mesh(self, N: int) -> tuple[int, ...]:
        return len(self._layers), self.circuit.modes, self.circuit.photons, N, *self._tile

    def _blocks(self, N: int) -> int:
        return N // LANES // len(self.plans)

    def _amplitudes(self, arena: Tensor, place: int, level: int) -> Tensor:
        return arena[place : place + 2 * self._levels[level][tables.SIZE]].unflatten(0, (-1, 2))

    def _weighed(self, values: Tensor, level: int, power: int) -> Tensor:
        """(state, ...) times this power of √Π tⱼ!."""
        if not len(self._bunching):
            return values
        first = self._levels[level][tables.FIRST]
        return (
            values.movedim(0, -1) * self._bunching[first : first + len(values)] ** power
        ).movedim(-1, 0)

    def _weigh_top(self, arena: Tensor) -> None:
        if self._overlap == 1 and len(self._bunching):
            top = self._amplitudes(arena, self._program.top, self.circuit.photons)
            top.copy_(self._weighed(top, self.circuit.photons, 1))


def _squared(amplitudes: Tensor) -> Tensor:
    real, imaginary = amplitudes.unbind(-2)
    return real * real + imaginary * imaginary
