"""The paper's phase encoders."""

import math

import torch
from torch import Tensor, nn

from photonas.errors import unknown

SQUASHES = {
    "sigmoid": lambda u: math.pi * torch.sigmoid(u),
    "tanh": lambda u: math.pi / 2 * (torch.tanh(u) + 1),
    "clamp": lambda u: u.clamp(0, math.pi),
}


class PhaseEncoder(nn.Module):
    """squash(x·scale + bias), within [0, π], with a trainable scale and bias for each feature.

    Training fuses this class, and runs any other encoder in plain torch.
    """

    def __init__(self, features: int, scale_init: float, bias: bool, squash: str) -> None:
        super().__init__()
        if squash not in SQUASHES:
            raise unknown("squash", squash, SQUASHES)
        self.squash = squash
        self.scale = nn.Parameter(torch.full((features,), float(scale_init)))
        self.bias = nn.Parameter(torch.zeros(features)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        u = x * self.scale
        return SQUASHES[self.squash](u if self.bias is None else u + self.bias)

    def extra_repr(self) -> str:
        return f"{len(self.scale)}, {self.squash}, bias={self.bias is not None}"
