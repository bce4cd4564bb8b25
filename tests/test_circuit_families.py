"""The families circuit, reservoir and kernel, and their controls, through every way in and out."""

import json
import runpy
from random import Random

import numpy as np
import pytest
import torch
from helpers import QUIET, assert_same_run, refused, slow
from sklearn.datasets import load_digits, load_iris

import photonas
from photonas import InputError, ProcessorPredictor
from photonas.devices.estimate import estimate_run
from photonas.engines.choice import open_engine
from photonas.errors import Mismatch
from photonas.export import export
from photonas.families import loop
from photonas.families.job import Outcome
from photonas.networks.network import count_parameters
from photonas.optics import layouts
from photonas.runs.run import snapshot
from photonas.searching.objective import session_in_memory
from photonas.settings import Settings

X, Y = load_iris(return_X_y=True)
DATA = {
    "classes": photonas.Dataset(X, Y),
    "number": photonas.Dataset(X, 100 + 30 * np.sin(X[:, 0]) + 9 * X[:, 2]),
}
SHORT = QUIET | {"population": 4, "generations": 2, "proxy_epochs": 8, "final_epochs": 30}
PHOTONIC = "circuit", "reservoir", "kernel"


def search(out, family, data="classes", **options):
    return photonas.search(DATA[data], family=family, out=out, **SHORT | options)


def assert_exported(run, samples, folder):
    export(run, "merlin", folder)
    model = runpy.run_path(str(folder / "model.py"))
    if run.classes:
        found, expected = model["predict_proba"](samples), run.predict_proba(samples)
        np.testing.assert_allclose(found, expected, atol=2e-3)
    else:
        np.testing.assert_allclose(model["predict"](samples), run.predict(samples), rtol=3e-3)


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("family", PHOTONIC)
def test_it_learns_and_is_stored_drawn_and_exported(family, data, tmp_path):
    run = search(tmp_path / "run", family, data, report=True)
    assert run.result["test_score"] > 0.8
    stored = np.loadtxt(run.path / "test_predictions.csv", delimiter=",", skiprows=1)
    found = photonas.load(run.path).predict(X[stored[:, 0].astype(int)])
    np.testing.assert_allclose(found, stored[:, 2], rtol=1e-4)
    assert run.model(torch.tensor(X)).shape == (150, len(run.classes) or 1)
    assert 'class="photon"' in (run.path / "figures" / "circuit.svg").read_text()
    assert_exported(run, X[::10], tmp_path / "out")
    export(run, "perceval", tmp_path / "out")
    assert json.loads((tmp_path / "out" / "readout.json").read_text())["states"]


@pytest.mark.parametrize("family", ["network", "fourier", "rbf"])
def test_the_controls_are_families_too(family, tmp_path):
    assert search(tmp_path, family, "number").result["test_score"] > 0.8


@pytest.mark.parametrize("family", PHOTONIC)
def test_on_images(family, tmp_path):
    digits = load_digits()
    data = photonas.Dataset(digits.images[:400], digits.target[:400])
    options = SHORT | {"generations": 1, "space": {"modes": [8], "photons": [2]}}
    run = photonas.search(data, family=family, out=tmp_path / "run", **options)
    assert run.result["test_score"] > 0.7
    assert_exported(run, digits.images[:5], tmp_path / "out")


@pytest.mark.parametrize("family", PHOTONIC)
@pytest.mark.parametrize("workers", [0, slow(2)])
def test_workers_and_a_resume_change_nothing(workers, family, tmp_path):
    options = {"max_parameters": 60, "finalists": 2}
    whole = search(tmp_path / "whole", family, **options)
    search(tmp_path / "parts", family, **options, generations=1)
    assert_same_run(whole, search(tmp_path / "parts", family, **options, workers=workers))


@pytest.mark.parametrize("family", PHOTONIC)
def test_on_a_device(family, tmp_path):
    run = search(tmp_path, family, qpu="ascella", report=True)
    figures = estimate_run(snapshot(run), classical=False)
    assert figures["fits"] and figures["quantum_ms"] <= 1000
    assert run.result["test_score"] > 0.6
    assert not np.array_equal(run.predict_proba(X, noisy=True), run.predict_proba(X))
    if family == "kernel":
        assert figures["prep_ms"] == pytest.approx(50 * run.genome["landmarks"])
    found = ProcessorPredictor(run, shots=2000).predict(X[::30])
    assert (found == run.predict(X[::30], noisy=True)).mean() >= 0.8


def test_threshold_detectors_cannot_read_the_fock_space(tmp_path):
    genome = {"modes": 4, "photons": 2, "space": "fock"}
    run = photonas.train(
        DATA["classes"], genome=genome, family="reservoir", out=tmp_path / "a", **QUIET
    )
    figures = estimate_run(snapshot(run), classical=False)
    assert not figures["fits"] and "threshold detectors" in figures["assumptions"][0]
    with pytest.raises(InputError, match="threshold detectors"):
        search(tmp_path / "b", "reservoir", qpu="ascella", space={"space": ["fock"]})
    (tmp_path / "chip.toml").write_text('base = "ascella"\ncounts_photons = true\n')
    assert estimate_run(snapshot(run), str(tmp_path / "chip.toml"), classical=False)["fits"]


