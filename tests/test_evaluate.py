"""`photonas evaluate`: its scores, its folds, resuming, and bad input."""

import json
import shutil
import subprocess
import threading

import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from fold_simulation import LEARNERS, least_squares, verdict
from helpers import QUIET, command, flags, refused
from processes import alive, wait_for
from report_runs import BRIEF, CLASSES, evaluated, words
from scipy import stats
from sklearn import metrics

import photonas
from photonas.cli import main
from photonas.execution import open_workers
from photonas.execution.sharing import side_by_side
from photonas.tasks.intervals import Difference, across_folds

PLAIN = BRIEF | QUIET | {"family": "rbf"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return evaluated(tmp_path_factory)


def read(folder):
    return json.loads((folder / "evaluation.json").read_text("utf-8"))


def by_fold(folder, model):
    table = pd.read_csv(folder / model["predictions"])
    return [rows for _, rows in table.groupby("fold")]


def by_scikit_learn(rows):
    pair, probabilities = (rows.target, rows.prediction), rows.filter(like="p_")
    if probabilities.empty:
        return {
            "r2": metrics.r2_score(*pair),
            "rmse": metrics.root_mean_squared_error(*pair),
            "mae": metrics.mean_absolute_error(*pair),
        }
    places = [
        [name.replace("'", "") for name in probabilities].index(f"p_{each.lstrip("'")}")
        for each in rows.target
    ]
    return {
        "accuracy": metrics.accuracy_score(*pair),
        "balanced_accuracy": metrics.balanced_accuracy_score(*pair),
        "f1": metrics.f1_score(*pair, average="macro"),
        "roc_auc": metrics.roc_auc_score(places, probabilities, multi_class="ovr"),
        "log_loss": metrics.log_loss(places, probabilities),
    }


def assert_scores_are_scikit_learns(folder, part, metric):
    for name, model in part["models"].items():
        expected = pd.DataFrame(map(by_scikit_learn, by_fold(folder, model)))
        assert part["scores"][name] == pytest.approx(list(expected[metric]), abs=1e-12)
        assert list(model["metrics"]) == list(expected)
        for each, found in model["metrics"].items():
            assert found["scores"] == pytest.approx(list(expected[each]), abs=1e-9)
            assert [found["mean"], found["sd"]] == pytest.approx(
                [expected[each].mean(), expected[each].std()], abs=1e-9
            )


def visits(rows=120):
    """Each patient has four rows, and each row has its own day."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 2))
    days = pd.date_range("2024-01-01", periods=rows).strftime("%Y-%m-%d")
    table = {"a": x[:, 0], "b": x[:, 1], "patient_id": np.arange(rows) // 4, "date": days}
    return pd.DataFrame(table | {"y": 3 * x[:, 0] + rng.normal(size=rows)}).sample(
        frac=1, random_state=0, ignore_index=True
    )


def test_every_score_is_scikit_learns_on_the_stored_predictions(folder):
    found = read(folder)
    assert list(found["scores"]) == [
        *("hybrid", "classical", "searched", "frozen", "distinguishable"),
        *("svm", "boosting", "constant"),
    ]
    for part in (found, found["train_rows"]["20"]):
        assert_scores_are_scikit_learns(folder, part, "accuracy")


def test_all_models_and_sizes_have_the_same_folds_and_each_row_is_tested_once(folder):
    found = read(folder)
    models = [*found["models"].values(), *found["train_rows"]["20"]["models"].values()]
    first, *others = ([list(rows.row) for rows in by_fold(folder, model)] for model in models)
    assert sorted(np.concatenate(first)) == list(range(160))
    assert all(other == first for other in others)
    assert (found["train_sizes"], found["train_rows"]["20"]["train_sizes"]) == ([80, 80], [20, 20])


def test_a_fold_is_the_search_that_never_saw_its_test_rows(folder, tmp_path):
    """This search is given noise for its test rows, and still finds the fold's model."""
    own, table = read(folder)["models"]["hybrid"], pd.read_csv(next(folder.parent.glob("*.csv")))
    held = by_fold(folder, own)[0]
    train, test = table.drop(held.row), table.iloc[held.row]
    X, y = train.iloc[:, :-1], train.label
    useless = np.random.default_rng(0).normal(size=(4, 6))
    data = photonas.Dataset(X, y, pd.DataFrame(useless, columns=X.columns), CLASSES)
    run = photonas.search(data, out=tmp_path, **BRIEF, **QUIET)
    assert run.genome.items() <= own["fits"][0]["genome"].items()
    np.testing.assert_allclose(run.predict_proba(test), held.filter(like="p_"), atol=1e-5)


def test_its_report_and_tables(folder):
    found, text = read(folder), words(photonas.write_report(folder))
    assert f"{np.mean(found['scores']['hybrid']):.2%}" in text and found["summary"] in text
    for name in ("folds", "differences", "train-rows", "roc", "confusion"):
        assert (folder / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    table = pd.read_csv(folder / "table.csv").set_index(["model", "train_rows"])
    assert table.accuracy["svm", 20] == pytest.approx(
        np.mean(found["train_rows"]["20"]["scores"]["svm"])
    )
    assert table.lead_low["svm", 80] == pytest.approx(found["models"]["svm"]["interval"][0])


def test_a_kill_and_a_resume_change_nothing_and_neither_do_workers(folder, tmp_path):
    data, out = next(folder.parent.glob("*.csv")), tmp_path / "out"
    options = flags(out=out, folds=2, train_rows=20, workers=2, **BRIEF)
    process = psutil.Popen(command("evaluate", data, *options), stderr=subprocess.DEVNULL)
    wait_for(lambda: any(out.glob("folds/*/searched.log")))
    children = process.children(recursive=True)
    process.kill()
    wait_for(lambda: not any(map(alive, children)), 20)
    assert not (out / "evaluation.json").exists()
    assert "is unfinished" in refused("compare", out)
    done = CliRunner().invoke(main, ["evaluate", str(data), *options, "--workers=0", "--no-report"])
    assert "4 of 4 folds done" in done.stderr and "Gradient boosting" in done.stdout
    assert read(out) == read(folder)


def test_only_the_sizes_may_change(folder, tmp_path):
    data, out = next(folder.parent.glob("*.csv")), shutil.copytree(folder, tmp_path / "out")
    options = ["evaluate", data, *flags(out=out, folds=2, workers=0, **BRIEF), "--no-report"]
    for change in ("folds=3", "generations=2", "seed=1", "metric=f1"):
        assert f"option {change.split('=')[0]} has changed" in refused(*options, f"--{change}")
    assert "is not a photonas run" in refused("search", *options[1:3], "--workers=0")
    assert "keeps no model" in refused("estimate", out)
    assert read(out) == read(folder)
    assert "has finished already" in CliRunner().invoke(main, list(map(str, options))).stderr
    assert read(out)["scores"] == read(folder)["scores"] and not read(out)["train_rows"]


def test_a_regression_keeps_groups_together(tmp_path):
    table = visits()
    found = photonas.evaluate(table, out=tmp_path, folds=3, time="none", metric="mae", **PLAIN)
    assert found == read(tmp_path)
    assert list(found["scores"]) == ["rbf", "svm", "boosting", "constant"] and not found["verdict"]
    assert_scores_are_scikit_learns(tmp_path, found, "mae")
    patients = [
        set(table.patient_id[rows.row]) for rows in by_fold(tmp_path, found["models"]["rbf"])
    ]
    assert sum(map(len, patients)) == 30 == len(set.union(*patients))
    constant = found["models"]["constant"]
    assert constant["difference"] > 0, "a smaller error is a lead"
    for rows in by_fold(tmp_path, constant):
        trained = table.y.drop(rows.row)
        assert pytest.approx(rows.prediction.iloc[0]) in (trained.median(), trained.mean())


def test_with_a_time_each_fold_trains_on_earlier_rows_only(tmp_path):
    table = visits().drop(columns="patient_id")
    found = photonas.evaluate(table, out=tmp_path, folds=3, **PLAIN)
    folds = by_fold(tmp_path, found["models"]["constant"])
    for rows, size in zip(folds, found["train_sizes"], strict=True):
        earlier = table.y[table.date < table.date[rows.row].min()]
        assert len(earlier) == size
        assert rows.prediction.iloc[0] == pytest.approx(earlier.mean())


@pytest.mark.parametrize(
    "change, options, message",
    [
        (
            lambda t: t.assign(patient_id=t.patient_id % 4),
            ["--time=none"],
            "4 groups, which is too few for 5 folds",
        ),
        (lambda t: t.assign(patient_id=t.patient_id % 3), ["--time=none", "--folds=2"], "3 groups"),
        (lambda t: t[["a", "y"]][:8], [], "8 rows, which is too few for 5 folds"),
        (lambda t: t[["a", "y"]][:12], [], "would train on 9"),
        (lambda t: t[["a"]].assign(y=["rare"] * 4 + ["usual"] * 116), [], "'rare' has 4 rows"),
        (
            lambda t: t.assign(date=t.patient_id % 5),
            ["--time=date", "--groups=none"],
            "5 different times",
        ),
        (lambda t: t, ["--metric=roc_auc"], "is for classification, and this is regression"),
        (lambda t: t[["a", "y"]], ["--train-rows=97"], "to 96, which the smallest fold has"),
        (lambda t: t[["a", "y"]], ["--train-rows=3"], "is from 10,"),
        (lambda t: t[["a", "y"]], ["--train-rows=20", "--proxy-rows=50"], "With --train-rows 20"),
        (lambda t: t, ["--folds=1"], "Option 'folds' cannot be 1"),
        (lambda t: t, ["--test=other.csv"], "tests on each fold in turn"),
    ],
)
def test_bad_input_gets_one_message_before_any_training(change, options, message, tmp_path):
    change(visits()).to_csv(tmp_path / "data.csv", index=False)
    said = refused(
        "evaluate", tmp_path / "data.csv", f"--out={tmp_path / 'out'}", "--workers=0", *options
    )
    assert message in said and len(said.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_an_error_in_one_search_ends_the_others():
    began = threading.Barrier(3)

    def endless(workers):
        began.wait()
        while True:
            assert workers.submit(abs, -1).result() == 1

    def failing(workers):
        began.wait()
        workers.submit(int, "no number").result()

    with open_workers(1) as workers, pytest.raises(ValueError, match="no number"):
        side_by_side(workers, [endless, failing, endless])


def test_the_interval_is_nadeau_and_bengios_and_no_narrower_than_the_rows_allow():
    leads = np.array([0.02, 0.05, -0.01, 0.03, 0.04])
    found = across_folds([Difference(each, each, each) for each in leads], 1 / 4)
    error = np.sqrt((1 / 5 + 1 / 4) * leads.var(ddof=1))
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 4, leads.mean(), error))
    assert across_folds([Difference(0.01, -0.04, 0.06)] * 5, 1 / 4).verdict == "no difference"


@pytest.mark.parametrize(
    "metric, ties", [("accuracy", None), ("accuracy", "groups"), ("rmse", "time")]
)
def test_equal_models_are_called_different_at_most_one_time_in_twenty(metric, ties):
    verdicts = [verdict(seed, learner, metric, ties) for seed in range(100) for learner in LEARNERS]
    assert verdicts.count("no difference") >= 0.95 * len(verdicts)


def test_a_better_model_is_found():
    verdicts = [verdict(seed, least_squares, "accuracy", handicap=0.0) for seed in range(50)]
    assert verdicts.count("better") > 35 and "worse" not in verdicts
