"""`photonas predict` and `run.predict`, on small trained runs."""

import io
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import DIGITS_GENOME, QUIET, refused
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.metrics import accuracy_score

import photonas
from photonas import files, prediction
from photonas.cli import main
from photonas.runs.run import snapshot
from photonas.tasks.metric import Predictions
from photonas_builtin.files import readers

LABELS = np.array(["=1+1", "a, b", "-1"])


def predicted(*arguments):
    result = CliRunner().invoke(main, ["predict", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout and pd.read_csv(io.StringIO(result.stdout), dtype={"prediction": str})


@pytest.fixture(scope="module")
def frame():
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    return pd.DataFrame(
        {
            "id": np.arange(150),
            "label": LABELS[y],
            "size": (rng.normal(0, 0.2, 150) + y + 3).round(3),
            "code": rng.choice(["007", "A7", "B"], 150),
            "noise": rng.normal(size=150).round(2),
        }
    )


@pytest.fixture(scope="module")
def run(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    frame.to_csv(folder / "train.csv", index=False)
    options = {"genome": DIGITS_GENOME, "final_epochs": 40, "target": "label", **QUIET}
    return photonas.train(folder / "train.csv", out=folder / "run", **options)


FORMS = {
    "as trained": lambda f: f.to_csv(index=False),
    "reordered": lambda f: f[["noise", "code", "size"]].assign(more="x").to_csv(),
    "no units": lambda f: f.to_csv(index=False).replace("\n", "\n,,-,,-\n", 1),
    "capitals": lambda f: f.rename(columns=str.upper).to_csv(index=False),
    "no header": lambda f: f.to_csv(index=False, header=False),
    "no header or label": lambda f: f.drop(columns="label").to_csv(index=False, header=False),
    "decimal commas": lambda f: f.to_csv(index=False, sep=";", decimal=","),
    "one row": lambda f: f[:1].to_csv(index=False),
    "one row, no header": lambda f: f[:1].to_csv(index=False, header=False),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_rows_come_back_in_order(run, frame, form, tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "PIECE_ROWS", 41)
    (tmp_path / "new.csv").write_text(form(frame))
    table = predicted(run.path, tmp_path / "new.csv")
    assert len(table) == (1 if form(frame).count("\n") < 3 else 150)
    assert list(table) == ["prediction", "p_-1", "p_=1+1", "p_a, b"]
    np.testing.assert_allclose(table.iloc[:, 1:], run.predict_proba(frame)[: len(table)], atol=1e-5)


def test_labels_are_the_users_and_are_no_formulas(run, frame):
    labels = run.predict(frame)
    assert np.mean(labels == frame.label) > 0.9
    written = predicted(run.path, snapshot(run).settings.data).prediction
    assert list(written) == [{"=1+1": "'=1+1"}.get(label, label) for label in labels]


@pytest.mark.parametrize(
    ("value", "cell"),
    [("@x", "'@x"), (" =x", "' =x"), ("-2+3", "'-2+3"), ("a;=x", '"a;=x"'), (-1.0, "-1.0")],
)
def test_cells(value, cell):
    assert files.csv_cells([value]) == [cell]


def test_rows_in_memory(run, frame):
    X, expected = frame.drop(columns="label"), run.predict_proba(frame)
    for form in (X.to_numpy(), X.to_numpy()[:, 1:].tolist(), X.to_dict("records")):
        np.testing.assert_array_equal(run.predict_proba(form), expected)
    assert run.predict_proba(frame[:0]).shape == run.predict_proba([]).shape == (0, 3)
    with pytest.raises(photonas.InputError, match="2 columns, and the model takes 4"):
        run.predict([[1, 2]])


def test_a_text_column_stays_text(run, frame, tmp_path):
    codes = frame[frame.code == "007"]
    codes.to_csv(tmp_path / "new.csv", index=False)
    expected = run.predict_proba(codes)
    assert np.abs(run.predict_proba(codes.assign(code="new")) - expected).max() > 1e-4
    np.testing.assert_allclose(
        predicted(run.path, tmp_path / "new.csv").iloc[:, 1:], expected, atol=1e-5
    )
    np.testing.assert_array_equal(run.predict_proba(pd.read_csv(tmp_path / "new.csv")), expected)


def test_a_fault_late_in_the_file_leaves_no_output(run, frame, tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "PIECE_ROWS", 41)
    new, out = tmp_path / "new.csv", tmp_path / "out.csv"
    new.write_text(frame.to_csv(index=False) + "1,x,big,B,0\n")
    out.write_text("prediction\nearlier")
    assert "new.csv, row 152, column 'size': 'big'" in refused(
        "predict", run.path, new, "--out", out
    )
    assert out.read_text() == "prediction\nearlier"
    assert sorted(tmp_path.iterdir()) == [new, out]
    assert not CliRunner().invoke(main, ["predict", str(run.path), str(new)]).stdout


def test_refusals(run, frame, tmp_path):
    new = tmp_path / "new.csv"
    frame.rename(columns={"size": "height"}).to_csv(new, index=False)
    assert "new.csv lacks 'size'" in refused("predict", run.path, new)
    assert "must be rows of features" in refused("predict", run.path, "digits")
    shutil.copy(snapshot(run).settings.data, new)
    (tmp_path / "link.csv").symlink_to(new)
    for out in (new, tmp_path / "link.csv", snapshot(run).settings.data, run.path / "result.json"):
        assert "would overwrite" in refused("predict", run.path, new, "--out", out)
    assert "is a folder" in refused("predict", run.path, new, "--out", tmp_path)
    assert "Cannot write" in refused("predict", run.path, new, "--out", new / "out.csv")


def said(*arguments):
    done = CliRunner().invoke(main, ["predict", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0 and done.stdout.startswith("prediction,")
    return done.stderr


@pytest.mark.parametrize("header", [True, False])
def test_labels_get_a_score(run, frame, tmp_path, monkeypatch, header):
    monkeypatch.setattr(readers, "PIECE_ROWS", 40)
    new = frame.assign(label=frame.label.where(frame.id % 5 > 0, "-1").where(frame.id >= 10))
    new.to_csv(tmp_path / "new.csv", index=False, header=header)
    score = accuracy_score(new.label[10:], run.predict(frame[10:]))
    constant = new.label.value_counts(normalize=True).max()
    assert said(run.path, tmp_path / "new.csv") == (
        f"The accuracy on the 140 labelled rows is {score:.4f}; the best constant answer scores "
        f"{constant:.4f}.\n"
    )


def test_no_labels_unknown_labels_and_the_training_data(run, frame, tmp_path):
    frame.rename(columns={"label": "guess"}).to_csv(tmp_path / "new.csv", index=False)
    assert not said(run.path, tmp_path / "new.csv")
    frame.assign(label="other").to_csv(tmp_path / "new.csv", index=False)
    assert "not scored" in said(run.path, tmp_path / "new.csv")
    assert "that is no test score" in said(run.path, snapshot(run).settings.data)


def test_memory_does_not_grow_with_the_rows(run, frame, tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "PIECE_ROWS", 1001)
    peaks, lines = [], frame.to_csv(index=False, header=False)
    for copies in (30, 300):
        (tmp_path / "new.csv").write_text(lines * copies)
        tracemalloc.start()
        rows = prediction.write_predictions(
            snapshot(run),
            tmp_path / "new.csv",
            tmp_path / "out.csv",
            predict=lambda X: Predictions(np.ones(len(X), int), np.eye(3)[[1] * len(X)]),
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert rows == 150 * copies
    assert peaks[1] < 1.5 * peaks[0]
    assert (tmp_path / "out.csv").read_text().endswith("\n'=1+1,0,1,0\n")


def test_a_named_dataset_npz_and_rows_of_pixels(digits_run, tmp_path):
    digits = load_digits()
    np.savez(tmp_path / "a.npz", X=digits.images[:50])
    pd.DataFrame(digits.data[:50]).assign(y=digits.target[:50]).to_csv(tmp_path / "a.csv")
    expected = digits_run.predict_proba(digits.images)
    for data, rows in (("digits", 1797), (tmp_path / "a.npz", 50), (tmp_path / "a.csv", 50)):
        np.testing.assert_allclose(
            predicted(digits_run.path, data).iloc[:, 1:], expected[:rows], atol=1e-5
        )
    Image.new("L", (8, 8)).save(tmp_path / "a.png")
    assert "run to 16" in refused("predict", digits_run.path, tmp_path)


def test_a_folder_of_images(tmp_path):
    rng = np.random.default_rng(0)
    for i in range(40):
        path = tmp_path / "all" / ("dark", "light")[i % 2] / f"={i:02}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 100, (9 + i % 3, 10), np.uint8) + i % 2 * 150).save(path)
    run = photonas.train(
        tmp_path / "all", genome=DIGITS_GENOME, final_epochs=30, out=tmp_path / "run", **QUIET
    )
    table = predicted(run.path, tmp_path / "all")
    assert list(table) == ["prediction", "p_dark", "p_light", "file"]
    assert list(table.prediction) == [name.split("/")[0] for name in table.file]
    flat = predicted(run.path, tmp_path / "all" / "light")
    assert list(flat.file[:2]) == ["'=01.png", "'=03.png"]
    np.testing.assert_allclose(flat.p_light, table.p_light[20:], atol=1e-5)
    assert list(predicted(run.path, path).prediction) == ["light"]