def test_a_kernel_refuses_too_many_rows_before_it_fits_any(tmp_path):
    rows = np.random.default_rng(0).normal(size=(20_000, 2))
    with pytest.raises(InputError, match="at most 15,000 training rows"):
        photonas.search(photonas.Dataset(rows, rows[:, 0] > 0), family="kernel", out=tmp_path / "r")
    assert not (tmp_path / "r").exists()


# Size


def random_candidates(family, count):
    session = session_in_memory(Settings.parse({"data": DATA["classes"], "family": family}))
    space, rng, found = session.setup.plan.space, Random(0), []
    while len(found) < count:
        genome = {name: rng.choice(gene.options) for name, gene in space.items()}
        try:
            found.append(session.setup.candidate(genome | {"lr": 0.01}))
        except Mismatch:
            continue
    return session, found


@pytest.mark.parametrize("family", ["circuit", "network"])
def test_stacks_train_as_plain_torch_and_sizes_are_known_beforehand(family):
    session, candidates = random_candidates(family, 16)
    assert all(each.parameters() == count_parameters(each.network({})) for each in candidates)
    rows, losses = session.parts.train[:32], []
    jobs = [session.job(each, rows, rows, 1) for each in candidates]
    for name in ("cpu", "torch"):
        outcomes = [Outcome() for _ in jobs]
        with open_engine(name) as engine:
            loop.train(jobs, outcomes, np.inf, engine)
            if name == "cpu":
                kinds = {engine.kind(each.network({}), each.task) for each in candidates}
                assert len(kinds) <= 2
        losses.append([each.train_loss[0] for each in outcomes])
    np.testing.assert_allclose(*losses, rtol=2e-3)


@pytest.mark.parametrize("layout", ["triangle", "rectangle"])
def test_the_universal_layouts_have_a_cell_for_each_pair_of_modes(layout):
    assert [len(layouts.cells(layout, modes)) for modes in (2, 3, 6, 7)] == [1, 3, 15, 21]


@pytest.mark.parametrize("family", [*PHOTONIC, "classical", "hybrid"])
def test_the_limit_on_size_is_kept_and_the_smallest_is_named(family, tmp_path):
    with pytest.raises(InputError, match=r"The smallest has [\d,]+\.") as refusal:
        search(tmp_path, family, max_parameters=3)
    least = int(str(refusal.value).split("smallest has ")[1].split(".")[0].replace(",", ""))
    assert search(tmp_path, family, max_parameters=least).result["parameters"] == least


def test_a_search_against_size_gives_a_front_and_draws_it_beside_the_classical_one(tmp_path):
    run = search(tmp_path, "circuit", pareto=True, against="parameters", max_parameters=200)
    assert all(t.values[1] == t.user_attrs["parameters"] <= 200 for t in run.study.trials)
    assert list((run.path / "front").glob("trial-*.json"))
    baseline = photonas.analyze(run, ["baseline"], data=DATA["classes"], workers=0, progress=False)[
        "baseline"
    ]
    assert list(baseline["models"]) == ["circuit", "searched", "distinguishable", "svm"]
    assert baseline["models"]["searched"]["parameters"] <= 200
    for points in baseline["fronts"].values():
        assert (np.diff(points, axis=0) >= 0).all()
    photonas.write_report(run)
    chart = (run.path / "figures" / "fronts.csv").read_text()
    assert "Photonic" in chart and "Classical" in chart
    assert "--pareto" in refused("search", "digits", "--against", "parameters")


@pytest.mark.parametrize(("family", "gene"), [("reservoir", "width"), ("kernel", "landmarks")])
def test_the_controls_match(family, gene, tmp_path):
    run = search(tmp_path, family, "number")
    found = photonas.analyze(run, data=DATA["number"], workers=0, progress=False)["baseline"]
    assert list(found["models"]) == [family, "searched", "distinguishable", "svm", "boosting"]
    candidate = snapshot(run).candidate
    equal = candidate.circuit.outputs if gene == "width" else None
    assert found["models"]["searched"]["genome"][gene] == equal
    assert found["interference_summary"] in photonas.write_report(run).read_text("utf-8")


@pytest.mark.parametrize("features", [1, 2, 3])
@pytest.mark.parametrize("family", ["reservoir", "kernel"])
def test_a_shift_that_all_features_share_is_seen(family, features, tmp_path):
    rows = np.random.default_rng(0).uniform(-1, 1, (200, features))
    genome = {"modes": 6, "photons": 2, "source": "features", "scale": 2.0, "penalty": 0.1}
    data = photonas.Dataset(rows, rows.sum(1))
    run = photonas.train(data, genome=genome, family=family, out=tmp_path, **QUIET)
    assert run.result["test_score"] > 0.9
