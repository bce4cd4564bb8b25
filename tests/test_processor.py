"""A model through Perceval's processors: local ones, and a stand-in cloud on loopback."""

import io
import os
import shutil
import signal
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import perceval as pcvl
import pytest
import torch
from click.testing import CliRunner
from cloud import PLATFORM, TOKEN, serving
from helpers import DIGITS_GENOME, QUIET, refused
from sklearn.datasets import load_wine

import photonas
from photonas.cli import main
from photonas.devices.batches import write_on_processor
from photonas.devices.processor import NoEventsError, ProcessorPredictor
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


@pytest.fixture
def run(trained, tmp_path):
    return photonas.load(shutil.copytree(trained.path, tmp_path / "run"))


@pytest.fixture
def cloud(monkeypatch):
    with serving() as server:
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(pcvl.RemoteConfig, "_token", None)
        monkeypatch.setattr(pcvl.RemoteConfig, "_url", server.url)
        monkeypatch.setenv("PCVL_CLOUD_TOKEN", TOKEN)
        yield server


@pytest.fixture
def predict(run, cloud, tmp_path):
    """The command's arguments, for four rows of which two are the same."""
    np.savez(tmp_path / "new.npz", X=X[[0, 70, 140, 0]], y=Y[[0, 70, 140, 0]])
    arguments = [
        "predict",
        run.path,
        tmp_path / "new.npz",
        "--processor",
        PLATFORM,
        "--url",
        cloud.url,
    ]
    return [str(each) for each in arguments]


