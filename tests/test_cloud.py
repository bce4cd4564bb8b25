"""A model through both providers, as stand-ins on loopback."""

import io
import json
import os
import shutil
import signal
import time
from contextlib import suppress
from copy import deepcopy
from random import Random

import numpy as np
import pandas as pd
import perceval as pcvl
import pytest
from click.testing import CliRunner
from cloud import TOKEN, Quandela, Scaleway, environment, is_new_job, serving
from helpers import DIGITS_GENOME, QUIET, ROOT, refused
from sklearn.datasets import make_blobs
from test_stored_runs import flowers

import photonas
from photonas import InputError, PhotonasError, ProcessorPredictor
from photonas.cli import main
from photonas.devices import calls
from photonas.devices.processor import NoEventsError
from photonas.runs import tables

CENTRES = [[0, 0, 0], [3, 0, 1], [0, 3, 2]]
X, Y = make_blobs(1200, centers=CENTRES, random_state=0)
TRAINING = photonas.Dataset(X[1000:], Y[1000:])
LIGHT = {"modes": 4, "photons": 2, "shots": 100}
both = pytest.mark.parametrize("cloud", [Quandela, Scaleway], indirect=True)
on_scaleway = pytest.mark.parametrize("cloud", [Scaleway], indirect=True)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    options = {"genome": LIGHT | {"scale": 2.0, "penalty": 100.0}, "family": "reservoir"}
    return photonas.train(
        TRAINING, qpu="ascella", out=tmp_path_factory.mktemp("run"), **options, **QUIET
    )


@pytest.fixture
def run(trained, tmp_path):
    return photonas.load(shutil.copytree(trained.path, tmp_path / "run"))


@pytest.fixture
def cloud(request, monkeypatch):
    """Even without a url, neither client can then reach a real provider."""
    pcvl.random_seed(0)
    with serving(getattr(request, "param", Quandela)) as server:
        for name, value in environment().items():
            monkeypatch.setenv(name, value)
        for config in pcvl.RemoteConfig, pcvl.ScalewayConfig:
            monkeypatch.setattr(config, "_token", None)
            monkeypatch.setattr(config, "_url", server.url)
        monkeypatch.setattr(calls, "sleep", lambda seconds: None)
        yield server


@pytest.fixture
def predict(run, cloud, tmp_path):
    """The command's arguments, for 31 rows of which two are the same: two jobs."""
    np.savez(tmp_path / "new.npz", X=X[[*range(30), 0]], y=Y[:31])
    where = "--processor", cloud.processor, "--url", cloud.url
    return "predict", str(run.path), str(tmp_path / "new.npz"), *where


def invoke(*arguments, **options):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False, **options)


def remote(run, cloud, **options):
    return ProcessorPredictor(run, cloud.processor, url=cloud.url, **options)


def asked_for(predict):
    return float(refused(*predict).split("--spend ")[1].strip().rstrip("."))


def test_a_thousand_samples_go_in_few_jobs_and_score_as_on_the_local_processor(run, cloud):
    predictor, estimate = remote(run, cloud, spend=70), photonas.estimate(run, samples=1000)
    quote = predictor.quote(X[:1000])
    right = predictor.predict(X[:1000]) == Y[:1000]
    assert quote.jobs == estimate["jobs"] == len(cloud.jobs) <= 70
    assert cloud.bill == pytest.approx(quote.amount)
    assert cloud.bill == pytest.approx(estimate["total_cost_credits"], rel=0.02)
    waited = sum(job.seconds for job in cloud.jobs)
    assert [quote.seconds, estimate["total_seconds"]] == pytest.approx([waited] * 2, rel=0.02)

    lossy = pcvl.SimulatedComputer("CliffordClifford2017")
    lossy.noise = pcvl.NoiseModel(transmittance=0.06)
    local = ProcessorPredictor(run, lossy).predict(X[:1000]) == Y[:1000]
    assert local.mean() > 0.7
    # Under shot noise alone, each sample on which they differ is a fair coin.
    assert abs(right.sum() - local.sum()) <= 4 * np.sqrt(np.sum(right != local))


@pytest.fixture(scope="module", params=["hybrid", "circuit", "reservoir", "kernel"])
def family(request, tmp_path_factory):
    genome = {
        "hybrid": DIGITS_GENOME | {"q_output_size": 4},
        "circuit": {"data_modes": "all"},
        "kernel": {"landmarks": 4, "scale": 2.0},
    }.get(request.param, {})
    options = {"genome": genome | LIGHT, "family": request.param, "final_epochs": 20}
    return photonas.train(TRAINING, out=tmp_path_factory.mktemp("run"), **options, **QUIET)


