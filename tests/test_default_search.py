"""Early stopping, the other proxies, the finalists, and budgets that follow the data."""

import shutil
from collections import Counter

import pytest
from helpers import QUIET, TINY, assert_same_run
from optuna.trial import TrialState
from sklearn.datasets import make_classification, make_moons

import photonas
from photonas_builtin.proxies import extrapolate

MOONS = photonas.Dataset(*make_moons(100, noise=0.1, random_state=0, shuffle=False))
SMALL = {"population": 8, "generations": 2, "proxy_epochs": 10, "finalists": 2}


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


def test_the_best_finalist_wins_with_its_best_length(run):
    best, *others = standings = run.result["finalists"]
    assert (run.result["trial"], run.result["final_epochs"]) == (best["trial"], best["epochs"])
    assert run.genome == run.study.trials[best["trial"]].params
    lengths = Counter(standing["epochs"] for standing in standings)
    assert lengths[10] == lengths[40] > lengths[160] == 2
    assert all(best["metric"] - best["loss"] / 2 >= s["metric"] - s["loss"] / 2 for s in others)


def test_finalists_that_overfit_do_not_try_the_longest_training(tmp_path):
    noise = photonas.Dataset(*make_classification(300, flip_y=1, random_state=0))
    run = photonas.search(noise, out=tmp_path, **SMALL | {"generations": 1}, **QUIET)
    assert {standing["epochs"] for standing in run.result["finalists"]} == {10, 40}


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


@pytest.mark.parametrize(("proxy", "epochs"), [("zero-shot", 0), ("curve-extrapolation", 3)])
def test_the_cheap_proxies_train_less(proxy, epochs, tmp_path):
    run = photonas.search(
        MOONS, out=tmp_path, **TINY | {"proxy": proxy, "proxy_epochs": 6}, **QUIET
    )
    assert {len(trial.intermediate_values) for trial in run.study.trials} == {epochs}
    assert len({trial.value for trial in run.study.trials}) > 1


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
