"""One batch through several circuits on a GPU and back, in parts that keep within a budget.

Nothing here waits for the GPU or copies from the host, so it can be captured in a CUDA graph.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import pad

from photonas.optics.gpu.simulator import LANES, GpuSimulator, Pass, total
from photonas.optics.plan import Plan

BUDGET = 2**31
"""Bytes for the amplitudes. A part is never less than `LANES` samples for each circuit."""
MOST_SAMPLES = 2**16
"""In a part. A launch's grid has limits."""


def samples_within_budget(plan: Plan, itemsize: int = 4) -> int:
    # The backward pass's partial sums take up to half as much again.
    each = 3 * plan.program.size // 2 + 8 * len(plan.route.angles)
    return min(BUDGET // (each * itemsize), MOST_SAMPLES)


class GpuCall:
    """`x` is (circuit, sample, input), and `weights` is (circuit, weight).

    Each circuit's noise is drawn from its own generator, or with None from torch's.
    """

    def __init__(
        self,
        simulator: GpuSimulator,
        x: Tensor,
        weights: Tensor,
        generators: Sequence[torch.Generator | None],
    ) -> None:
        self._simulator, self._generators = simulator, generators
        self._x, self._weights = x, weights
        plan, rows = simulator.plan, x.shape[1]
        affordable = samples_within_budget(plan, x.itemsize) // len(x)
        size = max(affordable // LANES, 1) * LANES
        self._parts = [slice(start, min(start + size, rows)) for start in range(0, rows, size)]
        self._kept: tuple[Tensor, Tensor, Pass] | None = None
        self._errors = None
        if bound := plan.noise.phase_error:
            self._errors = x.new_empty(len(x), rows, len(plan.route.angles))
            for errors, generator in zip(self._errors, generators, strict=True):
                errors.uniform_(-bound, bound, generator=generator)

    def forward(self, *, keep: bool) -> tuple[Tensor, Tensor]:
        """The outputs (circuit, sample, widest output) and the survival (circuit, sample)."""
        simulator, shape = self._simulator, self._x.shape[:2]
        out, survival = self._x.new_empty(*shape, simulator.width), self._x.new_empty(shape)
        whole = simulator.plan.program.whole
        for part in self._parts:
            self._kept = None  # two parts must not be held at once
            self._kept = self._simulate(part)
            out[:, part] = self._by_sample(self._kept[0], part)
            survival[:, part] = self._by_sample(self._kept[1][None], part)[..., 0] / whole
        if not keep:
            self._kept = None
        if shots := simulator.plan.noise.shots:
            for rows, plan, source in zip(out, simulator.plans, self._generators, strict=True):
                exact = rows[:, : plan.outputs]
                exact.copy_(draw_shots(exact, shots, source))
        return out, survival

    def backward(self, out_grad: Tensor) -> tuple[Tensor, Tensor]:
        """Of x and of the weights. The parts that are no longer there are computed again."""
        x_grad, weights_grad = torch.zeros_like(self._x), torch.zeros_like(self._weights)
        (users, factors), count = self._simulator.uses, self._weights.shape[1]
        for part in reversed(self._parts if len(self._simulator.offsets) else []):
            slopes = self._slopes(part, out_grad)
            weights_grad += _combined(total(slopes.transpose(0, 1)), users[:count], factors[:count])
            x_grad[:, part] = _combined(slopes, users[count:], factors[count:])
        return x_grad, weights_grad

    def _slopes(self, part: slice, out_grad: Tensor) -> Tensor:
        (out, survival, kept), self._kept = self._kept or self._simulate(part), None
        grad = self._in_lanes(out_grad[:, part])
        sums_grad = (grad - total(grad * out) / self._simulator.plan.readout.total) * _inverse(
            survival
        )
        return self._by_sample(self._simulator.backward(kept, sums_grad), part)

    def _simulate(self, part: slice) -> tuple[Tensor, Tensor, Pass]:
        x, simulator = self._x[:, part], self._simulator
        values = torch.cat([self._weights[:, None].expand(-1, x.shape[1], -1), x], 2)
        angles = simulator.offsets + _combined(values, *simulator.terms)
        if self._errors is not None:
            angles += self._errors[:, part] * simulator.shaken
        sums, kept = self._simulator.forward(self._in_lanes(angles))
        survival = total(sums) / simulator.plan.readout.total
        return sums * _inverse(survival), survival, kept

    @staticmethod
    def _in_lanes(values: Tensor) -> Tensor:
        """(circuit, sample, k) to (k, N), each circuit's samples filled up to whole lanes."""
        return pad(values.permute(2, 0, 1), (0, -values.shape[1] % LANES)).flatten(1).contiguous()

    def _by_sample(self, values: Tensor, part: slice) -> Tensor:
        by_circuit = values.unflatten(1, (len(self._x), -1))
        return by_circuit[..., : part.stop - part.start].permute(1, 2, 0)


def _combined(values: Tensor, positions: Tensor, factors: Tensor) -> Tensor:
    """Σₖ values[..., positions[:, k]] · factors[:, k], term by term, so that the order is fixed."""
    result = values.new_zeros(*values.shape[:-1], len(positions))
    for k in range(positions.shape[1]):
        result += values.index_select(-1, positions[:, k]) * factors[:, k]
    return result


def _inverse(survival: Tensor) -> Tensor:
    return torch.where(survival > 0, 1 / survival, 0)


def draw_shots(probabilities: Tensor, shots: int, generator: torch.Generator | None) -> Tensor:
    """Each row's frequencies in so many events: a binomial draw at each fork of a binary tree."""
    width = probabilities.shape[1]
    levels = [pad(probabilities.double(), (0, 2 ** (width - 1).bit_length() - width))]
    while levels[0].shape[1] > 1:
        levels.insert(0, levels[0][:, ::2] + levels[0][:, 1::2])
    counts = torch.full_like(levels[0], shots)
    for whole, halves in pairwise(levels):
        first = torch.binomial(counts, (halves[:, ::2] / whole).nan_to_num(), generator)
        counts = torch.stack([first, counts - first], 2).flatten(1)
    return torch.where(levels[0] > 0, counts[:, :width] / shots, probabilities)
