"""A trained network with its preprocessing, as one torch module."""

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from photonas.networks.network import HybridNetwork


class Classifier(nn.Module):
    """Raw samples in, logits out. A table's text columns and gaps must be numbers already."""

    shift: Tensor
    scale: Tensor
    projection: Tensor
    offset: Tensor

    def __init__(
        self, network: HybridNetwork, sample: tuple[int, ...], **preprocessing: NDArray
    ) -> None:
        super().__init__()
        self.network, self.sample = network, sample
        for name, array in preprocessing.items():
            self.register_buffer(name, torch.tensor(array))

    def forward(self, raw: Tensor) -> Tensor:
        samples = ((raw.reshape(len(raw), *self.sample) - self.shift) / self.scale).to(
            self.projection.dtype
        )
        return self.network(samples, samples.flatten(1) @ self.projection + self.offset)