def invoke(*arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def ideal_outputs(run, rows):
    outputs = []
    model = snapshot(run).predictor.module()
    model.network.circuit.register_forward_hook(lambda _, __, out: outputs.append(out))
    with torch.no_grad():
        model(torch.tensor(rows))
    return outputs[0].numpy()


@pytest.mark.parametrize("backend", ["SLOS", "CliffordClifford2017"])
def test_loss_alone_leaves_the_grouped_distribution(trained, backend):
    pcvl.random_seed(0)
    processor = pcvl.Processor(backend, noise=pcvl.NoiseModel(transmittance=0.06))
    measured = ProcessorPredictor(trained, processor, shots=10_000).frequencies(X[::60])
    np.testing.assert_allclose(measured, ideal_outputs(trained, X[::60]), atol=5 * 0.5 / 100)


def test_a_processor_keeps_its_noise_from_sample_to_sample(trained):
    pcvl.random_seed(0)
    processor = pcvl.Processor("SLOS", noise=pcvl.NoiseModel(indistinguishability=0))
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


def test_the_command_runs_locally(predict):
    result = invoke(*predict[:3], "--processor", "local")
    assert pd.read_csv(io.StringIO(result.stdout))["prediction"].tolist() == [0, 1, 2, 0]
    assert "300 post-selected events" in result.stderr


def test_nothing_is_sent_without_consent(predict, run, cloud):
    message = refused(*predict)
    assert "4 samples need 3 new circuits" in message and "cloud shots" in message
    assert "--spend" in refused(*predict, "--spend", 0.9)
    assert "--spend" in refused(*predict, "--spend", "nan")
    assert invoke(*predict, input="y\n").exit_code == 2
    with pytest.raises(photonas.InputError, match="Nothing was sent"):
        ProcessorPredictor(run, PLATFORM, url=cloud.url).predict(X[:1])
    assert not cloud.jobs


def test_the_quote_bounds_the_bill_and_nothing_is_paid_twice(predict, run, cloud):
    cloud.fates[0] = "slow"
    price = refused(*predict).split("--spend ")[1].strip().rstrip(".")
    first = invoke(*predict, "--spend", price)
    assert pd.read_csv(io.StringIO(first.stdout))["prediction"].tolist() == [0, 1, 2, 0]
    assert [job["max_samples"] for job in cloud.jobs] == [300] * 3
    bill = sum(0.30 + 1e-6 * job["max_shots"] for job in cloud.jobs)
    assert float(price) - 0.01 < bill <= float(price)
    assert invoke(*predict).stdout == first.stdout
    assert len(cloud.jobs) == 3
    for path in filter(os.path.isfile, run.path.rglob("*")):
        assert TOKEN.encode() not in path.read_bytes()


def test_a_yes_at_the_terminal_pays_the_quote(predict, run, cloud, tmp_path):
    options = {"processor": PLATFORM, "url": cloud.url}
    assert (
        write_on_processor(run, predict[2], tmp_path / "p.csv", None, lambda: True, **options) == 4
    )
    assert len(cloud.jobs) == 3


def test_each_sample_gets_all_its_events(run, cloud):
    """The shots follow the platform's own transmittance, here far below the profile's."""
    cloud.perfs["Transmittance (%)"] = 1
    ProcessorPredictor(run, PLATFORM, url=cloud.url, spend=2).predict(X[:2])
    for record in (run.path / "jobs").glob("*.json"):
        counts = pd.read_json(record, typ="series")["counts"]
        assert sum(count for state, count in counts if sorted(state)[-2:] == [1, 1]) == 300


def test_spend_is_a_total_over_calls(run, cloud):
    predictor = ProcessorPredictor(run, pcvl.RemoteProcessor(PLATFORM, url=cloud.url), spend=0.5)
    predictor.predict(X[:1])
    with pytest.raises(photonas.InputError, match="Nothing was sent"):
        predictor.predict(X[1:2])
    assert len(cloud.jobs) == 1


def test_an_interrupt_while_paying_loses_no_job(predict, cloud):
    def interrupt():
        if len(cloud.jobs) == 2:
            os.kill(os.getpid(), signal.SIGTERM)  # the command takes it as Ctrl-C
            time.sleep(0.1)

    cloud.on_job = interrupt
    assert invoke(*predict, "--spend", "2").exit_code == 130
    assert "need 1 new circuits" in refused(*predict)
    assert invoke(*predict, "--spend", "2").exit_code == 0
    assert len(cloud.jobs) == 3


@pytest.mark.parametrize(
    ("fate", "message", "jobs"),
    [
        ("unreachable", "could not be fetched", 3),
        ("error", "The source is off", 4),
        ("empty", "No event survived post-selection for 1 of the samples (counting from 1: 2)", 4),
    ],
)
def test_a_mishap_is_reported_and_only_its_job_is_repeated(predict, cloud, fate, message, jobs):
    cloud.fates[1] = fate
    result = invoke(*predict, "--spend", "2")
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
    cloud.fates.clear()
    assert invoke(*predict, "--spend", "2").exit_code == 0
    assert len(cloud.jobs) == jobs


def test_the_other_samples_survive_an_empty_one(run, cloud):
    cloud.fates |= {0: "canceled", 1: "empty"}
    with pytest.raises(NoEventsError) as caught:
        ProcessorPredictor(run, PLATFORM, url=cloud.url, spend=2).predict_proba(X[:3])
    assert caught.value.samples == [1]
    assert caught.value.probabilities.mask.all(1).tolist() == [False, True, False]


def test_samples_with_too_few_events_are_reported(predict, cloud):
    cloud.fates[1] = "canceled"
    assert "1 samples got under 90% of their 300 events" in invoke(*predict, "--spend", "2").stderr


def test_no_error_shows_the_token(predict, cloud):
    cloud.refusing = True
    result = invoke(*predict, "--spend", "2")
    assert result.exit_code == 1
    assert "No credit" in result.stderr and TOKEN not in result.output


def test_refusals(predict, cloud, monkeypatch, tmp_path):
    assert "qpu:other" in refused(*predict, "--processor", "qpu:other")
    assert "--processor" in refused(*predict[:3], "--shots", 5)
    small = tmp_path / "small.toml"
    small.write_text("base = 'ascella'\nmodes = 4\nphotons = 2")
    assert "do not fit" in refused(*predict[:3], "--processor", "local", "--qpu", small)
    assert "has no price" in refused(*predict, "--qpu", "ascella-paper", "--spend", 9)
    cloud.modes = 4
    assert "5 modes and 2 photons do not fit" in refused(*predict, "--spend", 9)
    monkeypatch.setattr(pcvl.RemoteConfig, "get_token", lambda _: "")
    assert "PCVL_CLOUD_TOKEN" in refused(*predict)
    assert not cloud.jobs
