import csv
import html
import json
import re
import shlex
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DIGITS_GENOME, QUIET, TINY, refused
from report_runs import BRIEF, CLASSES, FILE, HERE, analysed, copy, words
from sklearn import metrics
from sklearn.calibration import calibration_curve
from trainings import TABLE, candidate

import photonas
from photonas import analyze
from photonas.cli import main
from photonas.optics.mesh import MeshCircuit
from photonas.report import chart, curves, diagrams, write_report
from photonas.report.classes import confusion
from photonas.report.page import render
from photonas.report.pdf import as_pdf
from photonas.runs.run import snapshot
from photonas.runs.trials import front


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = copy(analysed(tmp_path_factory), tmp_path_factory.mktemp("reported"))
    done = CliRunner().invoke(main, ["report", str(folder)], catch_exceptions=False)
    assert done.stdout == f"{folder / 'report.html'}\n"
    return folder


def table(folder, name):
    return list(csv.reader((folder / "figures" / f"{name}.csv").read_text("utf-8").splitlines()))


def shown_command(page, start):
    commands = map(html.unescape, re.findall("<pre>(.*?)</pre>", page.read_text("utf-8")))
    return shlex.split(next(each for each in commands if each.startswith(start)))[1:]


def test_it_opens_with_the_answer(reported):
    result, text = photonas.load(reported).result, words(reported / "report.html")
    low, high = result["test_interval"]
    expected = [
        f"{result['test_accuracy']:.2%} 95% interval {low:.2%} to {high:.2%}",
        analyze(reported, "baseline")["baseline"]["summary"],
        "On ascella Too slow",
        "The winning architecture",
        "Its circuit",
        "Confusion matrix",
        "Classical part",
        "To repeat this run",
    ]
    places = [text.index(each) for each in expected]
    assert places == sorted(places)
    assert "photonas analyze" not in text
    assert not re.search(r'(src|href)="(?!#|data:)', (reported / "report.html").read_text("utf-8"))


def test_each_figure_is_saved_with_its_numbers(reported):
    run, figures = photonas.load(reported), sorted((reported / "figures").glob("*.svg"))
    assert {"ladder", "proxy", "convergence", "hybrid-vs-classical", "circuit"} <= {
        path.stem for path in figures
    }
    for path in figures:
        assert ElementTree.parse(path).getroot().tag.endswith("svg")
        assert len(table(reported, path.stem)) > 1
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert [float(row[1]) for row in table(reported, "accuracy")[1:]] == snapshot(run).outcome.curve
    assert [list(map(int, row[1:])) for row in table(reported, "confusion")[1:]] == run.result[
        "confusion"
    ]
    assert float(table(reported, "convergence")[-1][4]) == run.study.best_value
    assert [row[0] for row in table(reported, "time")] == ["qpu", "ascella", "ascella-paper"]


def test_names_stay_text(reported):
    page = (reported / "report.html").read_text("utf-8")
    assert "<img" not in page and "<b>bold" not in page
    assert FILE in words(reported / "report.html")
    for name in ("confusion", "class-cosines"):
        assert set(CLASSES) <= set(
            ElementTree.parse(reported / "figures" / f"{name}.svg").getroot().itertext()
        )
    assert table(reported, "confusion")[0][1:] == ["$x^$ & $y$", "<b>bold</b>", "'=1+2", "猫"]


@pytest.mark.parametrize("classes", [["a\x00b", "-1", "x" * 500], list(range(200))])
def test_odd_and_many_classes(classes):
    counts = [[int(row == column) for column in classes] for row in classes]
    with chart.styled():
        drawn = confusion(counts, classes)
    assert ElementTree.fromstring(drawn.svg) is not None and len(drawn.svg) < 100_000
    assert drawn.rows[0][1:] == classes
    assert as_pdf(drawn).startswith(b"%PDF")


def test_the_ticks_of_a_large_matrix_are_classes_not_positions():
    with chart.styled():
        axes = confusion(np.eye(60, dtype=int).tolist(), list(range(1, 61))).figure.axes[0]
    ticks = zip(axes.get_yticks(), axes.get_yticklabels(), strict=True)
    assert {int(label.get_text()) - place for place, label in ticks} == {1}


