"""An encoder: any torch module from (batch, features) to as many phases, in radians."""

import torch
from torch import Tensor, nn


class ArctanEncoder(nn.Module):
    """Phases within (0, π). It saturates more slowly than a sigmoid."""

    def __init__(self, features: int, scale_init: float, bias: bool) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full((features,), float(scale_init)))
        self.bias = nn.Parameter(torch.zeros(features), requires_grad=bias)

    def forward(self, x: Tensor) -> Tensor:
        return torch.atan(x * self.scale + self.bias) + torch.pi / 2
