"""The torch modules that `parts.py` builds."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

Stage = Callable[[Tensor], Tensor]


class MLP(nn.Sequential):
    """A chain of torch's layers, which the fused engine may take over."""


class ImageFeatures(nn.Module):
    """Convolution blocks and an average pool: (N, H, W, C) to (N, rows · columns · channels)."""

    def __init__(
        self, sample: tuple[int, ...], blocks: Iterable[nn.Sequential], grid: tuple[int, int]
    ) -> None:
        super().__init__()
        self.sample, self.grid, self.blocks = sample, grid, nn.Sequential(*blocks)
        widths = [each.out_channels for each in self.modules() if isinstance(each, nn.Conv2d)]
        self.channels, self.size = widths[0], grid[0] * grid[1] * widths[-1]

    def forward(self, images: Tensor) -> Tensor:
        maps = self.blocks(images.permute(0, 3, 1, 2))
        # An adaptive pool, as two matrices: on a GPU, torch's own gradient does not repeat.
        rows, columns = (
            nn.functional.adaptive_avg_pool1d(maps.new_ones(side).diag(), cells)
            for side, cells in zip(maps.shape[2:], self.grid, strict=True)
        )
        return (rows.T @ maps @ columns).permute(0, 2, 3, 1).flatten(1)


class Sine(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.sin(x)


class Scales(nn.Module):
    """A trained factor for each feature."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(features))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weight


class Waves(nn.Module):
    """`count` sines of each feature, sin(w·x + b), with trained w and b.

    The first of each starts as a slow rise through zero, which stands for the feature itself. The
    others start at random phases, with frequencies that spread by `frequency`.
    """

    def __init__(self, features: int, count: int, frequency: float) -> None:
        super().__init__()
        self.features, self.count = features, count
        weight, bias = frequency * torch.randn(count, features), torch.rand(count, features)
        weight[0], bias[0] = 0.5, 0.5
        self.weight = nn.Parameter(weight.flatten())
        self.bias = nn.Parameter(2 * math.pi * (bias.flatten() - 0.5))

    def forward(self, x: Tensor) -> Tensor:
        return torch.sin(x.repeat(1, self.count) * self.weight + self.bias)


class Gaussian(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return torch.cdist(x, y).square().neg().exp()


class Comparisons(nn.Module):
    """A kernel between each sample and each of the `stored` ones."""

    stored: Tensor

    def __init__(self, kernel: nn.Module, stored: NDArray) -> None:
        super().__init__()
        self.kernel = kernel
        self.register_buffer("stored", torch.tensor(stored))

    def forward(self, x: Tensor) -> Tensor:
        return self.kernel(x, self.stored)


class LogProbabilities(nn.Module):
    """The head of a circuit that gives the outputs itself. One output is the log-odds of two."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.outputs = outputs

    def forward(self, probabilities: Tensor) -> Tensor:
        logs = torch.log(probabilities + 1e-8)
        return logs[:, :1] - logs[:, 1:] if self.outputs == 1 else logs


class StagedNetwork(nn.Module):
    """Prepared samples and their principal components in, the task's outputs out.

    A stage that is not given is left out. The fused engine runs this same class, with stages that
    each stand for several candidates.
    """

    def __init__(self, **stages: Stage) -> None:
        super().__init__()
        self.features, self.project = stages.get("features"), stages.get("project")
        self.components, self.pre = stages.get("components"), stages.get("pre")
        self.encoder = stages.get("encoder")
        self.circuit: Any = stages.get("circuit")
        self.head, self.bypass = stages["head"], stages.get("bypass")

    def encoder_input(self, samples: Tensor, components: Tensor) -> Tensor:
        branches = [] if self.components is None else [self.components(components)]
        if self.project is not None:
            branches.append(self.project(_through(self.features, samples).flatten(1)))
        return _through(self.pre, torch.cat(branches, dim=1) if len(branches) > 1 else branches[0])

    def phases(self, samples: Tensor, components: Tensor) -> Tensor:
        return _through(self.encoder, self.encoder_input(samples, components))

    def forward(self, samples: Tensor, components: Tensor) -> Tensor:
        return self.read_out(_through(self.circuit, self.phases(samples, components)), samples)

    def read_out(self, measured: Tensor, samples: Tensor) -> Tensor:
        """From the circuit's outputs to the model's."""
        if self.bypass is None:
            return self.head(measured)
        return self.head(measured) + self.bypass(samples.flatten(1))


def _through(stage: Stage | None, x: Tensor) -> Tensor:
    return x if stage is None else stage(x)


def count_parameters(network: nn.Module) -> int:
    return sum(weights.numel() for weights in network.parameters() if weights.requires_grad)
