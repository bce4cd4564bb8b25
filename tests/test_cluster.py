"""Searches on `dask worker` processes."""

import socket
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from distributed import Client
from helpers import QUIET, TINY, assert_same_run, refused, slow
from processes import DaskCluster, free_port, wait_for, written_trials
from sklearn.datasets import load_iris

import photonas
from photonas.execution import cluster as cluster_module

BUDGET = {"preset": "paper", "population": 8, "generations": 12, "final_epochs": 3}
SILENT = {"report": False, "progress": False}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    return photonas.search("digits", out=tmp_path_factory.mktemp("local"), **BUDGET, **QUIET)


@pytest.fixture(scope="module")
def shared():
    """A client of two workers, which are restarted if they die."""
    with closing(DaskCluster()) as cluster, Client(cluster.address, set_as_default=False) as client:
        for name in "first", "second":
            cluster.add_worker(name)
        client.wait_for_workers(2)
        yield client


@pytest.fixture
def cluster():
    with closing(DaskCluster()) as cluster:
        yield cluster


def test_two_workers_get_the_data_once_and_give_the_local_run(local, shared, tmp_path, monkeypatch):
    sent, scatter = Counter(), shared.scatter

    def counting(data, workers, **options):
        assert not (tmp_path / ".work" / "samples").exists()
        sent[data[0].name, *workers] += 1
        futures = scatter(data, workers, **options)
        aligned = shared.submit(lambda s: s.X.flags.aligned, *futures, workers=workers)
        assert aligned.result()  # or every batch would copy all the samples
        return futures

    monkeypatch.setattr(shared, "scatter", counting)
    run = photonas.search("digits", out=tmp_path, scheduler=shared, **BUDGET, **SILENT)
    assert_same_run(run, local)
    assert run.result["test_accuracy"] == local.result["test_accuracy"]
    assert [count for (split, _), count in sent.items() if split == "train"] == [1, 1]
    assert shared.status == "running"
    wait_for(lambda: not shared.who_has(), 10)


@pytest.mark.parametrize("family", ["circuit", slow("reservoir"), slow("kernel")])
def test_each_family_gives_the_local_run(family, shared, tmp_path):
    iris = photonas.Dataset(*load_iris(return_X_y=True))
    short = {"family": family, "population": 4, "generations": 2, "finalists": 0}
    short |= {"proxy_epochs": 3, "final_epochs": 3}
    far = photonas.search(iris, out=tmp_path / "far", scheduler=shared, **short, **SILENT)
    assert_same_run(far, photonas.search(iris, out=tmp_path / "here", **short, **QUIET))


@pytest.mark.slow
def test_an_evaluation_gives_the_local_scores(shared, tmp_path):
    data = photonas.Dataset([[n, n % 7] for n in range(60)], [n % 5 > 1 for n in range(60)])
    options = TINY | SILENT | {"family": "classical", "folds": 3, "generations": 1}
    there = photonas.evaluate(data, out=tmp_path / "there", scheduler=shared, **options)
    assert there == photonas.evaluate(data, out=tmp_path / "here", workers=0, **options)


def test_analyses_and_the_estimator_take_a_scheduler(shared, tmp_path, digits_run):
    address = shared.scheduler.address
    run = photonas.search("digits", out=tmp_path, scheduler=address, **TINY, **SILENT)
    assert_same_run(run, digits_run)
    assert photonas.analyze(run, ["contribution"], scheduler=address, progress=False)
    X, y = [[n] for n in range(40)], [n > 19 for n in range(40)]
    there, here = (
        photonas.PhotoNASClassifier(**TINY, **where).fit(X, y).predict_proba(X)
        for where in ({"scheduler": address}, {"workers": 0})
    )
    assert (there == here).all()


def test_a_plugin_that_the_workers_cannot_import_is_no_fault_of_the_candidates(shared, tmp_path):
    class Plugin:
        @photonas.hookimpl
        def photonas_encoders(self):
            return {"elsewhere": wait_for}  # of a module that only this process can import

    options = TINY | SILENT | {"plugins": [Plugin()], "space": {"phase_activation": "elsewhere"}}
    with pytest.raises(photonas.InputError, match=r"worker tcp://\S+ cannot load.*processes"):
        photonas.search("digits", out=tmp_path, scheduler=shared, **options)
    assert not written_trials(tmp_path)


def test_workers_without_a_gpu_are_refused(shared, tmp_path):
    if any(shared.run(lambda: __import__("torch").cuda.is_available()).values()):
        pytest.skip("there is a GPU")
    arguments = f"--scheduler={shared.scheduler.address}", f"--out={tmp_path}", "--device=cuda"
    assert "is refused. --device cuda finds no GPU" in refused("search", "digits", *arguments)


