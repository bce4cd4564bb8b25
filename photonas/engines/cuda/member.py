"""One candidate of a stack on a GPU: its network, its random draws and its optimiser."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from photonas.engines.fused.step_kernels import BETA2, EPSILON
from photonas.engines.stack import Trainee
from photonas.networks.network import MLP
from photonas.tasks.task import Task


class Member:
    """It takes over the network. No method waits for the GPU, so a CUDA graph can hold them all.

    Attributes:
        loss: Summed over the rows trained on, until it is cleared.
    """

    def __init__(self, trainee: Trainee, task: Task, device: torch.device) -> None:
        network, self._genes, self.seed = trainee
        self.network: Any = network.to(device)
        self._task = task
        self.stream = torch.get_device_module(device).Stream()
        self.generator = torch.Generator(device).manual_seed(self.seed)
        for stage in [each for each in network.children() if type(each) is MLP]:
            for place, layer in enumerate(stage):
                if isinstance(layer, nn.Dropout):
                    stage[place] = _Dropout(layer.p, self.generator)
        self._trained = [each for each in network.parameters() if each.requires_grad]
        self._weights = parameters_to_vector(self._trained).detach()
        vector_to_parameters(self._weights, self._trained)  # they become views of it
        self.moments = self._weights.new_zeros(2, len(self._weights))
        self.loss = torch.zeros((), dtype=torch.float64, device=device)
        self.grads: dict[Tensor, Tensor] = {}

    def differentiate(
        self, outputs: Tensor, grad: Tensor | None = None, also: Sequence[Tensor] = ()
    ) -> Sequence[Tensor]:
        """Keep the gradients of the weights behind `outputs`, and return those of `also`."""
        found = torch.autograd.grad(outputs, [*also, *self._trained], grad, allow_unused=True)
        pairs = zip(self._trained, found[len(also) :], strict=True)
        self.grads |= {weights: each for weights, each in pairs if each is not None}
        return found[: len(also)]

    def mean_loss(self, outputs: Tensor, targets: Tensor, row_weights: Tensor) -> Tensor:
        each = self._task.loss(outputs, targets, self._genes.label_smoothing)
        summed = (each * row_weights).sum()
        self.loss += summed.detach()
        return summed / len(targets)

    @torch.no_grad()
    def update(self, factors: Tensor) -> None:
        """One step of Adam, as `step_kernels.adam` takes it. `factors` is from `adam_factors`."""
        found, self.grads, genes = self.grads, {}, self._genes
        grad = torch.cat(
            [(found[w] if w in found else torch.zeros_like(w)).reshape(-1) for w in self._trained]
        )
        if genes.grad_clip:
            grad *= (genes.grad_clip / (torch.linalg.vector_norm(grad) + 1e-6)).clamp(max=1)
        if genes.weight_decay:
            grad.add_(self._weights, alpha=genes.weight_decay)
        (mean, square), (news, size, floor) = self.moments, factors
        mean.lerp_(grad, news)
        square.mul_(BETA2).addcmul_(grad, grad, value=1 - BETA2)
        self._weights.addcmul_(mean / (square.sqrt() + floor), size)


def adam_factors(rates: NDArray, first_step: int) -> Tensor:
    """From (steps, candidates, 2) rates, all that changes between steps: (steps, candidates, 3)."""
    count = np.arange(first_step + 1, first_step + 1 + len(rates))[:, None]
    lr, beta1 = rates[..., 0], rates[..., 1]
    correction = np.sqrt(1 - BETA2**count)
    factors = 1 - beta1, -lr * correction / (1 - beta1**count), EPSILON * correction
    return torch.from_numpy(np.stack(np.broadcast_arrays(*factors), -1)).float()


class _Dropout(nn.Module):
    """torch's draws from one generator for all, so a mask would depend on the rest of the stack."""

    def __init__(self, share: float, generator: torch.Generator) -> None:
        super().__init__()
        self._kept, self._generator = 1 - share, generator

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self._kept == 1:
            return x
        mask = torch.empty_like(x).bernoulli_(self._kept, generator=self._generator)
        return x * mask.div_(self._kept)
