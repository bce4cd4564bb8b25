"""Whole searches on data that invites a false score, or that used to ruin the model."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import QUIET, ROOT, TINY, assert_same_run, flags
from sklearn import metrics
from sklearn.datasets import load_iris

import photonas
from photonas.cli import main
from photonas.evaluation import svm
from photonas.execution.dispatcher import Dispatcher
from photonas.runs.run import snapshot

SHORT = QUIET | {"population": 4, "generations": 1}
"""The default search, finalists included, with fewer candidates."""
FAULTS = ROOT.parent / "shared" / "faults"


def frame(X, label, **first):
    return pd.DataFrame(first | {f"x{i}": x for i, x in enumerate(X.T)} | {"outcome": label})


def patients(rng):
    who = np.repeat(np.arange(80), 6)
    X = rng.normal(size=(80, 6))[who] + rng.normal(0, 0.05, (480, 6))
    return frame(X, rng.choice(["ill", "well"], 80)[who], patient_id=[f"P{i}" for i in who])


def copies(rng):
    rows = rng.permutation(np.repeat(np.arange(150), 4))
    return frame(rng.normal(size=(150, 6))[rows], rng.choice(["a", "b"], 150)[rows])


def drift(rng):
    X, spells = rng.normal(0, 0.1, (700, 6)).cumsum(0), rng.choice(["up", "down"], 70)
    return frame(X, np.repeat(spells, 10), day=pd.date_range("2022-01-01", periods=700))


def outlier(rng):
    income = rng.normal(40_000, 12_000, 500).round()
    label = np.where(income > 40_000, "yes", "no")
    income[[5, 170, 333]] = 999_999_999
    return frame(rng.normal(size=(500, 2)), label, income=income)


def missing(rng):
    empty = rng.random(500) < 0.4
    late = np.where(empty, np.nan, rng.integers(0, 5, 500))
    return frame(rng.normal(size=(500, 3)), empty.astype(int), late=late)


def rare(rng):
    fraud = rng.random(2000) < 0.02
    return frame(rng.normal(size=(2000, 4)) + 1.2 * fraud[:, None], fraud.astype(int))


def searched(make, out, **options):
    return photonas.search(make(np.random.default_rng(0)), out=out, **SHORT | options)


@pytest.mark.parametrize("make", [patients, copies, drift])
def test_random_labels_score_near_chance(make, tmp_path):
    assert searched(make, tmp_path).result["test_score"] < 0.7


@pytest.mark.parametrize("make", [outlier, missing])
def test_ordinary_flaws_do_not_ruin_the_model(make, tmp_path):
    assert searched(make, tmp_path).result["test_score"] > 0.9


def test_a_rare_class_is_not_ignored_and_the_constant_answer_is_shown(tmp_path):
    rare(np.random.default_rng(0)).to_csv(tmp_path / "rare.csv", index=False)
    options = flags(out=tmp_path / "run", population=4, generations=1, workers=0)
    done = CliRunner().invoke(main, ["search", str(tmp_path / "rare.csv"), *options])
    result = json.loads((tmp_path / "run" / "result.json").read_text())
    assert (result["metric"], result["constant_score"]) == ("balanced_accuracy", 0.5)
    assert result["test_score"] == result["test_balanced_accuracy"] > 0.7
    assert done.stdout.startswith("Test balanced accuracy")
    assert "Constant:      0.5000" in done.stdout
    assert "constant answer scores <b>50.00%" in (tmp_path / "run" / "report.html").read_text()
    plain = searched(rare, tmp_path / "paper", preset="paper", **TINY).result
    assert plain["metric"] == "accuracy" and plain["constant_score"] > 0.97


@pytest.mark.parametrize("make", [patients, copies, drift])
def test_every_training_of_a_search_and_its_controls_keeps_to_the_split(
    make, tmp_path, monkeypatch
):
    """A job's rows are recognised by their features, so this does not trust the splitter."""
    table, sides, run_jobs, tune = make(np.random.default_rng(0)), [], Dispatcher.run, svm.tune

    def noting(self, jobs, *arguments, **options):
        sides.extend({job.batches[:2]: (job.train.X, job.validation.X) for job in jobs}.values())
        return run_jobs(self, jobs, *arguments, **options)

    def noting_folds(rows, splitter, task, metric, seed):
        sides.extend((rows[a].X, rows[b].X) for a, b in splitter.folds(svm.FOLDS, seed))
        return tune(rows, splitter, task, metric, seed)

    monkeypatch.setattr(Dispatcher, "run", noting)
    monkeypatch.setattr(svm, "tune", noting_folds)
    run = photonas.search(table, out=tmp_path, **SHORT | TINY | {"finalists": 1})
    photonas.analyze(run, "baseline", data=table, workers=0, progress=False)
    prepared = snapshot(run).preprocessor.transform(table).X
    place = {row.tobytes(): number for number, row in enumerate(prepared)}
    assert len(sides) > 8
    for pair in sides:
        fitted, held = (table.iloc[[place[row.tobytes()] for row in side]] for side in pair)
        if make is drift:
            assert fitted.day.max() < held.day.min()
        else:
            assert not set(fitted.iloc[:, 0]) & set(held.iloc[:, 0])