@both
def test_each_family_predicts_through_each_provider(family, cloud):
    cloud.payload_version = 1 + isinstance(cloud, Quandela)
    found = remote(family, cloud, shots=20_000, spend=50).predict_proba(X[:3])
    exact = family.predict_proba(X[:3])
    assert np.ptp(exact) > 0.4
    np.testing.assert_allclose(found, exact, atol=0.1)


# Consent and the bill


@both
def test_nothing_is_sent_without_consent(predict, run, cloud):
    message = refused(*predict)
    assert "31 samples" in message and "30 new circuits in 2 jobs" in message
    assert ("credits" if isinstance(cloud, Quandela) else "€") in message
    assert "--spend" in refused(*predict, "--spend", asked_for(predict) - 0.02)
    assert "--spend" in refused(*predict, "--spend", "nan")
    assert invoke(*predict, input="y\n").exit_code == 2
    assert "folder" in refused(*predict, "--spend", 99, "--out", run.path)
    with pytest.raises(InputError, match="Nothing was sent"):
        remote(run, cloud).predict(X[:1])
    assert not cloud.jobs and not getattr(cloud, "sessions", None)


@both
def test_the_quote_is_the_bill_and_nothing_is_paid_twice(predict, run, cloud, monkeypatch):
    monkeypatch.setattr(tables, "PIECE_NUMBERS", 12)  # the file's pieces share their jobs
    cloud.fates[0], price = "slow", asked_for(predict)
    first = invoke(*predict, "--spend", price)
    found = pd.read_csv(io.StringIO(first.stdout))["prediction"]
    assert np.mean(found[:30] == run.predict(X[:30])) > 0.7 and found[0] == found[30]
    assert price - 0.01 < cloud.bill <= price
    cloud.state = "maintenance"
    assert invoke(*predict).stdout == first.stdout
    assert (len(cloud.jobs), cloud.sent) == (2, 30)
    for path in filter(os.path.isfile, run.path.rglob("*")):
        assert TOKEN.encode() not in path.read_bytes()


def test_a_yes_at_the_terminal_pays_the_quote(predict, cloud, monkeypatch):
    monkeypatch.setattr("photonas.cli.predict._consent", lambda: True)
    assert invoke(*predict).exit_code == 0
    assert cloud.sent == 30


def test_spend_is_a_total_over_calls(run, cloud):
    predictor = remote(run, cloud, qpu="belenos")
    predictor.spend = predictor.quote(X[:2]).amount
    predictor.predict_proba(X[:2])
    with pytest.raises(InputError, match="Nothing was sent"):
        predictor.predict(X[2:3])
    assert len(cloud.jobs) == 1


@both
def test_a_simulator_is_quoted_at_its_own_price(predict, cloud):
    cloud.type = "simulator"
    price = asked_for(predict)
    assert invoke(*predict, "--spend", price).exit_code == 0
    if isinstance(cloud, Quandela):
        assert price == cloud.bill == 2
    else:  # the provider itself would end the session before it cost more
        [session] = cloud.sessions.values()
        assert 0 < cloud.bill <= 6 * int(session["max_duration"][:-1]) / 3600 == price


@on_scaleway
def test_a_platform_that_lists_no_price_has_the_profiles(predict, cloud):
    listed, cloud.lists_prices = asked_for(predict), False
    assert asked_for(predict) == listed and "profile ascella" in refused(*predict)
    assert "has no price" in refused(*predict, "--qpu", "ascella-paper", "--spend", 99)


def test_shots_follow_the_platforms_own_transmittance_and_its_name_picks_the_profile(run, cloud):
    cloud.perfs["Transmittance (%)"], cloud.processor = 1, "qpu:belenos"
    predictor = remote(run, cloud, spend=2)
    predictor.predict(X[:2])
    assert [each["results"].total() for each in cloud.jobs[0].results] == [100, 100]
    assert predictor.qpu == "belenos"


@both
@pytest.mark.parametrize("seed", range(3))
def test_the_bill_never_passes_the_consent(run, cloud, seed):
    draws, lost = Random(seed), []

    def mishap(method, path):
        drawn = draws.choice([429, 503, "before", "after", *[None] * 12])
        if drawn == "after" and is_new_job(method, path):
            lost.append(len(cloud.jobs))
        return drawn

    cloud.mishap = mishap
    cloud.fates |= enumerate(draws.sample(["cut", "canceled", "error", "slow"], 4))
    found, tries = None, 0
    while found is None:
        before, consent, tries = cloud.bill, 0, tries + 1
        with suppress(PhotonasError):
            predictor = remote(run, cloud)
            predictor.spend = consent = predictor.quote(X[:45]).amount * draws.choice([1, 1, 1.5])
            found = predictor.predict(X[:45])
        assert cloud.bill - before <= consent + 1e-9 and tries < 40
        assert not getattr(cloud, "open_sessions", 0)
    assert len(cloud.jobs) > 3
    assert cloud.finished == 45 + sum(cloud.jobs[number].finished for number in lost)


