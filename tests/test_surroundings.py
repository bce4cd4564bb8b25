"""Other people's files and state, and machines that are unlike ours."""

import os
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import DIGITS_GENOME, QUIET, ROOT, TINY, flags, photonas_cli, refused
from report_runs import analysed
from sklearn.datasets import load_iris
from trainings import Sine

import photonas
from photonas import InputError, memory
from photonas.searching import session

X, Y = load_iris(return_X_y=True)


def python(script, *arguments, **options):
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_predict_replaces_only_a_file_of_predictions(tmp_path):
    (tmp_path / "a").mkdir()
    pd.DataFrame(X).add_prefix("x").assign(y=Y).to_csv(tmp_path / "a" / "train.csv", index=False)
    photonas.search(tmp_path / "a" / "train.csv", out=tmp_path / "a" / "run", **TINY, **QUIET)
    moved = (tmp_path / "a").rename(tmp_path / "b")
    new, before = shutil.copy(moved / "train.csv", tmp_path), (moved / "train.csv").read_bytes()
    (moved / "notes.csv").write_text("prediction,checked by\n1,me\n")
    for name in ("train.csv", "notes.csv", "run/test_predictions.csv"):
        assert "not a file of predictions" in refused(
            "predict", moved / "run", new, "--out", moved / name
        )
    assert (moved / "train.csv").read_bytes() == before


@pytest.mark.parametrize("name", [".work/notes.txt", ".lock", ".draft.part"])
def test_a_folder_of_hidden_files_is_not_taken_over(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="not a photonas run"):
        photonas.search("digits", out=tmp_path, **TINY, **QUIET)
    assert (tmp_path / name).read_text() == "mine"


class Sines:
    @photonas.hookimpl
    def photonas_encoders(self):
        return {"sine": Sine}


@pytest.mark.parametrize(
    ("genes", "options"),
    [({}, {}), ({"phase_activation": "sine"}, {}), ({"shots": 10}, {"simulator": "merlin"})],
)
def test_predicting_never_touches_torchs_global_generator(genes, options, tmp_path, monkeypatch):
    """Not even for a moment, since another thread may be drawing from it."""
    options = options | QUIET | {"out": tmp_path, "final_epochs": 1, "plugins": [Sines]}
    genome = DIGITS_GENOME | genes | {"inputs": 3}
    photonas.train(photonas.Dataset(X, Y), genome=genome, **options)
    before = torch.get_rng_state()
    for owner in (torch, torch.random):
        monkeypatch.setattr(owner, "set_rng_state", lambda state: pytest.fail("it was set back"))
    run = photonas.load(tmp_path, plugins=[Sines])
    assert np.array_equal(run.predict_proba(X, noisy=True), run.predict_proba(X, noisy=True))
    assert run.model is not None
    if not genes:
        photonas.train(photonas.Dataset(X, Y), genome=genome, **options | {"out": tmp_path / "b"})
    assert torch.equal(torch.get_rng_state(), before)


KERNEL = """
from photonas.simd import kernel
from photonas.part import value

@kernel
def fill(out):
    out[0] = value()
"""
ROUTINE = "from photonas.simd import routine\n\n@routine\ndef value():\n    return {}\n"
CALL = """
import numpy, photonas.caller
photonas.caller.fill(out := numpy.zeros(1))
print(out[0], len(photonas.caller.fill.stats.cache_hits))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of photonas's compiler, with one kernel that calls a routine in another file."""
    folder = tmp_path / "photonas"
    shutil.copytree(ROOT / "photonas" / "simd", folder / "simd", ignore=lambda *_: ["__pycache__"])
    for name, source in {"__init__": "", "caller": KERNEL, "part": ROUTINE.format(1)}.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def test_a_change_in_a_routine_reaches_the_cached_kernel(package):
    assert [python(CALL, cwd=package.parent) for _ in range(2)] == ["1.0 0\n", "1.0 1\n"]
    (package / "part.py").write_text(ROUTINE.format(22))
    assert python(CALL, cwd=package.parent) == "22.0 0\n"


def test_kernels_compile_where_no_cache_can_be_written(package):
    """A file stands where each cache's folder would be, which stops root too."""
    (package / "__pycache__").touch()
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(package / "part.py"))
    assert python(CALL, cwd=package.parent, env=os.environ | home) == "1.0 0\n"


def test_many_test_rows_and_classes_are_scored_a_piece_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "MOST_PROBABILITIES", 10**6)
    rng, classes, rows = np.random.default_rng(0), 500, 40_000
    parts = [(rng.normal(size=(n, 2)), np.arange(n) % classes) for n in (1500, rows)]
    data, genome = photonas.Dataset(*parts[0], *parts[1]), DIGITS_GENOME | {"inputs": 2}
    monkeypatch.setattr(session, "WATCHED_ROWS", 500)
    tracemalloc.start()
    run = photonas.train(
        data, genome=genome, task="classification", out=tmp_path, final_epochs=1, **QUIET
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert run.result["test_size"] == rows == len(pd.read_csv(tmp_path / "test_predictions.csv"))
    assert peak < 4 * rows * classes


POOL = f"""
import multiprocessing, sys, photonas

def search(out):
    return photonas.search("digits", out=out, report=False, **{TINY}).result["test_accuracy"]

with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(search, [sys.argv[1]]))
"""


@pytest.mark.slow
def test_a_search_inside_a_pool_trains_in_that_process(digits_run, tmp_path):
    assert float(python(POOL, tmp_path)) == digits_run.result["test_accuracy"]


@pytest.mark.parametrize(
    ("line", "folder", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/docker/1a",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_containers_memory_limit_is_seen(line, folder, files, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{line}\n")
    (tmp_path / folder).mkdir()
    for name, text in {
        files[0]: 10**8,
        files[1]: 7 * 10**7,
        "memory.stat": f"{files[2]} {10**7}",
    }.items():
        (tmp_path / folder / name).write_text(f"{text}\n")
    assert memory.available() == 4 * 10**7
    with pytest.raises(InputError, match="GB of memory"):
        photonas.PhotonicLayer(19)
    (tmp_path / folder / files[0]).write_text("max\n")
    assert memory.available() > 10**8


WINDOWS = f"""
import os, pathlib, signal, sys
del signal.pthread_sigmask
unlink = os.unlink

def unlink_unless_mapped(path, **options):
    if f"{{os.sep}}{{os.path.basename(path)}}\\n" in pathlib.Path("/proc/self/maps").read_text():
        raise PermissionError(path)
    unlink(path, **options)

os.unlink = unlink_unless_mapped
import photonas
photonas.search("digits", out=sys.argv[1], workers=1, report=False, **{TINY})
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it imitates Windows through /proc")
@pytest.mark.slow
def test_a_search_works_with_what_windows_lacks(digits_run, tmp_path):
    python(WINDOWS, tmp_path)
    assert photonas.load(tmp_path).genome == digits_run.genome
    assert not (tmp_path / ".work").exists()


def test_output_in_windows_code_page(tmp_path_factory):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    folder = analysed(tmp_path_factory)
    done = photonas_cli(
        "analyze", folder, "--no-report", *flags(workers=0), env=environment, encoding="cp1252"
    )
    assert done.returncode == 0, done.stderr
    assert "interval -" in done.stdout and "\\u" not in done.stdout
