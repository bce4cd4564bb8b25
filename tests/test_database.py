"""`--storage` on a real PostgreSQL server."""

import itertools
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import optuna
import psutil
import pytest
import sqlalchemy
from helpers import QUIET, TINY, assert_same_run, flags, refused
from processes import PG_CTL, Postgres, free_port, start_search, wait_for, written_trials

import photonas
from photonas.runs import database
from photonas.runs.run import snapshot

pytestmark = pytest.mark.skipif(not PG_CTL, reason="PostgreSQL is not installed")
NUMBERS = itertools.count()
LONG = {"preset": "paper", "population": 8, "generations": 12, "final_epochs": 3} | QUIET


@pytest.fixture(scope="module")
def server():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture
def url(server):
    """Of an empty database."""
    name, engine = f"lab{next(NUMBERS)}", sqlalchemy.create_engine(database._parse(server.url()))
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    engine.dispose()
    return server.url(name)


def assert_copied(run, url):
    """As Optuna itself reads them."""
    stored = optuna.load_study(
        study_name=snapshot(run).manifest.study, storage=database.open_database(url)
    )
    assert (stored.directions, stored.metric_names) == (
        run.study.directions,
        run.study.metric_names,
    )
    assert len(stored.trials) > 0
    for copy, trial in zip(stored.trials, run.study.trials, strict=True):
        assert vars(copy) | {"_trial_id": 0} == vars(trial) | {"_trial_id": 0}


@pytest.mark.slow
def test_runs_that_start_together_share_an_empty_database(url, tmp_path):
    kinds = [{}, {"seed": 1, "sampler": "nsga2"}, {"qpu": "ascella", "pareto": True}]
    with ThreadPoolExecutor(6) as threads:
        for storage in threads.map(database.open_database, [url] * 6):
            storage.engine.dispose()
        runs = [
            threads.submit(
                photonas.search, "digits", out=tmp_path / str(n), storage=url, **TINY | QUIET | kind
            )
            for n, kind in enumerate(kinds)
        ]
    for run in runs:
        assert_copied(run.result(), url)


def test_a_finished_run_is_copied_and_extended(digits_run, url, tmp_path):
    options = TINY | QUIET | {"out": shutil.copytree(digits_run.path, tmp_path / "run")}
    for generations in 2, 2, 3:
        run = photonas.search("digits", storage=url, **options | {"generations": generations})
        assert_copied(run, url)


@pytest.mark.slow
def test_the_search_goes_on_while_the_database_restarts(server, url, tmp_path, caplog):
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(
            photonas.search, "digits", out=tmp_path / "run", storage=url, **LONG
        )
        wait_for(lambda: len(written_trials(tmp_path / "run")) >= 16)
        server.stop()
        wait_for((tmp_path / "run" / "model.safetensors").exists)
        server.start()
    assert "the search goes on" in caplog.text
    assert "s3cr" not in caplog.text
    assert_copied(running.result(), url)
    assert_same_run(running.result(), photonas.search("digits", out=tmp_path / "plain", **LONG))


@pytest.mark.slow
def test_a_database_that_stays_down_gets_its_trials_later(server, url, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as thread:
        patch.setattr(database, "OUTAGE_SECONDS", 1)
        running = thread.submit(photonas.search, "digits", out=tmp_path, storage=url, **LONG)
        wait_for(lambda: written_trials(tmp_path))
        server.stop()
        error = running.exception()
    server.start()
    assert isinstance(error, photonas.PhotonasError)
    assert "Repeat the command" in str(error)
    assert_copied(photonas.search("digits", out=tmp_path, storage=url, **LONG), url)


def test_the_password_is_in_no_output_argument_or_file(url, tmp_path):
    config = tmp_path / "search.toml"
    config.write_text(f'storage = "{url}"')
    search, seen = start_search(tmp_path / "run", config=config, workers=1, **TINY), set()
    while search.poll() is None:
        with suppress(psutil.NoSuchProcess):
            seen |= {word for child in search.children(True) for word in child.cmdline()}
        with suppress(psutil.TimeoutExpired):
            search.wait(0.1)
    assert any("loky" in word for word in seen)
    run = photonas.load(tmp_path / "run")
    assert_copied(run, url)
    photonas.write_report(run)
    files = [path.read_bytes() for path in run.path.rglob("*") if path.is_file()]
    assert not any(b"s3cr" in content for content in files)
    assert "s3cr" not in " ".join([*search.communicate(), *seen])


def test_bad_storages_get_one_message_without_the_password(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(database.POSTGRES, "connect_timeout", "2")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        cases = {
            server.url(password="s3cr-wrong"): "password authentication failed",
            server.url("missing"): '"missing" does not exist',
            server.url(password="s3cr@s3cr"): "%40",
            f"postgres://lab@127.0.0.1:{free_port()}/x?password=s3cr": "refused",
            f"postgresql://lab:s3cr@127.0.0.1:{mute.getsockname()[1]}/x": "timeout",
            "postgresql://lab:s3cr@127.0.0.1:s3cr/x": "database URL",
            "postgresql://lab:s3cr/x": "database URL",
            "postgrsql://lab:s3cr@127.0.0.1/x": "postgrsql",
        }
        for storage, cause in cases.items():
            message = refused("search", "digits", *flags(storage=storage, workers=0))
            assert cause in message
            assert "s3cr" not in message
    for misplaced in ["digits", server.url()], [server.url(), "--workers=0"]:
        assert "s3cr" not in refused("search", *misplaced)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "'.[postgres]'" in refused("search", "digits", *flags(storage=server.url(), workers=0))
    assert not list(tmp_path.iterdir())
