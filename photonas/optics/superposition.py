"""Amplitudes in: a sum of input states, instead of one.

    out = measure(Σₛ amplitude[s] · column[s])

column[s] is the outcomes' amplitudes for the input state s. The columns are one batch of the
simulator, whose samples differ in their sources. As in MerLin, each column is normalised within the
circuit's space before the sum, and a state that no sample holds is left out, and gets no gradient.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from photonas.errors import InputError
from photonas.memory import available
from photonas.optics import spaces
from photonas.optics.function import sees_values, simulate
from photonas.optics.plan import PLANS, Plan


def superpose(
    plan: Plan, amplitudes: Tensor, x: Tensor | None, weights: Sequence[Tensor]
) -> Tensor:
    """`amplitudes` is (..., state). Where there is an `x`, its leading axes come first."""
    if plan.noise.hom < 1 or plan.noise.phase_error:
        raise InputError("A superposition of input states needs hom = 1 and no phase_error.")
    if sees_values():
        sources = _sources(plan.name, amplitudes.shape[-1])
        held = amplitudes.numpy(force=True).reshape(-1, len(sources))
        if not held[:1].all():
            positions = torch.from_numpy(np.flatnonzero(held.any(0)))
            amplitudes = amplitudes.index_select(-1, positions.to(amplitudes.device))
            sources = sources.index_select(0, positions)
        _check_memory(plan, len(sources) * (1 if x is None else x.shape[:-1].numel()), amplitudes)
    else:
        sources = _sources_operator(plan.name, amplitudes.shape[-1], plan.given.photons)
        amplitudes = torch.where(amplitudes.ne(0).reshape(-1, len(sources)).any(0), amplitudes, 0)
    if x is None:
        x = amplitudes.new_empty(len(sources), 0, dtype=amplitudes.real.dtype)
    else:
        x = x.unsqueeze(-2).expand(*x.shape[:-1], len(sources), -1)
        sources = sources.expand(*x.shape[:-1], -1).contiguous()
    return simulate(plan.measuring, amplitudes @ simulate(plan.columns, x, weights, sources), ())


def _check_memory(plan: Plan, columns: int, like: Tensor) -> None:
    needed = 2 * columns * plan.columns.outputs * like.itemsize  # with their gradient
    if needed > 2**26 and like.is_cpu and needed > available():
        raise InputError(
            f"This superposition needs about {needed / 1e9:,.1f} GB of memory, and "
            f"{available() / 1e9:,.1f} GB is free. Use fewer input states or photons."
        )


@lru_cache(maxsize=32)
def _sources(plan_name: str, states: int) -> Tensor:
    """(state, photon). The number of states says which space they are in."""
    circuit = PLANS[plan_name].given
    narrow: spaces.Space = "dual_rail" if circuit.space == "dual_rail" else "unbunched"
    wide: spaces.Space = "fock"
    sizes = {spaces.state_count(s, circuit.modes, circuit.photons): s for s in (narrow, wide)}
    if not states or states not in sizes:
        known = " or ".join(f"{size} ({space})" for size, space in sizes.items() if size)
        raise InputError(f"The layer takes {known} amplitudes a sample, not {states}.")
    occupied = spaces.occupied_modes(sizes[states], circuit.modes, circuit.photons)
    return torch.from_numpy(occupied.astype("int32"))


@torch.library.custom_op("photonas::sources", mutates_args=())
def _sources_operator(plan_name: str, states: int, photons: int) -> Tensor:
    return _sources.__wrapped__(plan_name, states)


@_sources_operator.register_fake
def _(plan_name: str, states: int, photons: int) -> Tensor:
    return torch.empty(states, photons, dtype=torch.int32, device="cpu")
