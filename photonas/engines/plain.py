"""The plain torch engine. It trains any network, alone, and the others are tested against it."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from photonas.data.samples import Shape
from photonas.engines.batches import Batch
from photonas.engines.stack import Trainee, scoring_rows
from photonas.networks.network import StagedNetwork
from photonas.tasks.task import Task

MOMENTS = "exp_avg", "exp_avg_sq"


class PlainStack:
    has_plain_stages = True

    def __init__(self, trainee: Trainee, task: Task, shape: Shape, device: torch.device) -> None:
        self._network, self._genes = trainee.network.to(device), trainee.genes
        self._task, self._device, self.scoring_rows = task, device, scoring_rows(shape)
        self._weights = [each for each in self._network.parameters() if each.requires_grad]
        self._state = {
            each: {name: torch.zeros_like(each) for name in MOMENTS} for each in self._weights
        }

    def train(self, batches: Iterable[Batch], rates: NDArray, first_step: int) -> NDArray:
        genes, device, total = self._genes, self._device, 0.0
        adam = torch.optim.Adam(self._weights, weight_decay=genes.weight_decay)
        for weights, moments in self._state.items():
            adam.state[weights] = moments | {"step": torch.tensor(float(first_step))}
        self._network.train()
        for batch, [(lr, beta1)] in zip(batches, rates.tolist(), strict=True):
            adam.param_groups[0] |= {"lr": lr, "betas": (beta1, 0.999)}
            adam.zero_grad()
            outputs = self._network(batch.samples.to(device), batch.components.to(device))
            targets, row_weights = (torch.from_numpy(each).to(device) for each in batch[2:])
            losses = self._task.loss(outputs, targets, genes.label_smoothing) * row_weights
            losses.mean().backward()
            if genes.grad_clip:
                torch.nn.utils.clip_grad_norm_(self._weights, genes.grad_clip)
            adam.step()
            total += losses.sum().item()
        return np.array([total])

    @torch.no_grad()
    def infer(self, samples: Tensor, components: Tensor, step: int) -> tuple[NDArray, NDArray]:
        network, inputs = (
            self._network.eval(),
            (samples.to(self._device), components.to(self._device)),
        )
        survival = torch.ones(len(samples))
        if isinstance(network, StagedNetwork) and hasattr(network.circuit, "survival"):
            survival = network.circuit.survival(network.phases(*inputs))
        return network(*inputs).numpy(force=True)[None], survival.numpy(force=True)[None]

    def moments(self, trainee: int) -> NDArray:
        return np.concatenate([each.double().numpy(force=True).ravel() for each in self._moments()])

    def set_moments(self, trainee: int, moments: NDArray) -> None:
        places = self._moments()
        parts = torch.from_numpy(moments).split([place.numel() for place in places])
        for place, part in zip(places, parts, strict=True):
            place.copy_(part.view(place.shape))

    def _moments(self) -> list[Tensor]:
        tensors = (tensor for state in self._state.values() for tensor in state.values())
        return [torch.view_as_real(each) if each.is_complex() else each for each in tensors]
