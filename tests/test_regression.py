"""A number as the target, through every way in and out."""

import html
import runpy

import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from helpers import DIGITS_GENOME, QUIET, TINY, assert_same_run, expected_failures, refused
from report_runs import words
from sklearn import metrics
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import parametrize_with_checks

import photonas
from photonas import InputError, PhotoNASRegressor
from photonas.cli import main
from photonas.export import export
from photonas.report.summary import summary
from photonas.runs.run import snapshot

SHORT = QUIET | {"population": 4, "generations": 2, "proxy_epochs": 6, "final_epochs": 40}


def prices(rows=400):
    """Far from 0 and 1, so that a forgotten scale shows."""
    rng = np.random.default_rng(0)
    area, age = rng.lognormal(4, 0.4, rows), rng.uniform(0, 80, rows)
    site = rng.choice(["town", "coast"], rows)
    price = 2e5 + 3000 * area - 900 * age + 5e4 * (site == "coast") + rng.normal(0, 5000, rows)
    return pd.DataFrame({"area": area, "age": age, "site": site, "price": price})


TABLE = prices()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prices")
    TABLE.to_csv(folder / "prices.csv", index=False)
    return photonas.search(folder / "prices.csv", out=folder / "run", **SHORT)


def test_it_learns_and_reports_scikit_learns_metrics_in_the_users_units(run):
    result, stored = run.result, pd.read_csv(run.path / "test_predictions.csv")
    assert (result["task"], result["metric"]) == ("regression", "r2")
    assert "test_accuracy" not in result and list(stored) == ["row", "target", "prediction"]
    np.testing.assert_allclose(stored.target, TABLE.price[stored.row], rtol=1e-12)
    np.testing.assert_allclose(stored.prediction, run.predict(TABLE.iloc[stored.row]), rtol=1e-6)
    pair = stored.target, stored.prediction
    assert result["test_metrics"] == pytest.approx(
        {
            "r2": metrics.r2_score(*pair),
            "rmse": metrics.root_mean_squared_error(*pair),
            "mae": metrics.mean_absolute_error(*pair),
        }
    )
    low, high = result["test_interval"]
    assert 0.9 < low < result["test_score"] < high <= 1
    assert result["constant_score"] == pytest.approx(0)


def test_the_command_the_module_and_the_export_give_the_same_numbers(run, tmp_path):
    expected, source = run.predict(TABLE), run.path.with_name("prices.csv")
    for _ in range(2):  # a file of predictions may be replaced
        arguments = ["predict", str(run.path), str(source), f"--out={tmp_path / 'out.csv'}"]
        assert CliRunner().invoke(main, arguments).exit_code == 0
    written = pd.read_csv(tmp_path / "out.csv")
    assert list(written) == ["prediction"]
    np.testing.assert_allclose(written.prediction, expected, rtol=1e-6)
    export(run, "merlin", tmp_path / "exported")
    model = runpy.run_path(str(tmp_path / "exported" / "model.py"))
    np.testing.assert_allclose(model["predict"](TABLE), expected, rtol=1e-4)
    with torch.no_grad():
        np.testing.assert_allclose(run.model(model["prepare"](TABLE))[:, 0], expected, rtol=1e-4)
    with pytest.raises(InputError, match="no class probabilities"):
        run.predict_proba(TABLE)


def test_it_is_analysed_and_reported(run):
    results = photonas.analyze(run, workers=0, progress=False)
    models = results["baseline"]["models"]
    assert models["hybrid"]["scores"][0] == pytest.approx(run.result["test_score"])
    for model in list(models.values())[1:]:
        assert model["score"] > 0.9
        assert model["difference"] == pytest.approx(models["hybrid"]["score"] - model["score"])
        assert model["interval"][0] < model["difference"] < model["interval"][1]
    assert results["ladder"]["models"]["searched"]["score"] == run.result["test_score"]
    assert results["ladder"]["models"]["circuit-alone"]["score"] > 0.3
    page = html.unescape(photonas.write_report(run).read_text("utf-8"))
    assert all(each in page for each in ("Test R²", "Predicted against true", "Residuals"))
    shown = words(run.path / "report.html")
    assert "ccuracy" not in shown and "classes" not in shown
    assert len(pd.read_csv(run.path / "figures" / "residuals.csv")) == 80


