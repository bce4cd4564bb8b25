"""A model's answers for some rows, and a way to score them."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.errors import InputError


@dataclass(frozen=True, eq=False)
class Predictions:
    """
    Attributes:
        values: For each row, its likeliest class numbered from 0, or a number in the user's units.
        probabilities: (rows, classes), where the task has classes and they were asked for.
    """

    values: NDArray
    probabilities: NDArray | None = None

    @classmethod
    def joined(cls, pieces: Sequence[Predictions]) -> Predictions:
        tables = [piece.probabilities for piece in pieces if piece.probabilities is not None]
        values = np.concatenate([piece.values for piece in pieces])
        return cls(values, np.concatenate(tables) if tables else None)

    def required_probabilities(self) -> NDArray:
        if self.probabilities is None:
            raise InputError("This model predicts a number, so it has no class probabilities.")
        return self.probabilities

    def __getitem__(self, rows: Any) -> Predictions:
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return Predictions(self.values[rows], probabilities)


@dataclass(frozen=True)
class Metric:
    """A way to score predictions.

    Attributes:
        function: `function(targets, predicted)`, as scikit-learn's metrics are. Classes are
            numbered from 0, and numbers are in the user's units. It may take `sample_weight`.
        task: "classification" or "regression".
        higher_is_better: False for an error.
        probabilities: `predicted` is each row's class probabilities, not its likeliest class.
        balanced: Training weighs all classes alike, however few rows one has.
        in_units: The score has the target's unit.
        percent: The report shows the score as a percentage.
        limits: The lowest and the highest score that is possible, where there is one.
        label: Its name in a sentence. By default, the name that it is offered under.
    """

    function: Callable[..., float]
    task: str = "classification"
    higher_is_better: bool = True
    probabilities: bool = False
    balanced: bool = False
    in_units: bool = False
    percent: bool = False
    limits: tuple[float | None, float | None] = (None, None)
    label: str = ""

    @property
    def sign(self) -> int:
        """A score times this is a fitness, of which more is always better."""
        return 1 if self.higher_is_better else -1

    @property
    def takes_weights(self) -> bool:
        return "sample_weight" in inspect.signature(self.function).parameters

    def score(
        self, targets: NDArray, predictions: Predictions, weights: NDArray | None = None
    ) -> float:
        predicted = (
            predictions.required_probabilities() if self.probabilities else predictions.values
        )
        weighing = {} if weights is None else {"sample_weight": weights}
        return float(self.function(targets, predicted, **weighing))

    def plain(self, score: float, sign: str = "") -> str:
        """For a terminal. A score in the target's unit may be of any size."""
        return format(score, sign + ("#.4g" if self.in_units else ".4f")).removesuffix(".")

    def text(self, score: float) -> str:
        return f"{score:.2%}" if self.percent else self.plain(score).replace("-", "−")

    def gap_text(self, gap: float) -> str:
        """A signed difference between two scores: in points, if they are percentages."""
        form = "+.2f" if self.percent else "+.3g" if self.in_units else "+.4f"
        text = format(100 * gap if self.percent else gap, form)
        return text.replace("-", "−") if float(text) else text[1:]

    def fitness(
        self, targets: NDArray, predictions: Predictions, weights: NDArray | None = None
    ) -> float:
        return self.sign * self.score(targets, predictions, weights)
