"""The fidelity kernel: how alike the states are that two samples prepare."""

from dataclasses import replace
from itertools import permutations

import torch
from torch import Tensor, nn

from photonas.draws import own_draws
from photonas.errors import InputError
from photonas.optics.circuit import Noise
from photonas.optics.function import simulate
from photonas.optics.layer import PhotonicLayer
from photonas.optics.plan import plan_for

MOST_IMPERFECT_PHOTONS = 5
"""Below a `hom` of 1, each pair of samples takes a sum over the photons' permutations."""
PAIRS_AT_ONCE = 2**20


class FidelityKernel(nn.Module):
    """The squared overlap of the states that a circuit makes of two samples.

    A device measures it by running x's circuit and then y's backwards: k is the probability that
    the photons return to the modes that they entered. So ψ is the whole state, whatever space and
    measurement the layer has. Gradients reach the samples and the layer's weights.

    Args:
        layer: A `PhotonicLayer` or a `merlin.QuantumLayer`. Its weights are shared.
        noise: By default the layer's. `shots` are counted for each pair, and a `phase_error` is
            drawn for each sample.
    """

    def __init__(self, layer: nn.Module, noise: Noise | None = None) -> None:
        super().__init__()
        self.layer = layer if isinstance(layer, PhotonicLayer) else PhotonicLayer.from_merlin(layer)
        for name, weights in zip(
            dict(self.layer.named_parameters()), layer.parameters(), strict=True
        ):
            self.layer.register_parameter(name, weights)
        if self.layer.input_amplitudes is not None:
            raise InputError("A fidelity kernel needs an input state that is no superposition.")
        self.noise = noise or self.layer.noise
        whole, shaken = self.layer.circuit.general().whole_state(), Noise(1, self.noise.phase_error)
        circuits = [whole]
        if self.noise.hom < 1:
            if whole.photons > MOST_IMPERFECT_PHOTONS:
                raise InputError(
                    f"With hom below 1, a kernel has at most {MOST_IMPERFECT_PHOTONS} photons."
                )
            alone = (tuple(int(m == mode) for m in range(whole.modes)) for mode in whole.sources)
            circuits = [replace(whole, input_state=state) for state in alone]
        circuits[0].check_memory()
        self._plans, self._sources = [plan_for(each, shaken) for each in circuits], whole.sources

    def forward(self, x: Tensor, y: Tensor | None = None) -> Tensor:
        """(rows of x, rows of y). Without `y`, every pair of `x`."""
        left = self._states(x)
        right = left if y is None else self._states(y)
        pairs = PAIRS_AT_ONCE // len(self._plans) ** 3
        pieces = left.split(max(pairs // max(right.shape[1], 1), 1), dim=1)
        exact = torch.cat([self._fidelities(piece, right) for piece in pieces])
        if not self.noise.shots:
            return exact
        shots = torch.full_like(exact, self.noise.shots)
        drawn = torch.binomial(shots, exact.detach().clamp(0, 1)) / shots
        return exact + (drawn - exact).detach()

    def _states(self, x: Tensor) -> Tensor:
        """(1, rows, states) or, where photons differ, (photons, rows, modes): each on its own."""
        x = self.layer.as_input(torch.atleast_2d(torch.as_tensor(x)), self.layer.weights)
        if not self.noise.phase_error:
            return torch.stack([simulate(plan, x, self.layer.weights) for plan in self._plans])
        states, key = [], int(torch.randint(2**62, ()))
        for plan in self._plans:
            with own_draws(key):  # all photons meet the same errors
                states.append(simulate(plan, x, self.layer.weights))
        return torch.stack(states)

    def _fidelities(self, left: Tensor, right: Tensor) -> Tensor:
        if len(left) == 1:
            overlaps = left[0] @ right[0].mH
            return overlaps.real.square() + overlaps.imag.square()
        overlaps = left[:, None] @ right.mH
        orders = torch.tensor(list(permutations(range(len(left)))), device=left.device)
        paths = overlaps[0, orders[:, 0]]
        for photon in range(1, len(left)):
            paths = paths * overlaps[photon, orders[:, photon]]
        # Two ways for the photons to return interfere by √hom for each photon that they exchange.
        visibility = self.noise.hom ** ((orders[:, None] != orders).sum(2) / 2)
        sources = torch.tensor(self._sources, device=left.device)
        unmoved = (sources[orders] == sources).all(1)
        parts = torch.view_as_real(paths).flatten(1)
        weights = (visibility / visibility[unmoved][:, unmoved].sum()).to(parts.dtype)
        return (parts * (weights @ parts)).sum(0).view(*paths.shape[1:], 2).sum(2)
