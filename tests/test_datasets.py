"""The built-in datasets. Downloads come from a server on loopback, never from the real mirrors."""

import gzip
import hashlib
import struct
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from helpers import QUIET, SHARED_DATA, TINY, needs_shared_data, refused
from sklearn.datasets import load_digits

import photonas
from photonas import InputError, PhotonasError
from photonas_builtin.datasets import FASHION_MNIST, IDX_FILES, MNIST, digits

FASHION_DIR = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
RNG = np.random.default_rng(0)
ARRAYS = [RNG.integers(0, 256, (60, 8, 6)), np.arange(60) % 3]
ARRAYS += [RNG.integers(0, 256, (21, 8, 6)), np.arange(21) % 3]
FILES = {
    name: struct.pack(f">HBB{a.ndim}I", 0, 8, a.ndim, *a.shape) + a.astype(np.uint8).tobytes()
    for name, a in zip(IDX_FILES, ARRAYS, strict=True)
}
TOY = replace(MNIST, mirrors=(), md5=tuple(hashlib.md5(c).hexdigest() for c in FILES.values()))
FIRST = f"{IDX_FILES[0]}.gz"
PACKED = gzip.compress(FILES[IDX_FILES[0]])
DAMAGE = {
    "empty": b"",
    "cut short": PACKED[:-30],
    "corrupt": PACKED[:10] + b"\xff" * 20 + PACKED[30:],
    "a web page": b"<html>Please sign in</html>",
    "another file": gzip.compress(FILES[IDX_FILES[2]]),
}


def fill(folder):
    folder.mkdir()
    for name, content in FILES.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(content))
    return folder


def assert_is_toy(data):
    for found, expected in zip((data.X, data.y, data.X_test, data.y_test), ARRAYS, strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PHOTONAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache" / "mnist"


@pytest.fixture
def server(tmp_path):
    """It serves `tmp_path`. Under /dropped/, the connection ends in the middle of a file."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            super().do_GET()

        def copyfile(self, source, destination):
            destination.write(source.read(100 if self.path.startswith("/dropped") else -1))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.requests, address = [], f"http://127.0.0.1:{server.server_port}"
        server.toy = lambda *names: replace(TOY, mirrors=[f"{address}/{name}/" for name in names])
        fill(tmp_path / "good")
        fill(tmp_path / "dropped")
        (fill(tmp_path / "wrong") / FIRST).write_bytes(DAMAGE["another file"])
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_it_downloads_once_with_a_progress_bar(server, cache, capsys):
    assert_is_toy(server.toy("good")(None))
    shown = capsys.readouterr()
    assert shown.out == "" and "100%" in shown.err and FIRST in shown.err
    assert {path.name for path in cache.iterdir()} == {f"{name}.gz" for name in IDX_FILES}
    assert_is_toy(server.toy("good")(None))
    assert len(server.requests) == 4
    assert capsys.readouterr().err == ""


def test_it_goes_on_to_the_next_mirror(server):
    assert_is_toy(server.toy("absent", "dropped", "wrong", "good")(None))


def test_a_failed_download_names_each_cause_and_keeps_nothing(server, cache):
    causes = r"absent/ \(File not found\).*dropped/.*wrong/ \(wrong checksum\).*--data-dir"
    with pytest.raises(PhotonasError, match=causes):
        server.toy("absent", "dropped", "wrong")(None)
    assert not list(cache.iterdir())


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_mended(server, cache, damage):
    cache.parent.mkdir()
    (fill(cache) / FIRST).write_bytes(DAMAGE[damage])
    assert_is_toy(server.toy("good")(None))
    assert server.requests == [f"/good/{FIRST}"]
    assert gzip.decompress((cache / FIRST).read_bytes()) == FILES[IDX_FILES[0]]


@pytest.mark.parametrize("separator", ["-idx", ".idx"])
def test_data_dir_takes_unpacked_files(tmp_path, cache, separator):
    for name, content in FILES.items():
        (tmp_path / name.replace("-idx", separator)).write_bytes(content)
    assert_is_toy(TOY(tmp_path))
    assert not cache.exists()


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_in_data_dir_is_named_and_left_alone(tmp_path, damage):
    path = fill(tmp_path / "mine") / FIRST
    path.write_bytes(DAMAGE[damage])
    with pytest.raises(InputError, match=f"{FIRST} is damaged"):
        TOY(path.parent)
    assert path.read_bytes() == DAMAGE[damage]


@pytest.mark.parametrize(
    ("folder", "cause"), [("absent", "not a folder"), (".", "holds neither"), ("toy", "checksum")]
)
def test_a_wrong_data_dir_is_refused(tmp_path, folder, cause):
    fill(tmp_path / "toy")
    options = "--data-dir", tmp_path / folder, "--out", tmp_path / "run", "--workers=0"
    assert cause in refused("search", "mnist", *options)


def test_a_search_keeps_to_the_official_split(tmp_path, monkeypatch):
    monkeypatch.setattr("photonas_builtin.datasets.MNIST", TOY)
    folder = fill(tmp_path / "mine")
    run = photonas.search("mnist", data_dir=folder, out=tmp_path / "run", **TINY, **QUIET)
    assert run.result["test_size"] == 21
    assert run.result["test_accuracy"] == np.mean(run.predict(ARRAYS[2]) == ARRAYS[3])


def test_digits_are_scikit_learns_as_images():
    data, (X, y) = digits(None), load_digits(return_X_y=True)
    np.testing.assert_array_equal(data.X, X.reshape(1797, 8, 8))
    np.testing.assert_array_equal(data.y, y)


@needs_shared_data
def test_mnist():
    data = MNIST(SHARED_DATA / "mnist")
    assert data.X.shape == (60_000, 28, 28) and data.X_test.shape == (10_000, 28, 28)
    assert list(data.y[:5]) == [5, 0, 4, 1, 9] and list(data.y_test[:5]) == [7, 2, 1, 0, 4]
    assert data.X.mean() / 255 == pytest.approx(0.1307, abs=1e-4)


@pytest.mark.skipif(not FASHION_DIR.is_dir(), reason="dataset-fashion-mnist is not installed")
def test_fashion_mnist_which_is_not_taken_for_mnist():
    data = FASHION_MNIST(FASHION_DIR)
    assert data.X.shape == (60_000, 28, 28) and data.X_test.shape == (10_000, 28, 28)
    assert set(np.bincount(data.y)) == {6000} and set(np.bincount(data.y_test)) == {1000}
    with pytest.raises(InputError, match="is not mnist's"):
        MNIST(FASHION_DIR)
