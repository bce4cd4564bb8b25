"""A model through Perceval's simulators. `test_cloud.py` has the remote platforms."""

import io
from dataclasses import replace
from random import Random

import numpy as np
import pandas as pd
import perceval as pcvl
import pytest
import torch
from click.testing import CliRunner
from helpers import DIGITS_GENOME, QUIET, refused
from random_circuits import random_circuit
from sklearn.datasets import load_wine

import photonas
from photonas.cli import main
from photonas.devices.local import simulator
from photonas.devices.processor import ProcessorPredictor
from photonas.optics.convert.perceval import Template, from_perceval, to_perceval
from photonas.optics.pairs import there_and_back
from photonas.runs.run import snapshot

X, Y = load_wine(return_X_y=True)
GENOME = DIGITS_GENOME | {
    "modes": 5,
    "photons": 2,
    "q_output_size": 4,
    "grouping": "lex",
    "shots": 300,
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("wine") / "run"
    data = photonas.Dataset(X, Y)
    return photonas.train(data, genome=GENOME, qpu="ascella", final_epochs=20, out=out, **QUIET)


def ideal_outputs(run, rows):
    outputs = []
    model = snapshot(run).predictor.module()
    model.network.circuit.register_forward_hook(lambda _, __, out: outputs.append(out))
    with torch.no_grad():
        model(torch.tensor(rows))
    return outputs[0].numpy()


def legacy(backend, noise):
    return pcvl.Processor(backend, noise=noise)


@pytest.mark.parametrize("kind", [simulator, legacy])
@pytest.mark.parametrize("backend", ["SLOS", "CliffordClifford2017"])
def test_loss_alone_leaves_the_grouped_distribution(trained, backend, kind):
    pcvl.random_seed(0)
    processor = kind(backend, pcvl.NoiseModel(transmittance=0.06))
    measured = ProcessorPredictor(trained, processor, shots=10_000).frequencies(X[::60])
    np.testing.assert_allclose(measured, ideal_outputs(trained, X[::60]), atol=5 * 0.5 / 100)


@pytest.mark.parametrize("kind", [simulator, legacy])
def test_a_processor_keeps_its_noise_from_sample_to_sample(trained, kind):
    pcvl.random_seed(0)
    processor = kind("SLOS", pcvl.NoiseModel(indistinguishability=0))
    measured = ProcessorPredictor(trained, processor, shots=10_000).frequencies(X[[0, 0]])
    assert abs(measured[0] - measured[1]).max() < 0.03
    assert abs(measured[1] - ideal_outputs(trained, X[:1])).max() > 0.03


def test_accuracy_agrees_with_ours_where_shots_cost_some(trained):
    pcvl.random_seed(0)
    predictor = snapshot(trained).noisy_predictor
    few = predictor.candidate.under(replace(predictor.candidate.noise, shots=4))
    ours = replace(predictor, candidate=few).predict_proba(np.tile(X, (20, 1)))
    chances = (ours.argmax(1).reshape(20, -1) == Y).mean(0)
    theirs = ProcessorPredictor(trained, shots=4).predict(X) == Y
    error = np.sqrt(np.sum(chances * (1 - chances))) / len(Y)
    assert 0.5 < chances.mean() < np.mean(trained.predict(X) == Y) - 4 * error
    assert theirs.mean() == pytest.approx(chances.mean(), abs=3.5 * error)


@pytest.mark.parametrize("backend", ["SLOS", "CliffordClifford2017"])
def test_events_that_take_billions_of_shots(trained, backend):
    pcvl.random_seed(0)
    predictor = ProcessorPredictor(
        trained, simulator(backend, pcvl.NoiseModel(transmittance=1e-6)), shots=10_000
    )
    np.testing.assert_allclose(
        predictor.frequencies(X[:1]), ideal_outputs(trained, X[:1]), atol=0.025
    )
    assert not predictor.short


def test_a_kernels_estimate_counts_the_circuits_that_are_sent(tmp_path):
    genome = {"modes": 4, "photons": 2, "penalty": 0.1}
    run = photonas.train(
        photonas.Dataset(X, Y), genome=genome, family="kernel", out=tmp_path, **QUIET
    )
    sent = ProcessorPredictor(run, shots=10).frequencies(X[:1]).shape[1]
    assert photonas.estimate(run)["circuits"] == sent < 142


@pytest.mark.parametrize("counts_photons", [False, True])
def test_a_kernels_pairs_give_its_fidelities(tmp_path, counts_photons):
    genome = {"modes": 4, "photons": 2, "landmarks": 3, "scale": 2.0}
    options = {"genome": genome, "family": "kernel", "out": tmp_path / "run"}
    run = photonas.train(photonas.Dataset(X, Y), **options, **QUIET)
    chip = tmp_path / "chip.toml"
    flawless = "base = 'ascella'\nhom = 1\ng2 = 0\nphase_error = 0\n"
    chip.write_text(f"{flawless}counts_photons = {str(counts_photons).lower()}")
    pcvl.random_seed(0)
    measured = ProcessorPredictor(run, qpu=str(chip), shots=10_000).frequencies(X[::60])
    exact = ideal_outputs(run, X[::60])
    assert np.ptp(exact) > 0.3
    np.testing.assert_allclose(measured, exact, atol=4 * 0.5 / 100)


@pytest.mark.parametrize("seed", range(4))
def test_a_pairs_template_is_one_circuit_and_then_the_others_inverse(seed):
    theirs, draws = random_circuit(Random(seed), 4), np.random.default_rng(seed)
    circuit = from_perceval(theirs, [1, 0, 1, 0], ["w", "v"], ["x", "y"], "fock", "amplitudes")
    weights, (x, y) = (
        draws.normal(size=circuit.weight_count),
        draws.normal(0, 9, (2, circuit.inputs)),
    )
    template = Template(there_and_back(circuit), weights)
    found = template.circuit.compute_unitary(assign=template.values([*x, *y]))
    first, second = (to_perceval(circuit, weights, each).compute_unitary() for each in (x, y))
    np.testing.assert_allclose(found, second.conj().T @ first, atol=1e-9)


def test_the_command_runs_locally_or_says_why_not(trained, tmp_path):
    np.savez(tmp_path / "new.npz", X=X[[0, 70, 140, 0]], y=Y[[0, 70, 140, 0]])
    predict = ["predict", str(trained.path), str(tmp_path / "new.npz"), "--processor", "local"]
    result = CliRunner().invoke(main, predict, catch_exceptions=False)
    assert pd.read_csv(io.StringIO(result.stdout))["prediction"].tolist() == [0, 1, 2, 0]
    assert "300 post-selected events" in result.stderr

    small = tmp_path / "small.toml"
    small.write_text("base = 'ascella'\nmodes = 4\nphotons = 2")
    assert "do not fit" in refused(*predict, "--qpu", small)
    assert "--processor" in refused(*predict[:3], "--shots", 5)
    assert "Scaleway" in refused(*predict, "--project", "mine")
    with pytest.raises(photonas.InputError, match="not a Circuit"):
        ProcessorPredictor(trained, pcvl.Circuit(2))