def test_scrambled_test_labels_change_nothing_in_any_stage_of_the_default_search(tmp_path):
    X, y = load_iris(return_X_y=True)
    held = np.arange(150) % 5 == 0
    true, scrambled = (
        photonas.search(
            photonas.Dataset(X[~held], y[~held], X[held], labels),
            out=tmp_path / name,
            population=8,
            **QUIET,
        )
        for name, labels in (("true", y[held]), ("scrambled", np.roll(y[held], 10)))
    )
    assert_same_run(scrambled, true)
    assert scrambled.result["finalists"] == true.result["finalists"] != []
    assert scrambled.result["test_score"] < 0.2 < 0.9 < true.result["test_score"]


def test_the_stored_predictions_are_the_models_and_give_every_metric(tmp_path):
    table = missing(np.random.default_rng(0)).astype({"outcome": object})
    table["outcome"] = np.where(
        table.x0 + table.outcome > 0.5, "high", np.where(table.x1 > 0, "=a", "b")
    )
    table.loc[[0, 7], "outcome"] = None
    run = photonas.search(table, out=tmp_path, metric="log_loss", **QUIET | TINY)
    stored, result = pd.read_csv(tmp_path / "test_predictions.csv"), run.result
    assert list(stored) == ["row", "target", "prediction", "p_=a", "p_b", "p_high"]
    y, predicted = (stored[name].str.lstrip("'") for name in ("target", "prediction"))
    rows, chances = table.iloc[stored.row], stored.iloc[:, 3:].to_numpy()
    assert (list(y), list(predicted)) == (list(rows.outcome), list(run.predict(rows)))
    np.testing.assert_allclose(chances, run.predict_proba(rows), atol=1e-6)
    chances = chances / chances.sum(1, keepdims=True)
    assert result["test_metrics"] == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
            "f1": metrics.f1_score(y, predicted, average="macro"),
            "roc_auc": metrics.roc_auc_score(y, chances, multi_class="ovr"),
            "log_loss": metrics.log_loss(y, chances),
        },
        abs=1e-5,
    )
    shares = y.value_counts(normalize=True)
    assert result["constant_score"] == pytest.approx(-(shares * np.log(shares)).sum())
    assert result["fitness"] < 0 < result["test_score"] == result["test_metrics"]["log_loss"]


def test_the_split_seed_fixes_the_test_rows_alone(tmp_path):
    def rows_and_weights(name, **options):
        run = searched(missing, tmp_path / name, **TINY, **options)
        rows = pd.read_csv(run.path / "test_predictions.csv").row
        return list(rows), snapshot(run).outcome.train_loss

    first, same_rows = rows_and_weights("a", seed=1), rows_and_weights("b", seed=2, split_seed=1)
    assert first[0] == same_rows[0] != rows_and_weights("c", seed=2)[0]
    assert first[1] != same_rows[1]


def test_a_column_that_never_varied_has_no_effect(tmp_path):
    X, y = load_iris(return_X_y=True, as_frame=True)
    run = photonas.search(photonas.Dataset(X.assign(year=2024), y), out=tmp_path, **QUIET | TINY)
    later = run.predict_proba(X.assign(year=2030))
    np.testing.assert_array_equal(later, run.predict_proba(X.assign(year=2024)))


@pytest.mark.skipif(not FAULTS.is_dir(), reason="the example tables are not beside this checkout")
@pytest.mark.parametrize(
    ("name", "low", "high"), [("patients", 0, 0.7), ("outlier", 0.9, 1), ("rare", 0.7, 1)]
)
def test_the_example_tables(name, low, high, tmp_path):
    run = photonas.search(FAULTS / f"{name}.csv", out=tmp_path, **SHORT)
    assert low < run.result["test_score"] <= high
