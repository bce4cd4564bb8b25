"""The circuits of a stack on a GPU. Those of one shape are a team, and share their launches."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from photonas.errors import PhotonasError
from photonas.optics.gpu.call import GpuCall, samples_within_budget
from photonas.optics.gpu.simulator import LANES, GpuSimulator
from photonas.optics.layer import PhotonicLayer

Member = Any
"""One candidate of the stack, with its `network` and its random `generator`."""


class Circuits:
    """It leaves out the members whose circuit is no stackable `PhotonicLayer`."""

    def __init__(self, members: Sequence[Member], rows: int, device: torch.device) -> None:
        self._layers: dict[Member, PhotonicLayer] = {
            m: m.network.circuit
            for m in members
            if type(m.network.circuit) is PhotonicLayer and m.network.circuit.stackable
        }
        self._teams = list(self._form_teams(rows, device))
        self._calls: list[GpuCall] = []

    def forward(
        self, phases: Mapping[Member, Tensor], *, keep: bool
    ) -> tuple[dict[Member, Tensor], dict[Member, Tensor]]:
        """Each member's outputs and survival. `keep`: a backward pass will follow."""
        outputs, survival, self._calls = {}, {}, []
        for team, simulator in self._teams:
            layers = [self._layers[member] for member in team]
            x = torch.stack([phases[member] for member in team])
            if x.shape[2:] != (simulator.circuit.inputs,):
                raise PhotonasError(
                    f"The encoder gave {tuple(x.shape[2:])} phases, not {simulator.circuit.inputs}."
                )
            weights = torch.stack([torch.cat([x.new_empty(0), *each.weights]) for each in layers])
            self._calls.append(GpuCall(simulator, x, weights, [m.generator for m in team]))
            results = zip(team, layers, *self._calls[-1].forward(keep=keep), strict=True)
            for member, layer, out, rates in results:
                outputs[member], survival[member] = out[:, : layer.output_size], rates
        return outputs, survival

    def backward(
        self, output_grads: Mapping[Member, Tensor]
    ) -> tuple[dict[Member, Tensor], dict[Member, dict[Tensor, Tensor]]]:
        """Each member's gradients: of its phases, and of each of its circuit's weights."""
        phase_grads, weight_grads = {}, {}
        for (team, simulator), call in zip(self._teams, self._calls, strict=True):
            first = output_grads[team[0]]
            grad = first.new_zeros(len(team), len(first), simulator.width)
            for rows, member in zip(grad, team, strict=True):
                rows[:, : self._layers[member].output_size] = output_grads[member]
            for member, x, joined in zip(team, *call.backward(grad), strict=True):
                layer, phase_grads[member] = self._layers[member], x
                grads = joined.split(layer.plan.weight_sizes) if layer.weights else ()
                weight_grads[member] = dict(zip(layer.weights, grads, strict=True))
        return phase_grads, weight_grads

    def _form_teams(
        self, rows: int, device: torch.device
    ) -> Iterator[tuple[list[Member], GpuSimulator]]:
        """As many circuits of one shape as take a batch in one part: parts change the rounding."""
        alike: dict[Any, list[Member]] = {}
        for member, layer in self._layers.items():
            alike.setdefault((layer.circuit.grouped(None), layer.noise), []).append(member)
        for members in alike.values():
            plan = self._layers[members[0]].plan
            size = max(samples_within_budget(plan) // (rows + -rows % LANES), 1)
            for start in range(0, len(members), size):
                team = members[start : start + size]
                yield team, GpuSimulator([self._layers[m].plan for m in team], device)
