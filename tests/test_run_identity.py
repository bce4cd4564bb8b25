"""A run is what it says: the user's code, extensions that are cut short, and failures."""

import json
import logging

import merlin
import numpy as np
import optuna
import perceval as pcvl
import pytest
import torch
from helpers import QUIET, TINY
from sklearn.datasets import load_iris

import photonas
from photonas import Estimate, InputError
from photonas.report.summary import summary
from photonas.runs.journal import open_journal
from photonas.runs.run import snapshot
from photonas.searching import command

X, Y = load_iris(return_X_y=True)
IRIS = photonas.Dataset(X, Y)
ONE = {"population": 2, "generations": 1, "proxy_epochs": 1, "final_epochs": 12}


def search(out, **options):
    return photonas.search(IRIS, out=out, **TINY | QUIET | options)


def layer(unitary, space=merlin.ComputationSpace.FOCK, state=(1, 1, 1), **options):
    circuit = pcvl.Circuit(3).add(0, pcvl.Unitary(unitary))
    for mode in range(2):
        circuit.add(mode, pcvl.PS(pcvl.P(f"x{mode}")))
    circuit.add(0, pcvl.BS(theta=pcvl.P("theta"))).add(0, pcvl.Unitary(unitary))
    return merlin.QuantumLayer(
        input_size=2,
        circuit=circuit,
        input_state=list(state),
        input_parameters=["x"],
        trainable_parameters=["theta"],
        measurement_strategy=merlin.MeasurementStrategy.probs(space),
        **options,
    )


def reservoir():
    return layer(pcvl.Matrix.random_unitary(3))


def other_reservoir():
    return layer(pcvl.Matrix(pcvl.Matrix.random_unitary(3).T))


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return search(tmp_path_factory.mktemp("own"), circuit=reservoir, **ONE)


def test_every_output_of_a_fock_space_circuit_reaches_the_head(own):
    assert own.model.network.circuit(torch.rand(5, 2)).shape == (5, 10)
    assert own.result["test_accuracy"] > 0.8


def test_a_circuit_that_draws_its_unitary_is_the_same_for_training_testing_and_loading(own):
    stored = np.loadtxt(own.path / "test_predictions.csv", delimiter=",", skiprows=1)
    for seed in range(2):
        np.random.seed(seed)
        loaded = photonas.load(own.path, circuit=reservoir)
        found = loaded.predict_proba(X[stored[:, 0].astype(int)])
        np.testing.assert_allclose(found, stored[:, 3:], atol=1e-5)
        assert np.random.random() == np.random.RandomState(seed).random()


def test_a_changed_circuit_is_refused(own):
    with pytest.raises(InputError, match="circuit has changed"):
        search(own.path, circuit=other_reservoir, **ONE)
    with pytest.raises(InputError, match="circuit has changed"):
        search(own.path, **ONE)
    with pytest.raises(InputError, match="circuit has changed"):
        photonas.load(own.path, circuit=other_reservoir).predict(X)
    assert search(own.path, circuit=reservoir, **ONE).result == own.result


