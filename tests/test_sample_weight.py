"""An estimator's `sample_weight`."""

import numpy as np
import pytest
from sklearn import metrics

import photonas
from photonas import InputError, PhotoNASClassifier, PhotoNASRegressor
from photonas.tasks.classification import Classification
from photonas.tasks.metric import Predictions
from photonas.tasks.regression import Regression

QUICK = {"population": 2, "generations": 1, "proxy_epochs": 10, "final_epochs": 15, "workers": 0}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 2))
TRUSTED = np.arange(300) % 3 == 0
"""The other rows are the majority, and say the opposite."""
AMOUNTS, WEIGHTS = np.where(TRUSTED, X[:, 0], -X[:, 0]), np.where(TRUSTED, 1, 0.01)


def test_weighted_metrics_are_scikit_learns():
    y, weights, task = np.arange(300) % 3, RNG.random(300), Classification([0, 1, 2])
    found = task.predictions((np.eye(3)[y] + RNG.normal(size=(300, 3))).round())
    given, classes, p = {"sample_weight": weights}, found.values, found.probabilities
    areas = [metrics.roc_auc_score(y == each, p[:, each], **given) for each in range(3)]
    expected = {
        "accuracy": metrics.accuracy_score(y, classes, **given),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, classes, **given),
        "f1": metrics.f1_score(y, classes, average="macro", **given),
        "roc_auc": np.mean(areas),
        "log_loss": metrics.log_loss(y, p, **given),
    }
    assert {n: m.score(y, found, weights) for n, m in task.metrics.items()} == pytest.approx(
        expected
    )
    theirs = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
    ours = [m.score(AMOUNTS, Predictions(X[:, 1]), weights) for m in Regression.metrics.values()]
    assert ours == pytest.approx([each(AMOUNTS, X[:, 1], **given) for each in theirs])


@pytest.mark.parametrize("family", ["hybrid", "fourier", "rbf"])
def test_the_model_and_its_fitness_follow_the_heavy_rows(family):
    for kind, y, truth, options in (
        (PhotoNASRegressor, AMOUNTS, X[:, 0], {}),
        (PhotoNASClassifier, AMOUNTS > 0, X[:, 0] > 0, {"metric": "balanced_accuracy"}),
    ):
        model = kind(family=family, **QUICK, **options).fit(X, y, sample_weight=WEIGHTS)
        assert model.score(X, truth) > 0.7 and model.best_score_ > 0.6


@pytest.mark.slow
def test_weights_reach_worker_processes():
    here, there = (
        PhotoNASRegressor(family="rbf", **QUICK | {"workers": n}).fit(X, AMOUNTS, None, WEIGHTS)
        for n in (0, 1)
    )
    np.testing.assert_array_equal(here.predict(X), there.predict(X))


def test_a_row_of_weight_zero_is_a_row_left_out():
    model = PhotoNASRegressor(family="rbf", **QUICK)
    expected = model.fit(X[TRUSTED], AMOUNTS[TRUSTED]).predict(X)
    np.testing.assert_array_equal(model.fit(X, AMOUNTS, None, 7 * TRUSTED).predict(X), expected)


class Worst:
    @photonas.hookimpl
    def photonas_metrics(self):
        return {"worst": photonas.Metric(metrics.max_error, "regression", higher_is_better=False)}


def test_weights_that_cannot_be_followed_are_refused():
    with pytest.raises(InputError, match=r"sample_weight\[1\] is negative"):
        PhotoNASRegressor(**QUICK).fit(X, AMOUNTS, sample_weight=WEIGHTS - 0.5)
    with pytest.raises(InputError, match="'worst' does not take sample_weight"):
        PhotoNASRegressor(metric="worst", plugins=[Worst], **QUICK).fit(X, AMOUNTS, None, WEIGHTS)
