"""Runs that earlier versions stored. The folders under stored_runs are never made again."""

import json
import pickle
import shutil

import numpy as np
import pytest
from helpers import QUIET, ROOT
from sklearn.datasets import load_iris

import photonas
from photonas.export import export

STORED = ROOT / "tests" / "stored_runs"
OPTIONS = {"qpu": "ascella", "population": 4, "proxy_epochs": 2, "finalists": 1, "final_epochs": 20}
SPACE = {"dense_width": 16, "clf_width": 16, "pre_width": 16, "q_output_size": [16, 32]}


def flowers():
    """Iris, with a column of text and some gaps."""
    iris = load_iris(as_frame=True)
    X = iris.data.assign(petals=np.where(iris.data.iloc[:, 3] > 1.5, "wide", "narrow"))
    X.iloc[::11, 0] = np.nan
    return photonas.Dataset(X, iris.target_names[iris.target])


@pytest.fixture(params=sorted(path.name for path in STORED.iterdir()))
def stored(request, tmp_path):
    """A copy of the run, and what its version read from it."""
    folder = shutil.copytree(STORED / request.param / "run", tmp_path / "run")
    return photonas.load(folder), json.loads((STORED / request.param / "read.json").read_text())


def trials(run):
    return [[t.params, t.values, t.state.name, t.user_attrs] for t in run.study.trials]


def test_it_opens_whole(stored):
    run, read = stored
    assert (run.result, run.classes, trials(run)) == (
        read["result"],
        read["classes"],
        read["trials"],
    )
    np.testing.assert_allclose(run.predict_proba(flowers().X[::10]), read["predicted"], atol=1e-5)
    analyses = photonas.analyze(run, progress=False)  # without the data, so nothing is trained
    assert {name: each["summary"] for name, each in analyses.items()} == read["analyses"]


def test_it_is_reported_and_exported(stored, tmp_path):
    run, read = stored
    assert f"{read['result']['parameters']:,}" in photonas.write_report(run).read_text()
    export(run, "merlin", tmp_path / "exported")
    assert (tmp_path / "exported" / "model.py").exists()


def test_its_search_is_extended(stored):
    run, read = stored
    longer = photonas.search(
        flowers(), out=run.path, generations=3, space=SPACE, **OPTIONS, **QUIET
    )
    assert trials(longer)[:8] == read["trials"]
    assert len(longer.study.trials) == 12
    assert longer.result["test_size"] == read["result"]["test_size"]


def test_it_is_analysed_anew_on_its_own_split_and_scaling(stored):
    run, read = stored
    options = {"data": flowers(), "seeds": 4, "workers": 0, "progress": False}
    hybrid = photonas.analyze(run, "baseline", **options)["baseline"]["models"]["hybrid"]
    assert hybrid["scores"][0] == pytest.approx(read["result"]["test_accuracy"])


def test_a_classifier_that_was_pickled_with_format_1_predicts_the_same():
    model = pickle.loads((STORED / "format-1" / "classifier.pickle").read_bytes())
    expected = json.loads((STORED / "format-1" / "classifier.json").read_text())
    X, y = load_iris(return_X_y=True)
    np.testing.assert_allclose(model.predict_proba(X[::10]), expected, atol=1e-5)
    assert model.score(X, y) > 0.9 and model.get_params()["family"] == "hybrid"
