"""The statistics, against SciPy and on cases whose answer is known."""

from dataclasses import astuple

import numpy as np
import optuna
import pytest
from scipy import stats
from scipy.spatial import distance
from scipy.special import expit

from photonas.evaluation.importance import gene_importance
from photonas.evaluation.proxy import smallest_budget
from photonas.evaluation.statistics import (
    class_cosines,
    correlations,
    linear_cka,
    row_cosines,
)
from photonas.evaluation.verdict import conclude
from photonas.tasks import intervals
from photonas.tasks.classification import Classification
from photonas.tasks.metric import Predictions
from photonas.tasks.regression import Regression


def paired_difference(first, second, weights=None):
    first, second = np.atleast_2d(first, second)
    rows = first.shape[1]
    weights = np.ones(rows) if weights is None else weights
    return intervals.hit_difference(first, second, weights, np.arange(rows))


def disagreeing(wins, losses, rows=360):
    first, second = np.ones((2, rows), bool)
    second[:wins] = first[wins : wins + losses] = False
    return first, second


def judged(**controls):
    """The verdict and its sentence, given each control's (first, second)."""
    models = {}
    for name, pair in controls.items():
        found = paired_difference(*pair)
        models[name] = {
            "difference": found.mean,
            "interval": [found.low, found.high],
            "verdict": found.verdict,
        }
    return conclude("hybrid", models, Classification.metrics["accuracy"])


def test_two_identical_models_give_no_difference():
    right = np.random.default_rng(0).random((3, 360)) < 0.98
    found = paired_difference(right, right)
    assert (found.mean, found.verdict) == (0, "no difference")
    assert found.low == -found.high < 0  # 360 rows cannot show that they agree everywhere
    verdict, sentence = judged(classical=(right, right), svm=(right, right))
    assert verdict == "no difference"
    assert "cannot be told from noise" in sentence and "no difference" in sentence


def test_one_seed_gives_bonett_and_prices_interval():
    wins, losses, rows = 16, 5, 360
    ahead, behind = (wins + 1) / (rows + 2), (losses + 1) / (rows + 2)
    error = np.sqrt((ahead + behind - (ahead - behind) ** 2) / (rows + 2))
    found = paired_difference(*disagreeing(wins, losses))
    assert found.mean == pytest.approx(11 / 360)
    assert (found.low, found.high) == pytest.approx(
        stats.norm.interval(0.95, ahead - behind, error)
    )


@pytest.mark.parametrize(
    "wins, losses", [(3, 0), (4, 0), (5, 0), (6, 0), (6, 2), (12, 1), (1, 12), (30, 25)]
)
def test_a_handful_of_rows_decides_as_mcnemars_exact_test(wins, losses):
    """Seeds that all repeat the same few mistakes are no further evidence."""
    first, second = (np.tile(each, (5, 1)) for each in disagreeing(wins, losses))
    told = stats.binomtest(wins, wins + losses).pvalue < 0.05
    expected = "no difference" if not told else "better" if wins > losses else "worse"
    assert paired_difference(first, second).verdict == expected


def test_with_very_many_rows_it_is_the_paired_t_interval_over_seeds():
    rng = np.random.default_rng(1)
    first = rng.random((4, 200_000)) < np.array([[0.80], [0.86], [0.83], [0.90]])
    second = rng.random((4, 200_000)) < 0.8
    found = paired_difference(first, second)
    expected = stats.ttest_rel(first.mean(1), second.mean(1)).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    "rows, by_seed, by_row", [(360, 0, 0), (360, 0, 2), (360, 1, 1), (2000, 0.15, 1)]
)
def test_equally_good_models_are_told_apart_at_most_one_time_in_twenty(rows, by_seed, by_row):
    rng, repeats, false_alarms = np.random.default_rng(2), 400, 0
    for _ in range(repeats):
        ease = (
            rng.normal(4, 2, rows)
            + rng.normal(0, by_row, (2, 1, rows))
            + rng.normal(0, by_seed, (2, 3, 1))
        )
        false_alarms += (
            paired_difference(*rng.random(ease.shape) < expit(ease)).verdict != "no difference"
        )
    assert stats.binomtest(false_alarms, repeats, 0.05, "greater").pvalue > 0.05


def test_weights_give_the_difference_in_balanced_accuracy():
    first, second = disagreeing(5, 0, 100)
    weights = np.where(np.arange(100) < 10, 5.0, 5 / 9)
    assert paired_difference(first, second, weights).mean == pytest.approx(0.25)


@pytest.mark.parametrize(
    "classical, searched, svm, verdict, words",
    [
        ((30, 0), (25, 0), (20, 0), "better", "The nearest is a tuned SVM"),
        ((30, 0), (25, 0), (0, 0), "no difference", "no difference from a tuned SVM"),
        ((30, 0), (25, 0), (0, 30), "worse", "behind a tuned SVM"),
        (
            (30, 0),
            (2, 1),
            (30, 0),
            "no difference",
            "though it beats a classical model of the same size",
        ),
        (
            (30, 0),
            (0, 25),
            (30, 0),
            "worse",
            "behind a classical model given the same search (a lead of −6.94 points",
        ),
    ],
)
def test_the_circuit_helped_only_if_it_beats_every_classical_model(
    classical, searched, svm, verdict, words
):
    found, sentence = judged(
        classical=disagreeing(*classical), searched=disagreeing(*searched), svm=disagreeing(*svm)
    )
    assert found == verdict
    assert words in sentence


