"""Models in which only the readout learns: fixed features of phases, then a linear model."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from photonas.contracts import Rows
from photonas.data import limits
from photonas.engines.genes import CheckedGenes, Positive
from photonas.errors import InputError, Mismatch
from photonas.families.family import Family, Problem, Stage, Weights
from photonas.families.phases import Source, phase_map
from photonas.networks.parts import Dense, Layer, layers_of
from photonas.space import Genome
from photonas.wording import counted

if TYPE_CHECKING:
    from torch import nn

MOST_FEATURES = 64
"""Samples with more enter by their principal components alone."""
PIECE_ROWS = 2048


class FixedGenes(CheckedGenes):
    """
    Attributes:
        scale: The range of the phases, in radians.
        penalty: On the readout's squared weights: a ridge's alpha, or 1 / C.
        draw: Which random unitary, or which random frequencies.
    """

    source: Source = "components"
    scale: Positive = 1.0
    penalty: Positive = 1.0
    draw: int = Field(0, ge=0, lt=2**32)


class FixedFeatures(Family):
    """Its weights are the state of a torch module, as a network's are."""

    genes: Any
    takes_weights = True
    with_raw = False
    """Whether the readout also sees the prepared sample."""

    def __init__(self, genome: Genome, problem: Problem) -> None:
        super().__init__(genome, problem)
        self.metric, self.rows = problem.metric, problem.rows
        self.features = math.prod(self.shape.sample)

    @classmethod
    def budgets(cls, problem: Problem) -> Mapping[str, Any]:
        return {"population": 16, "generations": 4, "proxy": "short-training"}

    @property
    @abstractmethod
    def inputs(self) -> int:
        """How many phases a sample becomes."""

    @property
    @abstractmethod
    def width(self) -> int:
        """How many numbers the middle gives or, before the fit, could give."""

    @abstractmethod
    def middle(self, weights: Weights) -> nn.Module:
        """From phases to what the readout sees."""

    @abstractmethod
    def middle_stages(self) -> list[Stage]: ...

    @property
    def genes_key(self) -> str:
        return self.genes.model_dump_json(exclude_defaults=True) + self.own_key

    def check_source(self) -> None:
        if self.genes.source == "features" and self.features > self.inputs:
            raise Mismatch(f"{self.features} features cannot enter {self.inputs} phases directly.")

    def check(self, workers: int) -> None:
        super().check(workers)
        numbers = self.rows * (self.width + self.with_raw * self.features)
        if numbers > limits.NUMBERS:
            raise InputError(
                f"The readout would be fitted to {numbers:,} numbers, and the limit is "
                f"{limits.NUMBERS:,}. Use fewer rows, or fewer modes or photons in `space`."
            )

    def parameters(self) -> int:
        return (self.width + self.with_raw * self.features + 1) * self.task.outputs

    def count_parameters(self, weights: Weights) -> int:
        return sum(weights.get(name, np.zeros(0)).size for name in _TRAINED)

    def fit(self, rows: Rows, seed: int) -> Weights:
        X = rows.X.reshape(len(rows), -1)
        matrix, offset = phase_map(rows, X, self.genes.source, self.inputs, self.genes.scale)
        learnt = self.fit_readout(X @ matrix.T + offset, X, rows, seed)
        return {"project.0.weight": matrix, "project.0.bias": offset, **learnt}

    def fit_readout(
        self, phases: NDArray, X: NDArray, rows: Rows, seed: int, stored: Weights | None = None
    ) -> Weights:
        """The middle's outputs are standardised for the fit. The weights then take that over."""
        middle = self.middle(stored or {})
        seen = through(middle, phases, seed, X if self.with_raw else X[:, :0])
        count = seen.shape[1] - self.with_raw * self.features
        mean = seen.mean(0, dtype=float)
        seen -= mean
        spread = np.sqrt(np.einsum("ij,ij->j", seen, seen) / len(seen))
        spread[spread <= 1e-5 * np.abs(mean) + 1e-12] = np.inf  # constant, but for rounding
        spread[count:] = np.ptp(X) or 1  # the sample's numbers span 1 together, as pixels do
        seen /= spread
        weight, bias = self.task.linear_readout(
            seen, rows.y, self.genes.penalty, self.metric, rows.weights
        )
        weight = weight / spread
        learnt = {"head.0.weight": weight[:, :count], "head.0.bias": bias - weight @ mean}
        learnt |= {"bypass.0.weight": weight[:, count:]} if self.with_raw else {}
        return {name: array.astype(np.float32) for name, array in learnt.items()}

    def classical_layers(self, weights: Weights) -> dict[str, Sequence[Layer]]:
        outputs, width = weights["head.0.weight"].shape
        parts = {
            "project": Dense([Layer("Linear", self.features, self.inputs)]),
            "head": Dense([Layer("Linear", width, outputs)]),
        }
        if self.with_raw:
            parts["bypass"] = Dense([Layer("Linear", self.features, outputs, False)])
        return layers_of(parts)

    def network(self, weights: Weights, seed: int = 0) -> Any:
        import torch

        from photonas.draws import own_draws
        from photonas.networks.network import StagedNetwork

        with own_draws(seed):
            stages = {
                n: Dense(layers).build() for n, layers in self.classical_layers(weights).items()
            }
        network = StagedNetwork(**stages, circuit=self.middle(weights))
        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        network.load_state_dict(tensors, strict=False)  # the genome gives the middle's weights
        return network.eval()

    def predict(self, weights: Weights, rows: Rows) -> NDArray:
        network = self.network(weights)
        return through(lambda x: network(x, x), rows.X, 0)

    def survival(self, weights: Weights, rows: Rows) -> NDArray:
        network = self.network(weights)
        if not hasattr(network.circuit, "survival"):
            return super().survival(weights, rows)
        return through(
            lambda x: network.circuit.survival(network.phases(x, x))[:, None], rows.X, 0
        )[:, 0]

    def stages(self) -> list[list[Stage]]:
        kind = "feature" if self.genes.source == "features" else "component"
        lines = [counted(min(self.inputs, self.features), kind), f"0 to {self.genes.scale:.3g} rad"]
        readout = ["with the sample"] * self.with_raw + [f"penalty {self.genes.penalty:g}"]
        return [
            [Stage("Fixed phases", lines, self.inputs, "encoder")],
            *([stage] for stage in self.middle_stages()),
            [Stage("Linear readout", [*readout, self.task.answer])],
        ]


_TRAINED = "head.0.weight", "head.0.bias", "bypass.0.weight"


def through(function: Any, x: NDArray, seed: int, beside: NDArray | None = None) -> NDArray:
    """A torch function's outputs, a piece at a time, followed by the columns of `beside`."""
    import torch

    from photonas.draws import own_draws
    from photonas.engines import watchdog
    from photonas.engines.choice import repeatable

    beside, result = np.empty((len(x), 0)) if beside is None else beside, None
    with repeatable(), torch.no_grad(), own_draws(seed):
        for start in range(0, len(x), PIECE_ROWS):
            watchdog.beat()
            rows = slice(start, start + PIECE_ROWS)
            piece = np.hstack([function(torch.from_numpy(x[rows])).numpy(), beside[rows]])
            if result is None:
                result = np.empty((len(x), piece.shape[1]), np.float32)
            result[rows] = piece
    assert result is not None
    return result


def source_options(problem: Problem) -> list[str]:
    few = math.prod(problem.shape.sample) <= MOST_FEATURES
    return ["components", "features"] if few else ["components"]
