"""Early stopping, the other proxies, the finalists, and budgets that follow the data."""

import shutil

import numpy as np
import pytest
from helpers import QUIET, TINY, assert_same_run
from optuna.trial import TrialState
from sklearn.datasets import make_classification, make_moons
from sklearn.feature_selection import f_classif

import photonas
from photonas.families import relevance
from photonas.searching.objective import session_in_memory
from photonas.settings import Settings
from photonas_builtin.proxies import extrapolate

MOONS = photonas.Dataset(*make_moons(100, noise=0.1, random_state=0, shuffle=False))
SMALL = {"population": 8, "generations": 2, "proxy_epochs": 10, "finalists": 2, "proxy": "rungs"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return photonas.search(MOONS, out=tmp_path_factory.mktemp("moons"), **SMALL, **QUIET)


def test_a_sorted_table_of_100_rows_and_2_features_is_learnt(run):
    assert run.result["test_accuracy"] >= 0.9


def test_rungs_stop_half_of_a_generation_twice(run):
    first = run.study.trials[:8]
    assert sorted(trial.last_step for trial in first) == [2, 2, 2, 2, 5, 5, 10, 10]
    assert all((trial.state == TrialState.COMPLETE) == (trial.last_step == 10) for trial in first)


def test_a_survivor_of_the_rungs_scores_as_if_never_paused(run, tmp_path):
    options = SMALL | {
        "generations": 1,
        "finalists": 0,
        "final_epochs": 1,
        "proxy": "short-training",
    }
    whole = photonas.search(MOONS, out=tmp_path, **options, **QUIET)
    for paused, unpaused in zip(run.study.trials, whole.study.trials, strict=False):
        assert paused.intermediate_values.items() <= unpaused.intermediate_values.items()


def test_the_winner_is_the_first_finalist_and_can_run_on_ascella(run):
    best = run.result["finalists"][0]
    assert (run.result["trial"], run.result["final_epochs"]) == (best["trial"], best["epochs"])
    assert run.genome == run.study.trials[best["trial"]].params
    estimate = photonas.estimate(run)
    assert estimate["fits"] and estimate["quantum_ms"] < 1000


def test_rungs_and_finalists_do_not_depend_on_workers_or_a_resume(run, tmp_path):
    copied = shutil.copytree(run.path, tmp_path / "run")
    journal = copied / "study.log"
    journal.write_bytes(journal.read_bytes()[: journal.stat().st_size * 3 // 4])
    (copied / "model.safetensors").unlink()
    resumed = photonas.search(MOONS, out=copied, **SMALL, **QUIET | {"workers": 2})
    assert_same_run(resumed, run)
    assert resumed.result["finalists"] == run.result["finalists"]


def test_extrapolation_continues_a_power_law():
    curve = [1 - 0.4 * epoch**-0.5 for epoch in (1, 2, 3)]
    assert extrapolate(curve, 16, 1e-3) == pytest.approx(0.9)
    assert extrapolate([0.9, 0.8], 16, 1e-3) == pytest.approx(0.8)


@pytest.mark.parametrize(("proxy", "epochs"), [("whole-training", 0), ("curve-extrapolation", 3)])
def test_the_cheap_proxies_score_fewer_epochs(proxy, epochs, tmp_path):
    run = photonas.search(
        MOONS, out=tmp_path, **TINY | {"proxy": proxy, "proxy_epochs": 6}, **QUIET
    )
    assert {len(trial.intermediate_values) for trial in run.study.trials} == {epochs}
    assert len({trial.value for trial in run.study.trials}) > 1


def test_a_score_is_the_same_without_its_curve(tmp_path):
    first, second = (
        photonas.search(MOONS, out=tmp_path / proxy, proxy=proxy, **TINY, **QUIET).study.trials
        for proxy in ("whole-training", "short-training")
    )
    assert [trial.value for trial in first] == [trial.value for trial in second]


QUICK = {"population": 4, "proxy_epochs": 3, "finalists": 0, "final_epochs": 3} | QUIET


def test_it_stops_two_generations_after_its_last_record(tmp_path):
    run = photonas.search(MOONS, out=tmp_path / "run", **QUICK | {"proxy_epochs": 30})
    values = [trial.value for trial in run.study.trials]
    assert len(values) // 4 == run.result["generations"] == int(np.argmax(values)) // 4 + 3 < 5
    stamp = (run.path / "result.json").stat().st_mtime_ns
    photonas.search(MOONS, out=run.path, **QUICK | {"proxy_epochs": 30})
    assert (run.path / "result.json").stat().st_mtime_ns == stamp
    longer = photonas.search(MOONS, out=run.path, generations=7, **QUICK | {"proxy_epochs": 30})
    assert len(longer.study.trials) == 28


def test_a_time_limit_records_its_cuts_so_that_the_run_repeats(tmp_path):
    options = {"population": 4, "proxy_epochs": 3} | QUIET
    cut = photonas.search(MOONS, out=tmp_path / "cut", time_limit=1e-3, **options)
    assert cut.result["cuts"] == {"generations": 1, "finalists": 0, "final_epochs": 1}
    assert "time limit" in photonas.write_report(cut).read_text()
    again = photonas.search(MOONS, config=cut.path / "repeat.toml", out=tmp_path / "again", **QUIET)
    assert_same_run(again, cut)
    assert photonas.search(MOONS, out=cut.path, time_limit=1e-3, **options).result == cut.result


def test_a_search_that_was_cut_goes_on_to_the_whole_one_under_a_wide_limit(tmp_path):
    photonas.search(MOONS, out=tmp_path / "cut", time_limit=1e-3, **QUICK)
    resumed = photonas.search(MOONS, out=tmp_path / "cut", time_limit=1e6, **QUICK)
    assert resumed.result["cuts"] == {}
    assert_same_run(resumed, photonas.search(MOONS, out=tmp_path / "whole", **QUICK))


def test_a_table_of_mostly_noise_with_more_columns_than_rows_is_learnt(tmp_path):
    y = np.arange(300) % 2
    X = np.random.default_rng(0).normal(size=(300, 4000))
    X[:, :150] += 0.8 * y[:, None]
    data = photonas.Dataset(X[:80], y[:80], X[80:], y[80:])
    run = photonas.train(data, genome={}, final_epochs=20, out=tmp_path, **QUIET)
    assert run.genome["feature_scales"] == "relevance"
    assert run.score > 0.97


@pytest.mark.filterwarnings("ignore")  # scikit-learn's, of the constant column
def test_relevance_follows_scikit_learns_f_ratios():
    X, y = make_classification(200, 500, n_informative=5, n_classes=3, random_state=0)
    X[:, 7] = 0
    found, ratios = relevance.factors(X, y), np.nan_to_num(f_classif(X, y)[0])
    assert np.count_nonzero(found) == relevance.LEAST and np.mean(found**2) == pytest.approx(1)
    assert (np.argsort(-found)[: relevance.LEAST] == np.argsort(-ratios)[: relevance.LEAST]).all()


def test_balanced_accuracy_does_not_reward_ignoring_a_rare_class(tmp_path):
    data = photonas.Dataset(*make_moons((570, 30), noise=0.6, random_state=0))
    options = TINY | QUIET | {"final_epochs": 10}
    plain, balanced = (
        photonas.search(data, out=tmp_path / m, metric=m, **options)
        for m in ("accuracy", "balanced_accuracy")
    )
    assert plain.result["fitness"] > 0.9 > balanced.result["fitness"]
    assert (
        balanced.predict(data.X[data.y == 1]).mean()
        > plain.predict(data.X[data.y == 1]).mean() + 0.3
    )


@pytest.mark.parametrize(("rows", "narrow"), [(60, False), (2000, True)])
def test_many_pixels_are_never_given_deep_and_wide_convolutions(rows, narrow):
    images = np.random.default_rng(0).integers(256, size=(rows, 48, 48), dtype=np.uint8)
    data = photonas.Dataset(images, np.arange(rows) % 2)
    plan = session_in_memory(Settings.parse({"data": data})).setup.plan
    assert 2 in plan.space["conv_depth"].options
    assert (32 not in plan.space["conv_channels"].options) == narrow
    assert plan.finalist_epochs[0] >= 10
