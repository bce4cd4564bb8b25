"""Telling classes apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from photonas.data.columns import listed
from photonas.tasks import intervals
from photonas.tasks.metric import Metric, Predictions
from photonas.tasks.task import Task, quietly_fitted

if TYPE_CHECKING:
    from torch import Tensor

DOMINANCE = 3
"""A class dominates if it has most of the rows, and this many times those of the smallest."""

NEVER = -30.0
"""The logit of a class that a fit did not see."""
MARGIN_LOGIT = 2.5


def accuracy(targets: NDArray, predicted: NDArray, sample_weight: NDArray | None = None) -> float:
    return float(np.average(targets == predicted, weights=sample_weight))


def balanced_accuracy(
    targets: NDArray, predicted: NDArray, sample_weight: NDArray | None = None
) -> float:
    return float(np.mean(_balance(targets, sample_weight) * (targets == predicted)))


def f1(targets: NDArray, predicted: NDArray, sample_weight: NDArray | None = None) -> float:
    """The mean over the classes that occur or are predicted."""
    weights = _or_ones(sample_weight, targets)
    both = np.bincount(np.concatenate([targets, predicted]), np.tile(weights, 2))
    hits = np.bincount(targets, weights * (targets == predicted), len(both))
    return float(np.mean(2 * hits[both > 0] / both[both > 0]))


def roc_auc(
    targets: NDArray, probabilities: NDArray, sample_weight: NDArray | None = None
) -> float:
    """Each class that occurs against the rest, averaged. With one class, chance."""
    weights, areas = _or_ones(sample_weight, targets), []
    for each in np.unique(targets):
        own = targets == each
        ours, rest = probabilities[own, each], probabilities[~own, each]
        if sample_weight is None:
            rest.sort()
            mass = np.arange(len(rest) + 1.0)
        else:
            order = rest.argsort()
            rest, mass = rest[order], np.append(0, weights[~own][order].cumsum())
        below = (
            mass[np.searchsorted(rest, ours, "left")] + mass[np.searchsorted(rest, ours, "right")]
        )
        areas.append(np.average(below, weights=weights[own]) / (2 * mass[-1]) if len(rest) else 0.5)
    return float(np.mean(areas))


def log_loss(
    targets: NDArray, probabilities: NDArray, sample_weight: NDArray | None = None
) -> float:
    likelihoods = probabilities[np.arange(len(targets)), targets]
    losses = -np.log(np.maximum(likelihoods, np.finfo(float).eps))
    return float(np.average(losses, weights=sample_weight))


def confusion_counts(targets: NDArray, predictions: Predictions, task: Task) -> list[list[int]]:
    """By the true class, then by the predicted one."""
    counts = np.zeros((task.outputs, task.outputs), int)
    np.add.at(counts, (targets, predictions.values), 1)
    return counts.tolist()


def _or_ones(weights: NDArray | None, targets: NDArray) -> NDArray:
    return np.ones(len(targets)) if weights is None else weights


def _balance(targets: NDArray, weights: NDArray | None = None) -> NDArray:
    """Weights with a mean of 1, whose sum is the same in every class."""
    totals = np.bincount(targets, weights)
    return _or_ones(weights, targets) * len(targets) / (np.count_nonzero(totals) * totals[targets])


SHARES_OF_HITS = accuracy, balanced_accuracy


@dataclass(frozen=True)
class Classification(Task):
    """A model's outputs are logits, one for each of the user's `classes`."""

    classes: Sequence[Any]

    name: ClassVar = "classification"
    metrics: ClassVar = {
        "accuracy": Metric(accuracy, percent=True, limits=(0, 1)),
        "balanced_accuracy": Metric(balanced_accuracy, balanced=True, percent=True, limits=(0, 1)),
        "f1": Metric(f1, balanced=True, limits=(0, 1), label="F1"),
        "roc_auc": Metric(roc_auc, probabilities=True, limits=(0, 1), label="ROC-AUC"),
        "log_loss": Metric(log_loss, higher_is_better=False, probabilities=True, limits=(0, None)),
    }
    loss_name: ClassVar = "Cross-entropy"
    strata_name: ClassVar = "classes"
    has_classes: ClassVar = True
    paper_metric: ClassVar = "accuracy"

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", tuple(self.classes))

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def describe(self, column: str = "") -> str:
        place = f" in {column}" if column else ""
        most = 10 if len(listed(list(self.classes), 10)) < 250 else 2
        return f"{len(self.classes)} classes{place} ({listed(list(self.classes), most)})"

    def strata(self, targets: NDArray) -> NDArray:
        return targets

    def stratum_names(self, targets: NDArray) -> Sequence[Any]:
        return self.classes

    def default_metric(self, targets: NDArray) -> str:
        counts = np.unique(targets, return_counts=True)[1]
        dominated = counts.max() > len(targets) / 2 and counts.max() >= DOMINANCE * counts.min()
        return "balanced_accuracy" if dominated else "accuracy"

    def weights(self, targets: NDArray, metric: Metric, given: NDArray | None = None) -> NDArray:
        if metric.balanced:
            return _balance(targets, given)
        return super().weights(targets, metric, given)

    def ideal_outputs(self, targets: NDArray) -> NDArray:
        """Logits that give the true class a probability of 99%."""
        return np.equal.outer(targets, np.arange(self.outputs)) * np.log(99 * (self.outputs - 1))

    def loss_targets(self, targets: NDArray) -> NDArray:
        return targets

    def loss(self, outputs: Tensor, loss_targets: Tensor, smoothing: float = 0.0) -> Tensor:
        from torch.nn.functional import cross_entropy

        return cross_entropy(outputs, loss_targets, reduction="none", label_smoothing=smoothing)

    def loss_kernel(self) -> Callable[..., None]:
        from photonas.tasks.kernels import cross_entropy

        return cross_entropy

    def support_vector_machine(self, metric: Metric, **options: Any) -> Any:
        from sklearn.svm import SVC

        return SVC(class_weight="balanced" if metric.balanced else None, **options)

    def machine_predictions(self, machine: Any, X: NDArray, probabilities: bool) -> Predictions:
        """A support vector machine's margins stand for logits, and are not calibrated."""
        if not probabilities:
            return Predictions(machine.predict(X))
        margins = machine.decision_function(X)
        logits = np.full((len(X), self.outputs), -np.inf)
        if margins.ndim == 1:
            margins = np.column_stack([-margins, margins]) / 2  # they are log-odds
        logits[:, machine.classes_] = margins[:, : len(machine.classes_)]
        return self.predictions(logits)

    def boosting(self, metric: Metric, **options: Any) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        weights = "balanced" if metric.balanced else None
        return HistGradientBoostingClassifier(class_weight=weights, **options)

    def linear_readout(
        self,
        features: NDArray,
        targets: NDArray,
        penalty: float,
        metric: Metric,
        given: NDArray | None = None,
    ) -> tuple[NDArray, NDArray]:
        from sklearn.linear_model import LogisticRegression

        weight, bias = np.zeros((self.outputs, features.shape[1])), np.full(self.outputs, NEVER)
        present = np.unique(targets)
        bias[present] = 0
        if len(present) > 1:
            model = LogisticRegression(C=1 / penalty, max_iter=200)
            quietly_fitted(model, features, targets, self.weights(targets, metric, given))
            fitted = present[-len(model.coef_) :]  # of two classes, it gives the second's log-odds
            weight[fitted], bias[fitted] = model.coef_, model.intercept_
        return weight, bias

    def machine_aims(self, targets: NDArray) -> list[tuple[int, NDArray, float]]:
        """Each class against the rest. The probabilities that follow are not calibrated."""
        outputs = [1] if self.outputs == 2 else range(self.outputs)
        return [(each, np.where(targets == each, 1, -1), MARGIN_LOGIT) for each in outputs]

    def predictions(self, outputs: NDArray, probabilities: bool = True) -> Predictions:
        if not probabilities:
            return Predictions(outputs.argmax(1))
        odds = np.exp(outputs.astype(float) - outputs.max(1, keepdims=True))
        return Predictions(outputs.argmax(1), odds / odds.sum(1, keepdims=True))

    def constant_answers(self, targets: NDArray) -> list[Predictions]:
        shares = np.bincount(targets, minlength=self.outputs) / len(targets)
        everywhere = np.broadcast_to(shares, (len(targets), self.outputs))
        return [Predictions(np.full(len(targets), shares.argmax()), everywhere)]

    def in_users_terms(self, values: NDArray) -> NDArray:
        return np.asarray(self.classes)[values]

    @property
    def answer(self) -> str:
        return f"{self.outputs:,} classes"

    @property
    def probability_names(self) -> list[str]:
        return [f"p_{label}" for label in self.classes]

    def interval(
        self, metric: Metric, targets: NDArray, predictions: Predictions, blocks: NDArray
    ) -> tuple[float, float]:
        if metric.function not in SHARES_OF_HITS:
            return super().interval(metric, targets, predictions, blocks)
        hits = predictions.values == targets
        return intervals.wilson(hits, self.weights(targets, metric), blocks)

    def difference(
        self,
        metric: Metric,
        targets: NDArray,
        first: Sequence[Predictions],
        second: Sequence[Predictions],
        blocks: NDArray,
    ) -> intervals.Difference:
        if metric.function not in SHARES_OF_HITS:
            return super().difference(metric, targets, first, second, blocks)
        ours, theirs = (np.stack([p.values == targets for p in each]) for each in (first, second))
        return intervals.hit_difference(ours, theirs, self.weights(targets, metric), blocks)

    def own_results(
        self,
        targets: NDArray,
        predictions: Predictions,
        ideal: Predictions,
        by_shots: Mapping[int, Predictions],
        blocks: NDArray,
    ) -> dict[str, Any]:
        if not len(targets):
            return {"test_accuracy": None}
        results = {
            "test_accuracy": accuracy(targets, predictions.values),
            "test_interval": self.interval(self.metrics["accuracy"], targets, predictions, blocks),
            "test_balanced_accuracy": balanced_accuracy(targets, predictions.values),
            "ideal_test_accuracy": accuracy(targets, ideal.values),
            "confusion": confusion_counts(targets, predictions, self),
        }
        if by_shots:
            pairs = [(shots, accuracy(targets, each.values)) for shots, each in by_shots.items()]
            results["accuracy_by_shots"] = pairs
        return results