def test_an_error_is_minimised_whatever_the_unit(tmp_path):
    first, scaled = (
        photonas.search(table, out=tmp_path / name, metric="mae", **SHORT)
        for name, table in (("a", TABLE), ("b", TABLE.assign(price=TABLE.price / 2**20)))
    )
    assert first.genome == scaled.genome
    assert first.result["test_score"] == pytest.approx(scaled.result["test_score"] * 2**20)
    assert first.result["test_score"] < first.result["constant_score"] / 3
    assert (
        first.study.best_value
        == max(t.value for t in first.study.trials if t.state.name == "COMPLETE")
        < 0
    )
    assert "Test MAE" in photonas.write_report(first).read_text("utf-8")


@pytest.mark.slow
def test_workers_and_a_resume_change_nothing(run, tmp_path):
    source = run.path.with_name("prices.csv")
    photonas.search(source, out=tmp_path, **SHORT | {"generations": 1})
    assert_same_run(photonas.search(source, out=tmp_path, **SHORT | {"workers": 2}), run)


@pytest.mark.slow
def test_on_a_device_and_through_a_processor(tmp_path):
    run = photonas.search(TABLE, out=tmp_path, qpu="ascella", **SHORT | {"generations": 1})
    by_shots = dict(map(tuple, run.result["score_by_shots"]))
    assert by_shots[10] < by_shots[run.result["shots"]] == run.result["test_score"]
    measured = photonas.ProcessorPredictor(run, shots=3000).predict(TABLE[:12])
    assert metrics.r2_score(run.predict(TABLE[:12], noisy=True), measured) > 0.8
    assert "against shots" in photonas.write_report(run).read_text("utf-8")


def test_on_images(tmp_path):
    images = load_digits().images[:600]
    data = photonas.Dataset(images, images[:, :4].sum((1, 2)) / 7)
    run = photonas.search(data, out=tmp_path, **QUIET | TINY | {"final_epochs": 15})
    assert run.result["task"] == "regression" and run.result["test_score"] > 0.6
    assert "label_smoothing" not in run.genome


@pytest.mark.parametrize(
    ("price", "options", "words"),
    [
        (5.5, ["--task=regression"], "nothing to predict"),
        ([np.inf, *TABLE.price[1:]], [], "row 2"),
        ("cheap", ["--task=regression"], "'cheap'"),
        (TABLE.price, ["--metric=accuracy"], "'accuracy' is for classification"),
        (np.where(TABLE.age > 40, "a", "b"), ["--metric=rmse"], "'rmse' is for regression"),
        (TABLE.price, ["--metric=rsme"], "Did you mean 'rmse'"),
    ],
)
def test_a_target_or_metric_that_does_not_suit(price, options, words, tmp_path):
    TABLE.assign(price=price).to_csv(tmp_path / "a.csv", index=False)
    arguments = tmp_path / "a.csv", f"--out={tmp_path / 'run'}", "--workers=0", *options
    assert words in refused("search", *arguments)
    assert not (tmp_path / "run").exists()


def test_a_genome_from_a_run_on_other_data_trains(tmp_path):
    genome = DIGITS_GENOME | {"label_smoothing": 0.1, "conv_blocks": 3}
    run = photonas.train(TABLE, genome=genome, out=tmp_path, final_epochs=20, **QUIET)
    assert run.genome == DIGITS_GENOME and run.result["test_score"] > 0.8


SMALL = {"population": 1, "generations": 1, "proxy_epochs": 1, "final_epochs": 12, "finalists": 0}
SPACE = photonas.PAPER_SPACE.with_options(**DIGITS_GENOME | {"lr": 0.02})


@parametrize_with_checks(
    [PhotoNASRegressor(space=SPACE, workers=0, **SMALL)], expected_failed_checks=expected_failures
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_regressor_takes_whole_numbers_and_groups():
    model = PhotoNASRegressor(space=SPACE, workers=0, **SMALL)
    X, y = TABLE.iloc[:, :-1], (TABLE.price // 1e5).astype(int)
    assert model.fit(X, y, groups=np.arange(400) // 8).score(X, y) > 0.6
    with pytest.raises(ValueError, match="group"):
        model.fit(X, y, groups=np.zeros(400))


def test_wavelengths_in_metres_keep_their_digits(tmp_path):
    table = TABLE.assign(price=1.55e-6 + TABLE.price * 1e-15)
    run = photonas.search(table, metric="rmse", out=tmp_path / "run", **SHORT)
    printed = summary(run).split()[2]
    assert float(printed) == pytest.approx(run.result["test_score"], rel=1e-3, abs=0)
    names = snapshot(run).setup.task.stratum_names(table.price.to_numpy())
    assert len(set(names)) == 10
