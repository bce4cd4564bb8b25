import pickle
import tempfile

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import expected_failures
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import photonas
from photonas import PAPER_SPACE, InputError, PhotoNASClassifier

SPACE = PAPER_SPACE.with_options(
    pre_depth=0, clf_depth=2, clf_bn=True, clf_dropout=0.0, lr=[0.01, 0.02], batch_size=16
)
X, Y = load_iris(return_X_y=True)


def small(**options):
    budgets = {"population": 2, "generations": 1, "proxy_epochs": 1, "final_epochs": 8}
    return PhotoNASClassifier(**budgets | {"finalists": 0, "space": SPACE, "workers": 0} | options)


def patients(rows=240):
    """The label needs both the text column and the column with gaps."""
    rng = np.random.default_rng(0)
    ward, dose = rng.choice(["east", "west", "north"], rows), rng.normal(size=rows)
    labels = np.where((dose > 0) & (ward != "east"), "well", "ill")
    table = pd.DataFrame({"ward": ward, "dose": dose}, index=rng.permutation(rows))
    table.iloc[::20, 1] = np.nan
    return table, pd.Series(labels)


@parametrize_with_checks(
    [small(population=1, final_epochs=5)], expected_failed_checks=expected_failures
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_feature_names_follow_scikit_learns_rules():
    check_dataframe_column_names_consistency("PhotoNASClassifier", small(final_epochs=1))


def test_it_is_the_same_search(tmp_path):
    model = small(generations=2, population=3, random_state=7).fit(X, Y)
    options = model.get_params() | {"out": tmp_path, "report": False}
    seed = options.pop("random_state")
    run = photonas.search(photonas.Dataset(X, Y), test_fraction=0, seed=seed, **options)

    assert model.best_genome_ == run.genome
    assert model.best_score_ == run.result["fitness"]
    kept, stored = (
        [(t.params, t.values, t.user_attrs) for t in study.trials]
        for study in (model.study_, run.study)
    )
    assert len(kept) == 6 and kept == stored
    np.testing.assert_array_equal(model.predict_proba(X), run.predict_proba(X))
    logits = model.to_torch()(torch.tensor(X)).detach()
    np.testing.assert_allclose(logits.softmax(1), model.predict_proba(X), atol=1e-4)


def test_a_data_frame_with_text_and_gaps():
    table, labels = patients()
    model = small().fit(table[:180], labels[:180])
    assert list(model.classes_) == ["ill", "well"]
    assert list(model.feature_names_in_) == ["ward", "dose"]
    assert model.score(table[180:], labels[180:]) > 0.85
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(model.predict(table.to_numpy()), model.predict(table))


def test_a_column_that_is_left_out_gives_a_warning():
    table, labels = patients()
    with pytest.warns(UserWarning, match=r"Left out: column 'id' \(an identifier\)\."):
        small(final_epochs=1).fit(table.assign(id=range(240), angle=range(240)), labels)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_images(channels):
    digits = load_digits(n_class=3)
    images = np.repeat(digits.images[..., None], 3, 3) if channels else digits.images
    model = small(final_epochs=4).fit(images[:400].astype(np.uint8), digits.target[:400])
    assert model.score(images[400:], digits.target[400:]) > 0.8
    with pytest.raises(ValueError, match="shape"):
        model.predict(images[:, :, :6])


@pytest.mark.parametrize(
    "names", [["9", "10", "1.0"], [5.0, -1.0, 1.0], ["NA", " b", "None"], [True, False, False]]
)
def test_labels_come_back_as_they_were_given(names):
    labels = np.array(names)[Y]
    model = small().fit(X, labels)
    assert model.predict(X).dtype == labels.dtype
    assert model.score(X, labels) > 0.85


@pytest.mark.parametrize("gap", ["", None])
def test_a_sample_without_a_label_is_refused(gap):
    with pytest.raises(ValueError, match=r"y\[50\] is empty"):
        small().fit(X, np.array(["a", gap, "c"])[Y])


def test_in_a_pipeline_that_gives_a_sparse_matrix():
    table, labels = patients()
    columns = make_column_transformer(
        (OneHotEncoder(), ["ward"]), (StandardScaler(), ["dose"]), sparse_threshold=1
    )
    assert sparse.issparse(columns.fit_transform(table))
    assert make_pipeline(columns, small()).fit(table, labels).score(table, labels) > 0.85


def test_a_huge_sparse_matrix_is_refused_before_it_is_made_dense():
    with pytest.raises(InputError, match="TruncatedSVD"):
        small().fit(sparse.csr_array((150, 10**9)), Y)


@pytest.mark.slow
def test_default_workers_in_a_parallel_cross_validation(tmp_path):
    model = small(workers=None, out=tmp_path)
    folds = cross_validate(model, X, Y, cv=2, n_jobs=2, return_estimator=True, error_score="raise")
    serial = cross_validate(small(), X, Y, cv=2, return_estimator=True)
    for one, other in zip(folds["estimator"], serial["estimator"], strict=True):
        np.testing.assert_array_equal(one.predict_proba(X), other.predict_proba(X))
    assert {each.run_path_ for each in folds["estimator"]} == set(tmp_path.iterdir())


def test_clones_get_their_own_runs_and_the_same_fit_resumes(tmp_path):
    labels = np.array(["a", "b", "c"])[Y]
    grid = GridSearchCV(small(out=tmp_path), {"generations": [2, 1]}, cv=2, error_score="raise")
    best = grid.fit(X, labels).best_estimator_
    assert len(list(tmp_path.iterdir())) == 5
    np.testing.assert_array_equal(photonas.load(best.run_path_).predict(X), best.predict(X))

    written = (best.run_path_ / "result.json").stat().st_mtime_ns
    assert clone(best).fit(X.copy(), labels.copy()).run_path_ == best.run_path_
    assert (best.run_path_ / "result.json").stat().st_mtime_ns == written


def test_no_file_is_left_even_by_a_fit_that_fails(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = small().fit(X, Y)
    assert model.run_path_ is None
    assert capfd.readouterr() == ("", "")
    with pytest.raises(InputError, match="Unknown gene 'rl'"):
        model.set_params(space={"rl": [0.1]}).fit(X[:, :2], Y)
    assert not list(tmp_path.iterdir())
    with pytest.raises(NotFittedError):
        model.predict(X)


class LinearEncoder:
    @photonas.hookimpl
    def photonas_encoders(self):
        return {"linear": lambda features, scale_init, bias: torch.nn.Linear(features, features)}


def test_it_pickles_with_its_study_and_an_encoder_that_is_a_lambda():
    model = small(plugins=[LinearEncoder], space=SPACE.with_options(phase_activation="linear")).fit(
        X, Y
    )
    copy = pickle.loads(pickle.dumps(model.set_params(plugins=None)))
    np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert copy.study_.trials == model.study_.trials


def test_random_state():
    def fitted(random_state):
        return small(final_epochs=1, random_state=random_state).fit(X, Y).predict_proba(X)

    np.testing.assert_array_equal(*(fitted(np.random.RandomState(1)) for _ in range(2)))
    assert not np.array_equal(fitted(None), fitted(None))
