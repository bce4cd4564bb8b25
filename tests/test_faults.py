"""Real processes, killed, interrupted and starved. See also test_cluster and test_database."""

import errno
import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest
import torch
from helpers import QUIET, TINY, assert_same_run, flags, refused, slow
from killing import killed_search
from optuna.trial import TrialState
from processes import alive, start_search, wait_for, workers_of, written_trials

import photonas
from photonas.execution import dispatcher, local
from photonas.families import fitting

BUDGET = {"preset": "paper", "population": 8, "generations": 8, "final_epochs": 250}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return photonas.search("digits", out=tmp_path_factory.mktemp("undisturbed"), **BUDGET, **QUIET)


def resumed(out, budget=BUDGET):
    return photonas.search("digits", out=out, **budget, **QUIET)


def checkpoints(out):
    return list(out.glob(".work/final/*.safetensors"))


@pytest.mark.parametrize("kills", [3, slow(6)])
def test_kills_at_seeded_moments_change_nothing_and_leave_no_worker(kills, undisturbed, tmp_path):
    victims = []
    for victim in killed_search(tmp_path, BUDGET, random.Random(0), longest=2.5):
        victims.append(victim)
        if victim == "coordinator" and len(victims) >= kills:
            break
    assert victims
    assert_same_run(resumed(tmp_path), undisturbed)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_killed_workers_a_signal_to_every_process_and_cut_files(number, undisturbed, tmp_path):
    search = start_search(tmp_path, workers=2, **BUDGET)
    wait_for(lambda: written_trials(tmp_path))
    second = refused("search", "digits", *flags(out=tmp_path, workers=0, **BUDGET))
    assert "already running" in second
    for worker in workers_of(search) if number == signal.SIGINT else ():
        worker.kill()
    wait_for(lambda: checkpoints(tmp_path))
    children = search.children(recursive=True)
    os.killpg(search.pid, number)
    _, errors = search.communicate(timeout=20)
    assert search.returncode == 130
    assert "Repeat the command" in errors
    assert "Traceback" not in errors
    wait_for(lambda: not any(map(alive, children)), 20)

    assert photonas.load(tmp_path).model is None
    [cut] = checkpoints(tmp_path) if number == signal.SIGINT else [tmp_path / "study.log"]
    os.truncate(cut, cut.stat().st_size * 2 // 3)
    assert_same_run(resumed(tmp_path), undisturbed)


@pytest.mark.parametrize("name", ["preprocessor.safetensors", "model.safetensors", "result.json"])
def test_a_cut_file_of_a_finished_run_is_made_again(name, digits_run, tmp_path):
    resumed(tmp_path, TINY)
    os.truncate(tmp_path / name, 100)
    run = resumed(tmp_path, TINY)
    assert_same_run(run, digits_run)
    assert run.predict([[[0] * 8] * 8]) == digits_run.predict([[[0] * 8] * 8])


@pytest.mark.parametrize("room", [slow(1000), slow(100_000), 450_000])
def test_a_full_disk_stops_the_run_and_it_resumes(room, tmp_path):
    """A limit on a file's size fails a write halfway: of run.json, the samples or the journal."""
    budget = {"preset": "paper", "population": 60, "generations": 3, "final_epochs": 1}
    budget |= {"proxy_rows": 20, "proxy_epochs": 1}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        message = refused(
            "search", "digits", *flags(out=tmp_path / "run", workers=0, **budget), status=1
        )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in message
    assert "repeat the command" in message
    assert_same_run(resumed(tmp_path / "run", budget), resumed(tmp_path / "plain", budget))


@pytest.mark.parametrize(
    ("causes", "timeout"),
    [({"crashes": "crashed", "raises": "FileNotFoundError"}, None), ({"hangs": "It hung"}, 3)],
)
def test_a_candidate_that_crashes_raises_or_hangs_fails_alone(causes, timeout, tmp_path):
    class Faulty:
        @photonas.hookimpl
        def photonas_encoders(self):
            return {
                "crashes": lambda *_: os._exit(3),
                "raises": lambda *_: Path("no such file").read_text(),
                "hangs": lambda *_: sum(range(10**18)),  # and holds the GIL
            }

    names = ["tanh", *causes, "sigmoid"]
    options = TINY | QUIET | {"preset": "paper", "population": len(names), "generations": 1}
    options |= {"plugins": [Faulty()], "space": {"phase_activation": names, "batch_size": 16}}
    initial = [{"phase_activation": name} for name in names]
    run = photonas.search(
        "digits", out=tmp_path, initial=initial, timeout=timeout, **options | {"workers": 2}
    )
    good, *failed, other = run.study.trials
    assert good.state == other.state == TrialState.COMPLETE
    for trial, cause in zip(failed, causes.values(), strict=True):
        assert trial.state == TrialState.FAIL
        assert cause in trial.user_attrs["error"]


@pytest.mark.slow
def test_a_candidate_is_not_blamed_for_kills_in_a_row(tmp_path):
    def make(*arguments):
        if len(list(tmp_path.glob("kill-*"))) < 4:
            (tmp_path / f"kill-{os.getpid()}").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return photonas.PhaseEncoder(*arguments, "tanh")

    class Unlucky:
        @photonas.hookimpl
        def photonas_encoders(self):
            return {"unlucky": make}

    options = TINY | QUIET | {"population": 1, "generations": 1, "plugins": [Unlucky()]}
    options |= {"space": {"phase_activation": "unlucky"}, "workers": 1, "out": tmp_path / "run"}
    assert photonas.search("digits", **options).study.trials[0].state == TrialState.COMPLETE
    assert len(list(tmp_path.glob("kill-*"))) == 4


def cpu_shortage():
    torch.empty(2**60, dtype=torch.uint8)


def gpu_shortage():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


def disk_shortage():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def failing(monkeypatch, shortage, when):
    train = fitting.fit
    monkeypatch.setattr(
        fitting, "fit", lambda jobs, *rest: shortage() if when(jobs) else train(jobs, *rest)
    )


@pytest.mark.parametrize("shortage", [cpu_shortage, gpu_shortage])
def test_a_stack_too_large_for_memory_is_trained_one_by_one(
    shortage, digits_run, tmp_path, monkeypatch
):
    failing(monkeypatch, shortage, lambda jobs: len(jobs) > 1)
    assert_same_run(resumed(tmp_path, TINY), digits_run)


@pytest.mark.parametrize("shortage", [cpu_shortage, gpu_shortage, disk_shortage])
def test_a_shortage_fails_no_candidate_but_stops_the_run(
    shortage, digits_run, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        failing(patch, shortage, lambda jobs: written_trials(tmp_path))
        message = refused("search", "digits", *flags(out=tmp_path, workers=0, **TINY), status=1)
    assert "out of memory" in message or "No space left" in message
    assert_same_run(resumed(tmp_path, TINY), digits_run)


@pytest.mark.slow
def test_workers_that_die_as_they_start_fail_no_candidate(digits_run, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(local, "_begin", lambda *_: time.sleep(0.1) or os._exit(1))
        patch.setattr(dispatcher, "DEPARTURES", 4)
        message = refused("search", "digits", *flags(out=tmp_path, workers=1, **TINY), status=1)
    assert "Workers keep ending" in message
    assert_same_run(resumed(tmp_path, TINY), digits_run)