# Jobs that end early


@both
def test_after_a_cut_the_rest_is_sent_while_the_consent_lasts(predict, cloud):
    cloud.fates[0], price = "cut", asked_for(predict)
    assert "does not cover the last" in refused(*predict, "--spend", price, status=1)
    assert 19 < cloud.finished < 30 and cloud.bill <= price
    assert f"{30 - cloud.finished} new circuit" in refused(*predict)
    assert invoke(*predict, "--spend", price).exit_code == 0
    assert cloud.finished == 30


@both
@pytest.mark.parametrize(
    ("fate", "message", "sent"),
    [
        ("canceled", "was cancelled after 9 of its 19 circuits", 40),
        ("error", "after 0 of its 19 circuits: The source is off", 49),
        ("unreachable", "could not be fetched", 30),
        ("empty", "No event survived post-selection for 1 of the samples", 31),
    ],
)
def test_a_mishap_is_reported_and_only_the_rest_is_sent_again(predict, cloud, fate, message, sent):
    cloud.fates[0] = fate
    result = invoke(*predict, "--spend", 99)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr and not getattr(cloud, "open_sessions", 0)
    cloud.fates.clear()
    again = invoke(*predict, "--spend", 99)
    assert again.exit_code == 0 and "under 90%" not in again.stderr
    assert cloud.sent == sent


def test_the_other_samples_survive_an_empty_one(run, cloud):
    cloud.fates[0] = "empty"
    with pytest.raises(NoEventsError) as caught:
        remote(run, cloud, spend=2).predict_proba(X[:3])
    assert len(caught.value.samples) == 1
    assert np.flatnonzero(caught.value.probabilities.mask.all(1)).tolist() == caught.value.samples


@on_scaleway
def test_samples_with_too_few_events_are_reported(predict, cloud):
    cloud.perfs["Transmittance (%)"] = 1.5  # Scaleway does not report it
    assert "31 samples got under 90% of their 100 events" in invoke(*predict, "--spend", 99).stderr


@both
def test_a_kill_at_any_moment_loses_no_finished_sample(run, cloud, tmp_path):
    """Files and bills change only around requests, so these are all the states a kill can leave."""
    folder, moments = run.path / "jobs", {}

    def watch():
        stored = {path.name: path.read_bytes() for path in folder.glob("*.json")}
        moments.setdefault((len(cloud.jobs), *stored.values()), (stored, list(cloud.jobs)))

    cloud.watch = watch
    remote(run, cloud, spend=99).predict(X[:20])
    cloud.watch, twice = lambda: None, []
    for stored, jobs in moments.values():
        shutil.rmtree(folder)
        folder.mkdir()
        for name, content in stored.items():
            (folder / name).write_bytes(content)
        cloud.jobs = deepcopy(jobs)
        remote(run, cloud, spend=99).predict(X[:20])
        without_id = jobs[len(stored) :]
        assert cloud.sent == 20 + sum(len(job.iterations) for job in without_id)
        twice.append(len(without_id))
    assert max(twice) == 1 and len(twice) >= 6


@both
def test_ctrl_c_while_paying_loses_no_job_and_closes_the_session(predict, cloud):
    def interrupt():
        if cloud.jobs:
            cloud.watch = lambda: None
            os.kill(os.getpid(), signal.SIGTERM)  # the command takes it as Ctrl-C
            time.sleep(0.05)

    cloud.watch, cloud.fates[0] = interrupt, "slow"
    assert invoke(*predict, "--spend", 99).exit_code == 130
    assert not getattr(cloud, "open_sessions", 0)
    # Closing the session cancels its job. On Quandela's cloud it runs on.
    assert f"{11 if isinstance(cloud, Quandela) else 21} new circuits" in refused(*predict)
    assert invoke(*predict, "--spend", 99).exit_code == 0
    assert cloud.finished == 30


@on_scaleway
def test_a_session_that_cannot_be_closed_is_named(predict, cloud):
    cloud.mishap = lambda method, path: 503 if path.endswith("terminate") else None
    message = refused(*predict, "--spend", 99, status=1)
    assert f"The session {next(iter(cloud.sessions))} could not be closed" in message
    assert invoke(*predict).exit_code == 0