@pytest.mark.slow
def test_a_candidate_that_hangs_its_worker_fails_alone(shared, tmp_path, monkeypatch):
    class Plugin:
        @photonas.hookimpl
        def photonas_encoders(self):
            return {"hangs": lambda *_: time.sleep(1e6)}

    monkeypatch.setattr("photonas.execution.dispatcher.DEATHS", 2)
    names = ["tanh", "hangs"]
    options = TINY | SILENT | {"population": 2, "generations": 1, "plugins": [Plugin()]}
    options |= {"preset": "paper", "space": {"phase_activation": names}, "timeout": 3}
    initial = [{"phase_activation": name} for name in names]
    run = photonas.search("digits", out=tmp_path, scheduler=shared, initial=initial, **options)
    good, hung = run.study.trials
    assert good.value > 0
    assert "It hung" in hung.user_attrs["error"]


@pytest.mark.slow
def test_workers_join_die_and_leave_without_changing_the_run(local, cluster, tmp_path, caplog):
    def search():
        return photonas.search(
            "digits", out=tmp_path, scheduler=cluster.address, **BUDGET, **SILENT
        )

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(search)
        wait_for(lambda: "Waiting for a Dask worker" in caplog.text)
        for name, trials, end in ("killed", 8, "kill"), ("retired", 32, "terminate"):
            worker = cluster.add_worker(name, "--no-nanny")
            wait_for(lambda trials=trials: len(written_trials(tmp_path)) >= trials)
            getattr(worker, end)()
        assert not running.done()
        cluster.add_worker("last", "--no-nanny")
        assert_same_run(running.result(120), local)


@pytest.mark.slow
def test_a_worker_with_other_plugins_is_named_and_refused(cluster, digits_run, tmp_path, caplog):
    package = tmp_path / "site" / "extra-2.0.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: extra\nVersion: 2.0\n")
    (package / "entry_points.txt").write_text("[photonas]\nextra = extra\n")
    (package.parent / "extra.py").touch()
    options = TINY | SILENT | {"scheduler": cluster.address, "out": tmp_path / "run"}
    with Client(cluster.address, set_as_default=False) as client:
        cluster.add_worker("odd", "--no-nanny", PYTHONPATH=str(package.parent))
        client.wait_for_workers(1)
        with pytest.raises(photonas.InputError, match=r"odd at tcp.*extra 2\.0.*has no extra"):
            photonas.search("digits", **options)
        assert not options["out"].exists()
        cluster.add_worker("fit", "--no-nanny")
        client.wait_for_workers(2)
    caplog.clear()
    assert_same_run(photonas.search("digits", **options), digits_run)
    assert caplog.text.count("is refused") == 1


def test_workers_that_are_short_of_memory_stop_the_run(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "STARVED_SECONDS", 1)
    cluster.add_worker("small", "--no-nanny", "--memory-limit=150MB")
    options = f"--scheduler={cluster.address}", f"--out={tmp_path}"
    assert "--memory-limit" in refused("search", "digits", *options, status=1)
    assert not written_trials(tmp_path)


@pytest.mark.slow
def test_a_scheduler_that_dies_stops_the_run_and_it_resumes(local, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 1)
    cluster.add_worker("only", "--no-nanny")
    with ThreadPoolExecutor(1) as thread:
        options = BUDGET | SILENT | {"out": tmp_path, "scheduler": cluster.address}
        running = thread.submit(photonas.search, "digits", **options)
        wait_for(lambda: written_trials(tmp_path))
        cluster.scheduler.kill()
        with pytest.raises(photonas.PhotonasError, match="scheduler stopped answering"):
            running.result(60)
    assert_same_run(photonas.search("digits", out=tmp_path, **BUDGET, **QUIET), local)


def test_bad_schedulers_get_one_message(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.5)
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        for port in free_port(), mute.getsockname()[1], "port":
            message = refused("search", "digits", f"--scheduler=tcp://127.0.0.1:{port}")
            assert "No Dask scheduler answers" in message
            assert "`dask scheduler`" in message
    assert "Leave out --workers" in refused("search", "digits", "--scheduler=x", "--workers=2")
    with pytest.raises(photonas.InputError, match="an address, or a dask Client"):
        photonas.search("digits", scheduler=8786)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[dask]'" in refused("search", "digits", "--scheduler=x")
    assert not list(tmp_path.iterdir())
