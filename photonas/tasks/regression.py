"""Predicting one number."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from photonas.tasks.metric import Metric, Predictions
from photonas.tasks.task import Task

if TYPE_CHECKING:
    from torch import Tensor

STRATA, STRATUM_ROWS = 10, 10
"""Splits keep the target's deciles in their true shares, or fewer parts of this many rows."""


def r2(targets: NDArray, predicted: NDArray, sample_weight: NDArray | None = None) -> float:
    """Where the targets are all equal it is 1 or 0, as scikit-learn's."""
    error, variance = (
        np.average(np.square(targets - answer), weights=sample_weight)
        for answer in (predicted, np.average(targets, weights=sample_weight))
    )
    return float(1 - error / variance) if variance else float(not error)


def rmse(targets: NDArray, predicted: NDArray, sample_weight: NDArray | None = None) -> float:
    return float(np.sqrt(np.average(np.square(targets - predicted), weights=sample_weight)))


def mae(targets: NDArray, predicted: NDArray, sample_weight: NDArray | None = None) -> float:
    return float(np.average(np.abs(targets - predicted), weights=sample_weight))


def _error(function: Callable[..., float], label: str) -> Metric:
    return Metric(
        function, "regression", higher_is_better=False, in_units=True, limits=(0, None), label=label
    )


@dataclass(frozen=True)
class Regression(Task):
    """A model's one output is the target, less the training rows' `mean`, over their `spread`."""

    mean: float
    spread: float

    classes = ()
    name: ClassVar = "regression"
    metrics: ClassVar = {
        "r2": Metric(r2, "regression", limits=(None, 1), label="R²"),
        "rmse": _error(rmse, "RMSE"),
        "mae": _error(mae, "MAE"),
    }
    loss_name: ClassVar = "Squared error, in variances"
    strata_name: ClassVar = "target ranges"
    has_classes: ClassVar = False
    paper_metric: ClassVar = "r2"

    @classmethod
    def of(cls, targets: NDArray) -> Regression:
        return cls(float(targets.mean()), float(targets.std()))

    @property
    def outputs(self) -> int:
        return 1

    @property
    def answer(self) -> str:
        return "1 number"

    @property
    def offset(self) -> float:
        return self.mean

    @property
    def unit(self) -> float:
        return self.spread

    def describe(self, column: str = "") -> str:
        place = f" in {column}" if column else ""
        return (
            f"a number to predict{place} "
            f"(mean {self.mean:.4g}, standard deviation {self.spread:.4g})"
        )

    def strata(self, targets: NDArray) -> NDArray:
        count = min(max(len(targets) // STRATUM_ROWS, 1), STRATA)
        return np.argsort(np.argsort(targets, kind="stable")) * count // len(targets)

    def stratum_names(self, targets: NDArray) -> list[str]:
        strata = self.strata(targets)
        ends = [targets[strata == each].max() for each in range(strata.max() + 1)]
        # As many digits as tell the ranges apart, such as of wavelengths near 1550 nm.
        enough = (
            n for n in range(3, 17) if len({f"{end:.{n}g}" for end in ends}) == len(set(ends))
        )
        digits = next(enough, 17)
        return [f"to {end:.{digits}g}" for end in ends]

    def default_metric(self, targets: NDArray) -> str:
        return "r2"

    def ideal_outputs(self, targets: NDArray) -> NDArray:
        return (targets[:, None] - self.mean) / self.spread

    def loss_targets(self, targets: NDArray) -> NDArray:
        return self.ideal_outputs(targets)[:, 0].astype(np.float32)

    def loss(self, outputs: Tensor, loss_targets: Tensor, smoothing: float = 0.0) -> Tensor:
        return (outputs[:, 0] - loss_targets).square()

    def loss_kernel(self) -> Callable[..., None]:
        from photonas.tasks.kernels import squared_error

        return squared_error

    def support_vector_machine(self, metric: Metric, **options: Any) -> Any:
        from sklearn.svm import SVR

        return SVR(**options)

    def machine_predictions(self, machine: Any, X: NDArray, probabilities: bool) -> Predictions:
        return self.predictions(machine.predict(X)[:, None])

    def boosting(self, metric: Metric, **options: Any) -> Any:
        from sklearn.ensemble import HistGradientBoostingRegressor

        return HistGradientBoostingRegressor(**options)

    def linear_readout(
        self,
        features: NDArray,
        targets: NDArray,
        penalty: float,
        metric: Metric,
        given: NDArray | None = None,
    ) -> tuple[NDArray, NDArray]:
        from sklearn.linear_model import Ridge

        # In single precision, the normal equations of similar features lose every digit.
        model = Ridge(penalty, copy_X=False)
        model.fit(features.astype(float), self.loss_targets(targets), given)
        return model.coef_[None], np.array([model.intercept_])

    def machine_aims(self, targets: NDArray) -> list[tuple[int, NDArray, float]]:
        return [(0, self.loss_targets(targets), 1.0)]

    def predictions(self, outputs: NDArray, probabilities: bool = True) -> Predictions:
        return Predictions(outputs[:, 0].astype(float) * self.spread + self.mean)

    def constant_answers(self, targets: NDArray) -> list[Predictions]:
        return [Predictions(np.full(len(targets), each(targets))) for each in (np.mean, np.median)]