@on_scaleway
def test_a_provider_that_never_answers_ends_the_command(predict, cloud, monkeypatch):
    monkeypatch.setattr(calls, "ANSWER_SECONDS", 0.01)
    cloud.watch = lambda: time.sleep(0.03)
    assert "no answer came" in refused(*predict)


def test_the_jobs_of_format_1_are_still_used(cloud, tmp_path, monkeypatch):
    """It stored two finished jobs, a cancelled one with 7 events, and one with only its id."""
    stored = ROOT / "tests" / "stored_jobs" / "format-1"
    read = json.loads((stored / "read.json").read_text())
    folder = shutil.copytree(ROOT / "tests/stored_runs/format-1/run", tmp_path / "run")
    shutil.copytree(stored / "jobs", folder / "jobs")
    # The address is part of a job's key, so the stand-in serves as the proxy for that one.
    monkeypatch.setenv("http_proxy", cloud.url)
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    cloud.run(read["unfetched"])
    cloud.jobs *= 4
    options = {"url": read["url"], "shots": read["shots"], "spend": 2}
    predictor = ProcessorPredictor(photonas.load(folder), cloud.processor, **options)
    found = predictor.predict_proba(flowers().X.iloc[read["rows"]])
    np.testing.assert_allclose(found[:2], read["predicted"], atol=1e-5)
    assert [len(job.iterations) for job in cloud.jobs[4:]] == [1]


# The user's own


def test_a_remote_computer_and_a_legacy_processor_share_their_jobs(run, cloud):
    computer = pcvl.RemoteComputer(pcvl.QuandelaCommunicationLayer(cloud.processor, url=cloud.url))
    first = ProcessorPredictor(run, computer, spend=2).predict_proba(X[:3])
    legacy = pcvl.RemoteProcessor(cloud.processor, url=cloud.url)
    both_calls = ProcessorPredictor(run, legacy, spend=2).predict_proba(X[:4])
    np.testing.assert_allclose(both_calls[:3], first, atol=1e-6)
    assert cloud.sent == 4
    computer.mitigations = [pcvl.DetectorBalancing()]
    with pytest.raises(InputError, match="mitigations"):
        ProcessorPredictor(run, computer)


@on_scaleway
def test_only_a_session_that_we_opened_is_closed(run, cloud):
    name = cloud.processor.partition(":")[2]
    with pcvl.ScalewaySession(name, cloud.project, url=cloud.url) as session:
        ProcessorPredictor(run, session.build_remote_processor(), spend=1).predict(X[:1])
        assert cloud.open_sessions == len(cloud.sessions) == 1
    layer = pcvl.ScalewayCommunicationLayer(name, cloud.project, url=cloud.url)
    predictor = ProcessorPredictor(run, pcvl.RemoteComputer(layer), spend=1)
    for row in 1, 2:
        predictor.predict(X[[row]])
    assert (len(cloud.sessions), cloud.open_sessions) == (3, 0)


# Bad input


@both
def test_no_error_shows_the_token(predict, cloud, capfd):
    cloud.mishap = lambda method, path: 403 if is_new_job(method, path) else None
    message = refused(*predict, "--spend", 99, status=1)
    assert "Not now" in message and "[token]" in message
    assert TOKEN not in message + "".join(capfd.readouterr())


@both
def test_refusals_come_before_any_spending(predict, cloud, monkeypatch):
    predict = *predict, "--spend", 1e9
    assert "Cannot reach" in refused(*predict, "--processor", cloud.processor + "-other")
    with monkeypatch.context() as patch:
        patch.setattr(pcvl.ARemoteConfig, "get_token", lambda _: "wrong")
        assert "refused the token" in refused(*predict)
    assert "a job is cut at 300 s" in refused(*predict, "--shots", 10**7)
    cloud.state = "maintenance"
    assert refused(*predict).count("\n") == 1 and "is down" in refused(*predict)
    cloud.modes = 3
    assert "4 modes and 2 photons do not fit" in refused(*predict)
    cloud.mishap = lambda *_: "before"
    assert "Cannot reach" in refused(*predict)
    if isinstance(cloud, Scaleway):
        monkeypatch.delenv("SCW_DEFAULT_PROJECT_ID")
        assert "--project" in refused(*predict)
    monkeypatch.setattr(pcvl.ARemoteConfig, "get_token", lambda _: "")
    variable = "PCVL_CLOUD_TOKEN" if isinstance(cloud, Quandela) else "SCALEWAY_CLOUD_TOKEN"
    assert variable in refused(*predict)
    assert not cloud.jobs and not getattr(cloud, "sessions", None)
