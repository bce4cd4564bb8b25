"""What every task offers. No code outside this package needs to ask which one it has."""

from __future__ import annotations

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from photonas.tasks import intervals
from photonas.tasks.metric import Metric, Predictions

if TYPE_CHECKING:
    from torch import Tensor


class Task(ABC):
    """What is to be predicted, and how a model's outputs are trained and read.

    A target is one row's right answer: a class numbered from 0, or a number in the user's units.
    A model gives `outputs` numbers for each row. Each task is a frozen dataclass of plain values.
    """

    classes: Sequence[Any]
    """The user's labels, where the targets stand for such."""

    name: ClassVar[str]
    metrics: ClassVar[Mapping[str, Metric]]
    loss_name: ClassVar[str]
    strata_name: ClassVar[str]
    has_classes: ClassVar[bool]
    paper_metric: ClassVar[str]
    """The metric of `--preset paper`, whatever the data."""

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @property
    def offset(self) -> float:
        """An output times `unit`, plus this, is in the user's units."""
        return 0.0

    @property
    def unit(self) -> float:
        return 1.0

    # The targets

    @abstractmethod
    def describe(self, column: str = "") -> str:
        """The target in a few words. `column` is what messages call its column."""

    @abstractmethod
    def strata(self, targets: NDArray) -> NDArray:
        """For each row a small whole number. Every split keeps these in their true shares."""

    @abstractmethod
    def stratum_names(self, targets: NDArray) -> Sequence[Any]:
        """What the report calls each of those."""

    @abstractmethod
    def default_metric(self, targets: NDArray) -> str: ...

    def weights(self, targets: NDArray, metric: Metric, given: NDArray | None = None) -> NDArray:
        """How much each row counts in the loss. The mean row counts 1, as in the user's `given`."""
        return np.ones(len(targets)) if given is None else given

    # Fitting

    @abstractmethod
    def ideal_outputs(self, targets: NDArray) -> NDArray:
        """(rows, outputs): what a model that is fitted by least squares should aim at."""

    @abstractmethod
    def loss_targets(self, targets: NDArray) -> NDArray:
        """The targets as `loss` takes them."""

    @abstractmethod
    def loss(self, outputs: Tensor, loss_targets: Tensor, smoothing: float = 0.0) -> Tensor:
        """Each row's loss."""

    def loss_kernel(self) -> Callable[..., None] | None:
        """The same loss and its gradient for the fused engine, as `kernels.py` describes."""
        return None

    @abstractmethod
    def support_vector_machine(self, metric: Metric, **options: Any) -> Any:
        """scikit-learn's, to be fitted to `loss_targets`."""

    @abstractmethod
    def machine_predictions(self, machine: Any, X: NDArray, probabilities: bool) -> Predictions:
        """The answers of that machine, once it is fitted."""

    @abstractmethod
    def boosting(self, metric: Metric, **options: Any) -> Any:
        """scikit-learn's gradient boosting. It is fitted and asked as that machine is."""

    @abstractmethod
    def linear_readout(
        self,
        features: NDArray,
        targets: NDArray,
        penalty: float,
        metric: Metric,
        given: NDArray | None = None,
    ) -> tuple[NDArray, NDArray]:
        """The weights, (outputs, features), and the biases of a penalised linear model."""

    def kernel_readout(
        self,
        pairs: NDArray,
        targets: NDArray,
        penalty: float,
        metric: Metric,
        given: NDArray | None = None,
    ) -> tuple[NDArray, NDArray]:
        """The same of support vector machines, from the kernel between all the rows."""
        weight, bias = np.zeros((self.outputs, len(targets))), np.zeros(self.outputs)
        for output, aims, factor in self.machine_aims(targets):
            if not np.ptp(aims):
                bias[output] = factor * aims[0]
                continue
            options = {"C": 1 / penalty, "kernel": "precomputed", "max_iter": 100 * len(aims)}
            machine = self.support_vector_machine(metric, **options)
            if given is not None and metric.balanced:  # its own balance would count the rows
                machine.class_weight = None
                quietly_fitted(machine, pairs, aims, self.weights(aims.clip(0), metric, given))
            else:
                quietly_fitted(machine, pairs, aims, given)
            weight[output, machine.support_] = factor * machine.dual_coef_[0]
            bias[output] = factor * machine.intercept_[0]
        return weight, bias

    @abstractmethod
    def machine_aims(self, targets: NDArray) -> list[tuple[int, NDArray, float]]:
        """For each machine: its output, what it is fitted to, and that output over its margin."""

    # Predictions

    @abstractmethod
    def predictions(self, outputs: NDArray, probabilities: bool = True) -> Predictions:
        """From a model's outputs, (rows, outputs)."""

    @abstractmethod
    def constant_answers(self, targets: NDArray) -> list[Predictions]:
        """For any metric, the best answer that ignores the samples is one of these."""

    def constant_score(self, metric: Metric, targets: NDArray) -> float:
        """That of the best answer that ignores the samples."""
        fitness = (metric.fitness(targets, each) for each in self.constant_answers(targets))
        return metric.sign * max(filter(math.isfinite, fitness), default=math.nan)

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, **vars(self)}

    def in_users_terms(self, values: NDArray) -> NDArray:
        """Targets or predicted values, as the user wrote them."""
        return values

    @property
    @abstractmethod
    def answer(self) -> str:
        """What a model gives, in the report's diagram."""

    @property
    def probability_names(self) -> list[str]:
        """The names of the probabilities' columns in a CSV file."""
        return []

    # Scores

    def scores(self, targets: NDArray, predictions: Predictions) -> dict[str, float]:
        """By each of the task's own metrics for which the predictions hold enough."""
        return {
            name: metric.score(targets, predictions)
            for name, metric in self.metrics.items()
            if predictions.probabilities is not None or not metric.probabilities
        }

    def interval(
        self, metric: Metric, targets: NDArray, predictions: Predictions, blocks: NDArray
    ) -> tuple[float, float]:
        return intervals.jackknife(metric, targets, predictions, blocks)

    def difference(
        self,
        metric: Metric,
        targets: NDArray,
        first: Sequence[Predictions],
        second: Sequence[Predictions],
        blocks: NDArray,
    ) -> intervals.Difference:
        """How much better `first` is, on new rows and with new seeds."""
        return intervals.jackknife_difference(metric, targets, first, second, blocks)

    def own_results(
        self,
        targets: NDArray,
        predictions: Predictions,
        ideal: Predictions,
        by_shots: Mapping[int, Predictions],
        blocks: NDArray,
    ) -> dict[str, Any]:
        """Keys of result.json that only this task has. `ideal` is without a device's noise."""
        return {}


def quietly_fitted(model: Any, X: NDArray, y: NDArray, weights: NDArray | None) -> Any:
    """Its iterations are limited on purpose: the validation rows say whether they were enough."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(X, y, sample_weight=weights)