def test_a_bunched_input_and_the_layers_own_noise(tmp_path):
    def noisy():
        noise = pcvl.NoiseModel(phase_error=0.05)
        return layer(pcvl.Matrix.random_unitary(3), state=(4, 0, 0), noise=noise)

    assert search(tmp_path, circuit=noisy, **ONE | {"final_epochs": 1}).result["photons"] == 4


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"circuit": reservoir, "space": {"photons": [3, 4]}}, "'photons'.*circuit is your own"),
        ({"space": {"conv_blocks": [2, 3]}}, "'conv_blocks'.*rows of a table"),
        ({"family": "classical", "space": {"uploads": 2}}, "'uploads'.*no circuit"),
    ],
)
def test_a_gene_that_has_no_effect_is_refused(options, words, tmp_path):
    with pytest.raises(InputError, match=words):
        search(tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def encoder(function):
    class Mine(torch.nn.Linear):
        def forward(self, x):
            return function(super().forward(x))

    class Plugin:
        @photonas.hookimpl
        def photonas_encoders(self):
            return {"mine": lambda features, scale_init, bias: Mine(features, features)}

    return {"plugins": [Plugin], "space": {"phase_activation": "mine"}}


@pytest.mark.parametrize("finished", [True, False])
def test_a_changed_encoder_is_refused(finished, tmp_path):
    before, after = encoder(lambda u: u.clamp(-3, 3)), encoder(lambda u: u.clamp(-4, 4))
    search(tmp_path, **before)
    if finished:
        with pytest.raises(InputError, match="encoder 'mine' has changed"):
            photonas.load(tmp_path, plugins=after["plugins"]).predict(X)
    else:
        (tmp_path / "result.json").unlink()
    with pytest.raises(InputError, match="encoder 'mine' has changed"):
        search(tmp_path, **after)
    assert search(tmp_path, **before).result


def test_the_finished_model_serves_until_a_new_one_replaces_it(tmp_path, monkeypatch):
    held = search(tmp_path, generations=1, preset="paper", report=True)
    result, before = held.result, held.predict_proba(X)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(command, "_publish", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        search(tmp_path, generations=6, preset="paper")
    for run in (held, photonas.load(tmp_path), search(tmp_path, generations=1, preset="paper")):
        assert run.result == result and len(run.study.trials) == 24
        np.testing.assert_array_equal(run.predict_proba(X), before)
    assert (tmp_path / "report.html").exists()

    old_model, longer = held.model, search(tmp_path, generations=6, preset="paper")
    assert held.genome == longer.genome != result["genome"]
    np.testing.assert_array_equal(held.predict_proba(X), longer.predict_proba(X))
    assert held.model is not old_model


def test_a_trial_from_outside_is_refused(tmp_path):
    run = search(tmp_path)
    with pytest.raises(InputError, match="no trials from outside"):
        run.study.enqueue_trial({"lr": 0.01})
    assert len(search(tmp_path, generations=3).study.trials) == 12
    journal = open_journal(tmp_path / "study.log")
    optuna.load_study(study_name=None, storage=journal).enqueue_trial({"lr": 0.01})
    with pytest.raises(InputError, match=r"Trial 12 .* was added from outside"):
        search(tmp_path, generations=4)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_failure_is_logged_and_counted_and_its_traceback_is_kept(workers, tmp_path, caplog):
    def broken(features, scale_init, bias):
        raise ZeroDivisionError("mine")

    class Plugin:
        @photonas.hookimpl
        def photonas_encoders(self):
            return {"broken": broken}

    names = ["tanh", "broken", "broken"]
    initial = [
        {"phase_activation": name, "lr": lr}
        for name, lr in zip(names, [0.01, 0.01, 0.001], strict=True)
    ]
    options = {"population": 3, "generations": 1, "initial": initial, "workers": workers}
    with caplog.at_level(logging.WARNING, "photonas"):
        run = search(tmp_path, plugins=[Plugin], **options)
    assert caplog.text.count("ZeroDivisionError: mine") == 1
    assert run.result["failures"] == {"candidates": 2, "finalists": 0}
    assert "Failed:        2 candidates; the first traceback is in" in summary(run)
    assert "in broken" in (tmp_path / "failure.txt").read_text()


def test_it_says_when_every_finalist_fails(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("photonas.searching.finalists.Race.run", lambda *_: [])
    run = search(tmp_path, finalists=1, progress=True)
    assert "Every finalist failed" in capsys.readouterr().err
    assert "finalists" in summary(run) and run.result["failures"]["finalists"] >= 2


def test_an_objective_makes_the_same_check_after_training_as_a_search():
    class Slow:
        """It keeps the limit only if post-selection keeps every event."""

        def estimate(self, circuit):
            return Estimate(True, 0, 0, 999 / circuit.survival, 0)

    class Plugin:
        @photonas.hookimpl
        def photonas_timing_backends(self):
            return {"slow": Slow()}

    study = optuna.create_study(direction="maximize")
    study.optimize(photonas.objective(IRIS, qpu="slow", plugins=[Plugin], proxy_epochs=1), 2)
    assert [trial.state.name for trial in study.trials] == ["PRUNED"] * 2


def test_result_json_has_the_promised_keys(digits_run):
    result = json.loads((digits_run.path / "result.json").read_text())
    named = [result[key] for key in ("task", "family", "metric")]
    assert named == ["classification", "hybrid", "accuracy"]
    assert result["test_score"] == result["test_accuracy"] == result["test_metrics"]["accuracy"]
    assert result["constant_score"] == 37 / 360
    assert snapshot(digits_run).manifest.format == 2
