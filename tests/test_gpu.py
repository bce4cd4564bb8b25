"""The GPU's stack, against the CPU's. Without a GPU its kernels are interpreted."""

import os
import weakref
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import DIGITS_GENOME, QUIET, TINY, assert_same_run, refused
from sklearn.datasets import make_moons
from trainings import METRICS, NUMBER, Sine, assert_identical, candidate, job, train

import photonas
from photonas import Classical, Noise
from photonas.data.samples import Shape
from photonas.execution import calls, gpus, local
from photonas.families import fitting
from photonas.families.hybrid import Frozen
from photonas.runs.run import snapshot

pytest.importorskip("triton")
from recorded_graph import RecordedGraph

from photonas.engines.cuda import circuits, member
from photonas.engines.cuda import stack as gpu_stack
from photonas.optics.gpu import graphs as gpu_graphs

REAL = torch.cuda.is_available()
DEVICE = torch.device("cuda" if REAL else "cpu")
IMAGES, TABLE = Shape((12, 12, 1), 3), Shape((5,), 3)


@pytest.fixture(autouse=True)
def interpreted(monkeypatch, few_programs):
    torch.manual_seed(0)
    monkeypatch.setattr(gpu_stack, "DEVICE", DEVICE)


@pytest.fixture
def graphs(monkeypatch):
    if not REAL:
        monkeypatch.setattr(gpu_graphs, "has_graphs", lambda device: True)
        monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
        monkeypatch.setattr(torch.cuda, "graph", RecordedGraph.capture)


def small(shape=TABLE, **changes):
    sizes = {"inputs": 2, "batch_size": 4, "clf_dropout": 0.0, "lr_schedule": "onecycle"}
    return job(candidate(shape, **sizes | changes), rows=10)


@pytest.mark.parametrize(
    "changes",
    [
        {"shape": IMAGES, "pool_size": 2, "weight_decay": 0.01, "grad_clip": 0.1},
        {"family": Frozen, "label_smoothing": 0.1, "grad_clip": None},
        {"family": Classical},
        {"task": NUMBER},
        {"encoder": Sine, "phase_scale_init": 1.0},
    ],
)
def test_training_matches_the_cpus(changes, graphs):
    one = replace(
        small(**changes), metric=METRICS["r2" if "task" in changes else "balanced_accuracy"]
    )
    [ours], [expected] = train(one, engine="cuda"), train(one)
    assert ours.train_loss == pytest.approx(expected.train_loss, rel=1e-3)
    assert ours.validation_loss == pytest.approx(expected.validation_loss, rel=1e-2)
    assert ours.survival == pytest.approx(expected.survival, rel=1e-2)
    last = max(name for name in ours.weights if name.startswith("head") and "weight" in name)
    np.testing.assert_allclose(ours.weights[last], expected.weights[last], atol=1e-4)


@pytest.mark.slow
def test_a_result_depends_on_neither_its_stack_nor_a_graph_nor_a_pause(graphs, monkeypatch):
    noise = Noise(phase_error=0.1, shots=100)
    first = small(noise=noise, clf_dropout=0.3, q_output_size=2)
    others = [small(noise=noise, q_output_size=3), small(inputs=1)]
    replays = RecordedGraph.replays
    stacked = train(*others, first, engine="cuda")[-1]
    assert REAL or RecordedGraph.replays > replays
    monkeypatch.setattr(gpu_graphs, "has_graphs", lambda device: False)
    paused = train(replace(first, stop=1), engine="cuda")
    assert_identical(fitting.fit([first], paused, engine="cuda")[0], stacked)


def test_a_model_trained_on_a_gpu_loads_on_a_cpu(tmp_path, monkeypatch):
    if not REAL:
        monkeypatch.setattr(local, "visible_gpus", lambda: ["0"])
    X, y = make_moons(40, noise=0.1, random_state=0)
    data, genome = photonas.Dataset(X[:32], y[:32], X[32:], y[32:]), DIGITS_GENOME | {"inputs": 2}
    options = QUIET | {"device": "cuda", "final_epochs": 2, "out": tmp_path}
    run = photonas.train(data, genome=genome, **options)
    likelihoods = photonas.load(tmp_path).predict_proba(X[32:])[np.arange(8), y[32:]]
    assert -np.log(likelihoods).mean() == pytest.approx(
        snapshot(run).outcome.validation_loss[-1], rel=1e-4
    )


