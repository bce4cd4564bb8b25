"""The whole simulator in plain torch, on the same tables as the kernels.

It is the readable reference. It also serves whatever the kernels cannot: higher derivatives,
`torch.func`, and amplitudes on a GPU. Samples are on the leading axes of every tensor.
"""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from photonas.optics import tables
from photonas.optics.plan import Plan
from photonas.optics.route import NONE, Layers

MULTIPLIED_MODES = 32
"""Up to this width, layers that are the same for all samples are multiplied out."""


def simulate(
    plan: Plan, x: Tensor, weights: Sequence[Tensor], sources: Tensor | None = None
) -> Tensor:
    """The outputs, without shots. `sources` is (..., photon): where each sample's photons enter."""
    if plan.measures_only:
        return measure(plan, x)
    return measure(plan, add_photons(plan, propagate(plan, x, weights, sources)))


def angles_of(plan: Plan, x: Tensor, weights: Sequence[Tensor], errors: bool = True) -> Tensor:
    """(..., angle). The errors are drawn anew."""
    route, bound = plan.route, plan.noise.phase_error
    positions, factors = plan.terms
    values = torch.cat([*(each.expand(*x.shape[:-1], -1) for each in weights), x], -1)
    offsets = np.array([angle.offset for angle in route.angles])
    angles = _table(offsets, x) + (_take(values, positions) * _table(factors, x)).sum(-1)
    if bound and errors:
        return angles + (2 * torch.rand_like(angles) - 1) * _table(
            bound * np.array(route.shaken, float), x
        )
    return angles


def propagate(plan: Plan, x: Tensor, weights: Sequence[Tensor], sources: Tensor | None) -> Tensor:
    """(..., photon, mode): each photon's amplitudes, were it alone."""
    layers = plan.layers
    differs = np.array([*plan.route.differs, False, False])
    shared = ~(differs[layers.turns] | differs[layers.phases]).any(1)
    shared &= plan.circuit.modes <= MULTIPLIED_MODES
    own, common = (
        angles_of(plan, x, weights),
        angles_of(plan, x.new_zeros(plan.inputs), weights, False),
    )
    columns = _table(plan.route.start.T, x)
    a = columns[plan.circuit.sources] if sources is None else columns[sources.long()]
    a = a.expand(*x.shape[:-1], -1, -1)
    for same, group in groupby(range(len(shared)), shared.__getitem__):
        run = list(group)
        if same:
            a = a @ _product(layers, run, common)
            continue
        stays, crosses = (each.unsqueeze(-2).unbind(-3) for each in _factors(layers, run, own))
        for layer, stay, cross in zip(run, stays, crosses, strict=True):
            a = stay * a + cross * _take(a, layers.partners[layer])
            if layers.matrices[layer] != NONE:
                a = a @ _table(layers.dense[layers.matrices[layer]].T, a)
    return a


def _factors(layers: Layers, run: list[int], angles: Tensor) -> tuple[Tensor, Tensor]:
    """(..., layer, mode), twice: what a mode keeps of its amplitude, and takes of its partner's."""
    last = _table(np.array([math.pi / 4, 0]), angles)  # BALANCED and NONE count from the end
    angles = torch.cat([angles, last.expand(*angles.shape[:-1], 2)], -1)
    turns, phases = _take(angles, layers.turns[run]), _take(angles, layers.phases[run])
    rotors = torch.complex(phases.cos(), phases.sin())
    return rotors * turns.cos(), rotors * turns.sin() * 1j


def _product(layers: Layers, run: list[int], angles: Tensor) -> Tensor:
    """The transposed matrix of some layers. Neighbours are multiplied in pairs, round by round."""
    stays, crosses = _factors(layers, run, angles)
    eye = np.eye(layers.partners.shape[1], dtype=complex)
    swaps = _table(eye[layers.partners[run]], stays)
    matrices = _table(eye, stays) * stays.unsqueeze(-2) + swaps * crosses.unsqueeze(-2)
    if (layers.matrices[run] != NONE).any():
        dense = np.stack([eye if n == NONE else layers.dense[n].T for n in layers.matrices[run]])
        matrices = matrices @ _table(dense, stays)
    filling = 2 ** (len(run) - 1).bit_length() - len(run)
    matrices = torch.cat([matrices, _table(eye, stays).expand(filling, -1, -1)])
    while len(matrices) > 1:
        matrices = torch.bmm(*matrices.reshape(-1, 2, *eye.shape).unbind(1))
    return matrices[0]


def add_photons(plan: Plan, a: Tensor) -> Tensor:
    """(..., outcome), not yet normalised: amplitudes, or weights if photons can be told apart."""
    links, program, overlap = plan.links, plan.program, math.sqrt(plan.noise.hom)

    def step(level: int, column: Tensor, below: Tensor) -> Tensor:
        entries = links.parents_of(level + 1)
        modes, parents = entries & (1 << links.mode_bits) - 1, entries >> links.mode_bits
        terms = _take(column, np.where(entries < 0, 0, modes)) * _take(below, parents)
        return (terms * _table(entries >= 0, terms) if entries.min() < 0 else terms).sum(-1)

    def bunched(level: int, amplitudes: Tensor) -> Tensor:
        factors = links.factors[links.states_of(level)]
        return amplitudes * _table(factors, amplitudes) if len(factors) else amplitudes

    columns, arena = a.unbind(-2), {0: a.new_ones(*a.shape[:-2], 1)}
    for operation, chance in zip(
        program.operations.tolist(), program.chances.tolist(), strict=True
    ):
        kind, photon, level, source, _, target, _, adds = operation
        if kind == tables.INTERFERE:
            arena[target] = step(level, columns[photon], arena[source])
        elif kind == tables.SQUARE:
            arena[target] = chance * _squared(bunched(level, arena[source]))
        else:
            weights = step(level, (1 - overlap) * _squared(columns[photon]), arena[source])
            arena[target] = arena[target] + weights if adds else weights
    top = arena[program.top]
    return bunched(len(columns), top) if overlap == 1 else top


def measure(plan: Plan, top: Tensor) -> Tensor:
    weights = _squared(top) if top.is_complex() else top
    whole = weights.sum(-1, keepdim=True)
    whole = torch.where(whole > 0, whole, math.inf)  # no event is left: zeros
    if plan.amplitudes:
        return top * whole.rsqrt()
    if plan.outputs_are_outcomes:
        return weights / whole
    shares = (weights / whole).unsqueeze(-1) * _table(plan.readout.shares, weights)
    targets = torch.as_tensor(plan.readout.targets.ravel(), device=top.device).long()
    sums = weights.new_zeros(*weights.shape[:-1], plan.outputs)
    return sums.index_add(-1, targets, shares.flatten(-2))


def _squared(amplitudes: Tensor) -> Tensor:
    return amplitudes.real.square() + amplitudes.imag.square()


def _table(array: np.ndarray, like: Tensor) -> Tensor:
    dtype = like.dtype.to_complex() if np.iscomplexobj(array) else like.dtype.to_real()
    return torch.as_tensor(array, dtype=dtype, device=like.device)


def _take(values: Tensor, positions: np.ndarray) -> Tensor:
    """`values[..., positions]`. This form has the faster gradient."""
    flat = positions.ravel().astype(np.int64) % max(values.shape[-1], 1)
    taken = values.index_select(-1, torch.as_tensor(flat, device=values.device))
    return taken.reshape(*values.shape[:-1], *positions.shape)
