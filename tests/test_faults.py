"""Real processes, killed and interrupted."""

import os
import random
import signal
import subprocess
import time

import psutil
import pytest
from helpers import QUIET, TINY, assert_same_run, command, flags, refused
from optuna.trial import TrialState

import photonas

BUDGET = {"preset": "paper", "population": 8, "generations": 8, "final_epochs": 250}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return photonas.search("digits", out=tmp_path_factory.mktemp("undisturbed"), **BUDGET, **QUIET)


def start(out, workers=2):
    arguments = command(
        "search", "digits", "--no-report", *flags(out=out, workers=workers, **BUDGET)
    )
    return psutil.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    )


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def trials(out):
    journal = out / "study.log"
    return journal.read_bytes().count(b'"op_code":4') if journal.exists() else 0


def checkpoints(out):
    return list(out.glob(".work/final/*.safetensors"))


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_kills_at_any_moment_change_nothing_and_leave_no_worker(undisturbed, tmp_path):
    rng = random.Random(0)
    moments = [
        (tmp_path / "run.json").exists,
        lambda: trials(tmp_path) > 8,
        lambda: trials(tmp_path) > 40,
        lambda: checkpoints(tmp_path),
    ]
    for moment in moments:
        process = start(tmp_path, rng.choice([1, 2]))
        wait_for(moment)
        time.sleep(rng.uniform(0, 0.1))
        children, finished = process.children(recursive=True), trials(tmp_path)
        process.kill()
        wait_for(lambda children=children: not any(map(alive, children)), 20)
        process.communicate()
        run = photonas.load(tmp_path)
        assert run.model is None
        assert len(run.study.trials) >= finished - 1  # the last line may have been half written
    assert start(tmp_path).wait() == 0
    assert_same_run(photonas.load(tmp_path), undisturbed)


def test_killed_workers_a_second_process_and_ctrl_c(undisturbed, tmp_path):
    process = start(tmp_path)
    wait_for(lambda: trials(tmp_path))
    assert "already running" in refused(
        "search", "digits", *flags(out=tmp_path, workers=0, **BUDGET)
    )
    for child in process.children():
        if "popen_loky" in " ".join(child.cmdline()):
            child.kill()
    wait_for(lambda: checkpoints(tmp_path))
    children = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate(timeout=20)
    assert process.returncode == 130
    assert "Repeat the command" in errors
    assert "Traceback" not in errors
    wait_for(lambda: not any(map(alive, children)), 20)

    [checkpoint] = checkpoints(tmp_path)
    checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    assert_same_run(photonas.search("digits", out=tmp_path, **BUDGET, **QUIET), undisturbed)


def test_a_candidate_that_crashes_or_raises_fails_alone(tmp_path):
    class Faulty:
        @photonas.hookimpl
        def photonas_encoders(self):
            return {"crashes": lambda *_: os._exit(3), "raises": lambda *_: 1 / 0}

    names = ["tanh", "crashes", "raises", "sigmoid"]
    options = (
        TINY | QUIET | {"preset": "paper", "generations": 1, "plugins": [Faulty()], "workers": 2}
    )
    space = {"phase_activation": names, "batch_size": 16}
    run = photonas.search(
        "digits",
        out=tmp_path,
        space=space,
        initial=[{"phase_activation": n} for n in names],
        **options,
    )
    good, crashed, raised, other = run.study.trials
    assert good.state == other.state == TrialState.COMPLETE
    assert crashed.state == raised.state == TrialState.FAIL
    assert "crashed its worker" in crashed.user_attrs["error"]
    assert "ZeroDivisionError" in raised.user_attrs["error"]