def test_each_worker_gets_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(gpus, "_check_capability", lambda count: None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3")
    monkeypatch.setattr(local, "_begin", lambda *_: None)
    with photonas.execution.open_workers(engine="cuda") as workers:
        tasks = [workers.submit(os.getenv, "CUDA_VISIBLE_DEVICES") for _ in range(workers.size)]
        assert [task.result() for task in tasks] == gpus.visible_gpus() == ["5", "3"]


@pytest.mark.skipif(REAL, reason="there is a GPU")
@pytest.mark.parametrize("workers", [[], ["--workers=0"]])
def test_without_a_gpu_the_device_is_refused(workers, tmp_path):
    message = refused("search", "digits", "--device=cuda", f"--out={tmp_path / 'run'}", *workers)
    assert "no GPU" in message
    assert "--device cpu" in message
    assert not (tmp_path / "run").exists()


def test_the_circuits_gradients_outlive_the_streams_that_read_them(monkeypatch):
    """Were one team's freed before the step ends, another stream could reuse its memory."""
    made, alive = [], []
    backward, update = circuits.Circuits.backward, member.Member.update

    def noting(self, output_grads):
        phases, weights = backward(self, output_grads)
        made[:] = [weakref.ref(grad) for grads in weights.values() for grad in grads.values()]
        return phases, weights

    def checking(self, factors):
        update(self, factors)
        alive.append(bool(made) and all(grad() is not None for grad in made))

    monkeypatch.setattr(circuits.Circuits, "backward", noting)
    monkeypatch.setattr(member.Member, "update", checking)
    train(*(replace(small(inputs=n), epochs=1) for n in (1, 2)), engine="cuda")
    assert alive and all(alive)


def test_running_out_of_memory_in_a_capture_joins_the_streams_and_is_reported(graphs, monkeypatch):
    capturing, waits, update = [], [], member.Member.update

    @contextmanager
    def capture(graph, **options):
        capturing.append(True)
        try:
            yield
        finally:
            raise RuntimeError("operation failed due to a previous error during capture")

    def failing(self, factors):
        if capturing:
            waits.clear()
            raise torch.OutOfMemoryError("CUDA out of memory.")
        update(self, factors)

    monkeypatch.setattr(torch.cuda, "graph", capture)
    monkeypatch.setattr(member.Member, "update", failing)
    stream = type(torch.get_device_module(DEVICE).current_stream())
    monkeypatch.setattr(stream, "wait_stream", lambda self, other: waits.append(other))
    with pytest.raises(MemoryError, match="out of memory"):
        calls.guarded(None, lambda: train(small(), small(lr=0.002), engine="cuda"))
    assert len(waits) == 2


def test_a_cuda_error_is_the_workers_death_and_no_candidates_failure(tmp_path):
    def make(*arguments):
        if not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return photonas.PhaseEncoder(*arguments, "tanh")

    class Unlucky:
        @photonas.hookimpl
        def photonas_encoders(self):
            return {"unlucky": make}

    options = QUIET | TINY | {"plugins": [Unlucky()], "space": {"phase_activation": "unlucky"}}
    run = photonas.search("digits", out=tmp_path / "far", **options | {"workers": 1})
    assert run.result["failures"]["candidates"] == 0
    (tmp_path / "failed").unlink()
    with pytest.raises(photonas.PhotonasError, match="The GPU failed"):
        photonas.search("digits", out=tmp_path / "here", **options)
    assert_same_run(photonas.search("digits", out=tmp_path / "here", **options), run)


@pytest.mark.parametrize(
    ("owner", "name", "stand_in", "words"),
    [
        (gpus, "version", lambda package: "3.2.0", "Triton 3.3 or later, and this is 3.2.0"),
        (gpus.shutil, "which", lambda name: None, "a C compiler"),
        (gpus.sysconfig, "get_path", lambda name: "nowhere", "Python.h"),
        (torch.cuda, "get_device_capability", lambda gpu: (7, 0), "sm_70.*needs sm_75"),
    ],
)
def test_a_gpu_that_cannot_run_the_kernels_is_refused_at_the_start(
    owner, name, stand_in, words, monkeypatch, caplog
):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90", "compute_90"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: (9, 0))
    assert len(gpus.visible_gpus()) == 1
    monkeypatch.setattr(owner, name, stand_in)
    with pytest.raises(photonas.InputError, match=words):
        photonas.search("digits", device="cuda")
    assert "experimental" in caplog.text
