"""`photonas compare`, and its LaTeX in a real pdflatex."""

import io
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import QUIET, ROOT, refused
from report_runs import BRIEF, evaluated
from scipy import stats

import photonas
from photonas.cli import main

CLASSES = ["[1] 50% & $x_2^3$", r"\input{secret} #~", "*é ß α 猫", '<a|b> "c" --d', "=1+2"]
NAMES = "=a_b & {c}", r"[x] \end{table} 100%"
PLAIN = BRIEF | QUIET | {"family": "rbf"}


def table(seed=0):
    y = np.arange(200) % 5
    X = np.random.default_rng(seed).normal(size=(200, 3)) + y[:, None]
    return pd.DataFrame(X, columns=[*"abc"]).assign(label=np.array(CLASSES)[y])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The second run has the first's test rows, and fewer of their columns."""
    home = tmp_path_factory.mktemp("compared")
    photonas.search(table(), out=home / NAMES[0], **PLAIN)
    photonas.search(table(), out=home / NAMES[1], drop=["b", "c"], metric="f1", **PLAIN)
    return home


@pytest.fixture(autouse=True)
def at_home(home, monkeypatch):
    monkeypatch.chdir(home)


def hits(name):
    rows = pd.read_csv(f"{name}/test_predictions.csv")
    return rows.target == rows.prediction


def test_runs_with_the_same_test_rows_are_paired():
    done = CliRunner().invoke(main, ["compare", *NAMES, "--format=csv"])
    assert done.stdout == photonas.compare(*NAMES, format="csv")
    first, second = pd.read_csv(io.StringIO(done.stdout)).to_dict("records")
    assert (first["run"], second["against"]) == (f"'{NAMES[0]}",) * 2
    for row, name in zip((first, second), NAMES, strict=True):
        scores = photonas.load(name).result["test_metrics"]
        assert {each: row[each] for each in scores} == pytest.approx(scores)
    gains = hits(NAMES[1]).astype(int) - hits(NAMES[0])
    padded = [*gains, 1, -1]  # Bonett and Price
    expected = stats.norm.interval(0.95, np.mean(padded), stats.sem(padded, ddof=0))
    assert (second["lead_metric"], second["lead"]) == ("accuracy", pytest.approx(gains.mean()))
    assert (second["lead_low"], second["lead_high"]) == pytest.approx(expected)
    text = photonas.compare([photonas.load(name) for name in NAMES])
    assert f"{gains.mean():+.4f}" in text and all(name in text for name in (*NAMES, *CLASSES))


@pytest.mark.parametrize("data, options", [(table(), {"split_seed": 1}), (table(1), {})])
def test_other_test_rows_are_said_to_be_so_even_under_the_same_labels(data, options, tmp_path):
    other = photonas.search(data, out=tmp_path, **PLAIN, **options)
    found = photonas.compare(NAMES[0], other, NAMES[1])
    assert f"{tmp_path} was not tested on the same rows as {NAMES[0]}" in found
    assert [row["against"] for row in found.rows] == [None, None, NAMES[0]]


def test_rows_of_one_group_count_as_one(tmp_path):
    """Ten copies of each test row make the difference no more certain."""
    data = table().assign(id=range(200))
    margins = []
    for test in (data[150:], pd.concat([data[150:]] * 10)):
        options = PLAIN | {"test": test, "groups": "id"}
        runs = [
            photonas.search(data[:150], out=tmp_path / f"{len(test)}{n}", drop=drop, **options)
            for n, drop in enumerate([[], ["b", "c"]])
        ]
        row = photonas.compare(runs).rows[1]
        margins.append(row["lead_high"] - row["lead_low"])
    assert margins[1] == pytest.approx(margins[0])


def test_other_tasks_and_a_run_of_format_1(tmp_path):
    old = shutil.copytree(ROOT / "tests" / "stored_runs" / "format-1" / "run", tmp_path / "old")
    amounts = photonas.search(table(), target="a", out=tmp_path / "amounts", **PLAIN)
    found = photonas.compare(NAMES[0], old, amounts)
    assert "is of format 1 and kept no predictions" in found and "R²" in found
    scores = [photonas.load(old).result["test_accuracy"], amounts.result["test_score"]]
    assert [row["test_score"] for row in found.rows[1:]] == scores


def test_evaluations_are_paired_by_their_folds(tmp_path_factory, tmp_path):
    first = evaluated(tmp_path_factory)
    own = photonas.evaluate(next(first.parent.glob("*.csv")), out=tmp_path, folds=2, **PLAIN)
    rows = photonas.compare(first, tmp_path).rows
    assert rows[1]["lead"] == pytest.approx(np.mean(own["scores"]["rbf"]) - rows[0]["accuracy"])
    assert rows[1]["lead_low"] < rows[1]["lead"] < rows[1]["lead_high"]
    assert "cannot stand beside single runs" in refused("compare", first, NAMES[0])


def test_bad_input(tmp_path):
    assert "is not a photonas run" in refused("compare", NAMES[0], tmp_path)
    assert "Did you mean 'latex'" in refused("compare", *NAMES, "--format=latx")


def test_the_latex_compiles_and_names_stay_text(tmp_path_factory, tmp_path):
    if (
        not (shutil.which("pdflatex") and shutil.which("pdftotext"))
        and os.environ.get("CI") != "true"
    ):
        pytest.skip("pdflatex and pdftotext are not on PATH")
    tables = (
        photonas.compare(runs, format="latex") for runs in (NAMES, evaluated(tmp_path_factory))
    )
    source = f"\\documentclass{{article}}\\begin{{document}}\n{''.join(tables)}\\end{{document}}\n"
    (tmp_path / "paper.tex").write_text(source, "ascii")
    latex = [
        "pdflatex",
        "-halt-on-error",
        "-no-shell-escape",
        "-interaction=batchmode",
        "paper.tex",
    ]
    done = subprocess.run(latex, cwd=tmp_path, capture_output=True)
    assert not done.returncode, (tmp_path / "paper.log").read_text(errors="replace")
    text = subprocess.check_output(
        ["pdftotext", "-layout", "paper.pdf", "-"], cwd=tmp_path, text=True
    )
    for name in (
        NAMES[1],
        r"\input{secret} #",
        "[1] 50% & $x",
        "α [U+732B]",
        '<a|b> "c" --d',
        "=1+2",
    ):
        assert name.replace(" ", "") in text.replace(" ", "")
    assert "Gradient boosting" in text