def test_the_curves_are_scikit_learns():
    rng = np.random.default_rng(0)
    scores = rng.random(400).round(2)
    positive = rng.random(400) < scores
    *points, area = curves.roc_points(positive, scores)
    np.testing.assert_allclose(
        points, metrics.roc_curve(positive, scores, drop_intermediate=False)[:2]
    )
    assert area == pytest.approx(metrics.roc_auc_score(positive, scores))
    recall, precision, area = curves.precision_points(positive, scores)
    expected = metrics.precision_recall_curve(positive, scores)[:2]
    np.testing.assert_allclose([precision[::-1], recall[::-1]], expected)
    assert area == pytest.approx(metrics.average_precision_score(positive, scores))
    stated, share, _ = curves.calibration_points(positive, scores)
    expected = calibration_curve(positive, scores, n_bins=10, strategy="quantile")
    np.testing.assert_allclose([share, stated], expected)


def test_the_circuit_is_drawn_as_it_is_built():
    circuit = MeshCircuit.of(5, 8, modes=8, photons=3, depth=2, uploads=3)
    svg = diagrams.circuit(circuit).svg
    parts = [svg.count(f'class="{part}"') for part in ("mode", "photon", "phase", "cell")]
    assert parts == [8, 3, 15, 4 * circuit.block_phases // 2]


@pytest.mark.parametrize("upright", [False, True])
def test_every_box_of_a_long_description_lies_inside_the_diagram(upright):
    model = candidate(TABLE, feature_scales="trained", waves=4, dense_dropout=0.1)
    svg = ElementTree.fromstring(diagrams.architecture(model, upright=upright).svg)
    boxes = svg.findall("{*}rect")
    assert len(boxes) == 7
    for box in boxes:
        for start, size in ("x", "width"), ("y", "height"):
            assert 0 <= float(box.get(start)) <= float(svg.get(size)) - float(box.get(size))


def test_a_fresh_run_shows_the_commands_and_imports_nothing_heavy(digits_run, tmp_path):
    folder = copy(digits_run.path, tmp_path, "my run")
    journal = (folder / "study.log").read_bytes()
    script = (
        "import sys; from photonas.report import write_report; write_report(sys.argv[1]);"
        "print({'torch', 'merlin', 'perceval'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, folder], text=True) == "set()\n"
    for name in ("proxy", "contribution", "baseline", "ladder"):
        assert f"photonas analyze '{folder}' {name}" in words(folder / "report.html")
    assert (folder / "study.log").read_bytes() == journal


@pytest.mark.slow
def test_every_shown_command_works_with_the_data_in_a_subfolder(
    tmp_path_factory, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my data").mkdir()
    data = shutil.copy(analysed(tmp_path_factory).parent / FILE, "my data")
    space = {"grad_clip": [None], "lr": [0.02, 0.03], "modes": [6], "photons": [2], "inputs": [5]}
    options = BRIEF | QUIET | {"seed": 7, "finalists": 1, "max_parameters": 10**6}
    run = photonas.search(data, out="runs/my run", space=space, **options)
    page = write_report(run).read_text("utf-8")
    assert str(tmp_path) not in page
    shown = re.findall(r"<pre>(photonas .*?)</pre>|<code>(photonas \w+ .*?)</code>", page)
    commands = [shlex.split(html.unescape("".join(each)))[1:] for each in dict.fromkeys(shown)]
    assert {"search", "train", "analyze", "predict", "export", "report"} <= {c[0] for c in commands}
    for arguments in commands:
        quick = ["--workers=0", "--no-report"] * (arguments[0] in ("search", "train", "analyze"))
        arguments = ["100" if word == "N" else word for word in arguments]
        done = CliRunner().invoke(main, arguments + quick, catch_exceptions=False)
        assert done.exit_code == 0, (arguments, done.output)
    again = photonas.load("runs/my run-again")
    assert snapshot(again).plan == snapshot(run).plan
    assert snapshot(again).outcome.train_loss == snapshot(run).outcome.train_loss
    for trial in front(run.study, "parameters"):
        assert photonas.load(f"runs/my run-{trial.number}").genome.items() <= trial.params.items()
    [python] = re.findall("<pre>(import photonas.*?)</pre>", page, re.S)
    exec(html.unescape(python), {"X": np.zeros((1, 6))})


@pytest.mark.slow
def test_analyses_of_an_earlier_winner_are_not_shown(reported, tmp_path):
    folder = copy(reported, tmp_path)
    result = json.loads((folder / "result.json").read_text())
    result["genome"]["lr"] = 0.123
    (folder / "result.json").write_text(json.dumps(result))
    text = words(write_report(folder))
    assert text.count("has been extended since") == 3 and "Not yet tested" in text
    assert not (folder / "figures" / "differences.csv").exists()
    assert (folder / "figures" / "proxy.csv").exists()


def test_an_unfinished_run_gets_what_it_has(reported, tmp_path):
    folder = copy(reported, tmp_path)
    for name in ("result.json", "model.safetensors"):
        (folder / name).unlink()
    text = words(write_report(folder))
    assert (
        "This run is unfinished" in text
        and "The best architecture so far" in text
        and "Convergence" in text
    )
    for name in ("study.log", "preprocessor.safetensors"):
        (folder / name).unlink()
    assert "No model yet" in words(write_report(folder))


def test_a_trained_run_without_test_rows(tmp_path):
    options = QUIET | {
        "final_epochs": 1,
        "test_fraction": 0,
        "genome": DIGITS_GENOME | {"modes": 13, "photons": 2},
    }
    text = words(write_report(photonas.train("digits", out=tmp_path / "run", **options)))
    assert "Not tested" in text and "It does not fit" in text
    assert "Convergence" not in text and "photonas train digits --genome" in text


@pytest.mark.slow
def test_a_run_for_a_device(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / FILE).symlink_to(analysed(tmp_path_factory).parent / FILE)
    space = {"modes": [6], "photons": [2, 3], "shots": [100, 300]}
    run = photonas.search(FILE, out="run", qpu="ascella", pareto=True, space=space, **TINY, **QUIET)
    models = analyze(run, "baseline", seeds=3, **HERE)["baseline"]["models"]
    assert models["hybrid"]["scores"][0] == pytest.approx(run.result["test_accuracy"])
    page = write_report(run)
    assert f"The ideal circuit scores {run.result['ideal_test_accuracy']:.2%}" in words(page)
    dot = render(snapshot(run)).charts["accuracy"].figure.axes[0].lines[1]
    assert (dot.get_label(), *dot.get_ydata()) == ("The saved model", run.result["test_score"])
    on_front = {int(row[0]) for row in table(run.path, "pareto") if row[3] == "True"}
    assert on_front == {trial.number for trial in front(run.study, "time")}
    assert set(map(str, on_front)) <= set(
        ElementTree.parse(run.path / "figures" / "pareto.svg").getroot().itertext()
    )
    assert [[int(row[0]), float(row[1])] for row in table(run.path, "shots")[1:]] == run.result[
        "accuracy_by_shots"
    ]
    arguments = shown_command(page, "photonas train")
    assert CliRunner().invoke(main, [*arguments, "--workers=0", "--no-report"]).exit_code == 0
    assert photonas.load(arguments[-1]).genome in [
        trial.params for trial in front(run.study, "time")
    ]


@pytest.mark.parametrize(
    "name, damage",
    [
        ("run.json", lambda data: data[:50]),
        ("result.json", lambda data: data[:50]),
        ("result.json", lambda data: data.replace(b'"confusion"', b'"other"')),
        ("model.safetensors", lambda data: data[:50]),
        ("test_predictions.csv", lambda data: data[:-30]),
        ("study.log", lambda data: b"not json\n" + data),
        ("analysis/baseline.json", lambda data: data.replace(b'"interval"', b'"other"')),
    ],
)
def test_a_damaged_file_is_named_and_the_old_report_stays(reported, tmp_path, name, damage):
    folder = copy(reported, tmp_path)
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    assert f"{name} is damaged" in refused("report", folder)
    assert (folder / "report.html").read_bytes() == (reported / "report.html").read_bytes()


@pytest.mark.parametrize("command", ["report", "dashboard", "analyze"])
def test_what_is_not_a_run_that_we_can_read(command, tmp_path):
    assert "is not a photonas run" in refused(command, tmp_path)
    (tmp_path / "run.json").write_text('{"format": 99}')
    assert "Upgrade photonas" in refused(command, tmp_path)
