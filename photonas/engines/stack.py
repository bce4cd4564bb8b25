"""A stack is some networks that take their steps together. Each engine has its own kind."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from numpy.typing import NDArray
from torch import Tensor, nn

from photonas.data.samples import Shape
from photonas.engines.batches import Batch
from photonas.engines.genes import TrainingGenes


class Trainee(NamedTuple):
    """One network of a stack. `seed` is behind its dropout and its noise."""

    network: nn.Module
    genes: TrainingGenes
    seed: int


class Stack(Protocol):
    """It takes over its trainees' networks, and trains them with Adam on the same batches.

    Attributes:
        scoring_rows: The most rows that `infer` takes.
        has_plain_stages: Some of it runs as the user's torch code, which may draw random numbers.
    """

    scoring_rows: int
    has_plain_stages: bool

    def train(self, batches: Iterable[Batch], rates: NDArray, first_step: int) -> NDArray:
        """A step for each batch. Return each trainee's summed loss.

        `rates` is (steps, trainees, 2): the learning rate and Adam's β₁.
        """

    def infer(self, samples: Tensor, components: Tensor, step: int) -> tuple[NDArray, NDArray]:
        """Outputs (trainees, rows, outputs), and the circuits' survival (trainees, rows).

        The draws of a circuit's noise follow `step`.
        """

    def moments(self, trainee: int) -> NDArray:
        """A copy of Adam's state."""

    def set_moments(self, trainee: int, moments: NDArray) -> None: ...


def scoring_rows(shape: Shape) -> int:
    """Rows scored at a time on a CPU: as many as stay in the cache."""
    return min(max(2**13 // math.prod(shape.sample) // 16 * 16, 16), 256)