def test_the_accuracys_interval_is_wilsons():
    assert intervals.wilson(np.arange(360) < 357, np.ones(360), np.arange(360)) == pytest.approx(
        stats.binomtest(357, 360).proportion_ci(method="wilson")
    )


def test_correlations():
    x = np.array([1.0, 2, 2, 4, 9])
    pearson, spearman = correlations(x, x**3)
    assert pearson == pytest.approx(np.corrcoef(x, x**3)[0, 1])
    assert spearman == pytest.approx(1)
    assert correlations(x, np.ones(5)) == correlations(x[:2], x[:2]) == (None, None)


def test_the_budget_is_the_first_epoch_where_both_pass():
    assert smallest_budget([(None, None), (0.9, 0.7), (0.81, 0.85), (0.7, 0.9), (1, 1)]) == 3
    assert smallest_budget([(0.5, 0.5), (1, 1)]) is None


def test_cosines_match_scipy():
    rng = np.random.default_rng(3)
    outputs, inputs, labels = (
        rng.random((60, 16)),
        rng.normal(size=(60, 8)),
        rng.choice([0, 2, 5], 60),
    )
    classes, matrix = class_cosines(outputs, labels)
    means = [outputs[labels == each].mean(0) for each in (0, 2, 5)]
    assert classes.tolist() == [0, 2, 5]
    assert matrix == pytest.approx(1 - distance.cdist(means, means, "cosine"))
    expected = [1 - distance.cosine(a[:8], b) for a, b in zip(outputs, inputs, strict=True)]
    assert row_cosines(outputs, inputs) == pytest.approx(expected)


def test_cka():
    rng = np.random.default_rng(4)
    x, y = rng.normal(size=(2, 2000, 6))
    assert linear_cka(x, 3 * x @ stats.ortho_group.rvs(6, random_state=0) + 7) == pytest.approx(1)
    assert linear_cka(x, y) < 0.01
    assert linear_cka(x[:, :1], x[:, :1] + y[:, :1]) == pytest.approx(
        stats.pearsonr(x[:, 0], x[:, 0] + y[:, 0])[0] ** 2
    )
    assert linear_cka(x, np.ones((2000, 3))) is None


def test_a_gene_that_only_travels_with_a_good_one_does_not_matter():
    rng, choices = np.random.default_rng(5), optuna.distributions.CategoricalDistribution([0, 1, 2])
    trials = []
    for _ in range(300):
        strong, weak, idle = rng.integers(3, size=3).tolist()
        genes = {
            "strong": strong,
            "weak": weak,
            "passenger": strong if rng.random() < 0.7 else idle,
        }
        value = strong + 0.3 * weak + rng.normal(0, 0.2)
        trials.append(
            optuna.create_trial(
                params=genes, distributions=dict.fromkeys(genes, choices), value=value
            )
        )
    shares = gene_importance(trials)
    assert list(shares) == ["strong", "weak", "passenger"]
    assert shares["weak"].share > 0.03 and shares["passenger"].share < 0.003
    assert [effect.clear for effect in shares.values()] == [True, True, False]
    assert gene_importance(trials[:12]) is None


def test_with_few_candidates_a_gene_of_numbers_is_a_trend():
    rng = np.random.default_rng(0)
    genes = dict.fromkeys("abcdefgh", optuna.distributions.CategoricalDistribution(range(6)))
    drawn = [{name: int(rng.integers(6)) for name in genes} for _ in range(30)]
    trials = [
        optuna.create_trial(params=each, distributions=genes, value=each["c"] + rng.normal())
        for each in drawn
    ]
    assert [name for name, effect in gene_importance(trials).items() if effect.clear] == ["c"]


def covered(draw, repeats=300):
    """Whether 95% intervals hold the truth as often as they should."""
    rng = np.random.default_rng(6)
    misses = sum(
        not low <= truth <= high for truth, (low, high) in (draw(rng) for _ in range(repeats))
    )
    return stats.binomtest(misses, repeats, 0.06, "greater").pvalue > 0.01


def test_the_interval_of_an_accuracy_allows_for_groups():
    blocks = np.repeat(np.arange(30), 8)

    def draw(rng, blocks=blocks):
        hits = np.repeat(rng.random(30) < 0.7, 8)
        return 0.7, intervals.wilson(hits, np.ones(240), blocks)

    assert covered(draw) and not covered(lambda rng: draw(rng, np.arange(240)))


@pytest.mark.parametrize(("name", "truth"), [("r2", 0.75), ("rmse", 0.5), ("mae", 0.5 * 0.7979)])
def test_the_jackknifes_interval_covers_a_regressions_true_score(name, truth):
    def draw(rng):
        targets = rng.normal(size=120)
        predictions = Predictions(targets + rng.normal(0, 0.5, 120))
        return truth, intervals.jackknife(
            Regression.metrics[name], targets, predictions, np.arange(120) // 3
        )

    assert covered(draw, 200)


def test_two_equally_good_regressors_are_seldom_told_apart_and_a_better_one_is():
    def difference(rng, second_error=0.5):
        targets, shared = rng.normal(size=(2, 100))
        first, second = (
            [Predictions(targets + 0.3 * shared + rng.normal(0, error, 100)) for _ in range(3)]
            for error in (0.5, second_error)
        )
        metric, blocks = Regression.metrics["rmse"], np.arange(100) // 4
        return intervals.jackknife_difference(metric, targets, first, second, blocks)

    assert covered(lambda rng: (0, astuple(difference(rng))[1:]), 100)
    assert difference(np.random.default_rng(0), 1.0).verdict == "better"
