"""Digits, MNIST and Fashion-MNIST."""

import gzip
import hashlib
import os
import sys
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

import photonas
from photonas import Dataset, InputError, PhotonasError

IDX_FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)


def digits(data_dir: Path | None) -> Dataset:
    """Alpaydin and Kaynak's 8 × 8 digits, as scikit-learn ships them."""
    from sklearn.datasets import load_digits

    bunch = load_digits()
    return Dataset(bunch.images, bunch.target)


@dataclass(frozen=True)
class IdxDataset:
    """Four IDX files. The checksums are of their contents, since mirrors compress them anew."""

    name: str
    mirrors: tuple[str, ...]
    md5: tuple[str, ...]

    def __call__(self, data_dir: Path | None) -> Dataset:
        read = self._download if data_dir is None else partial(self._find, Path(data_dir))
        X, y, X_test, y_test = (
            _parse(read(*pair)) for pair in zip(IDX_FILES, self.md5, strict=True)
        )
        return Dataset(X, y, X_test, y_test)

    def _find(self, folder: Path, file: str, md5: str) -> bytes:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. --data-dir names the one with {file}.gz.")
        # Some archives unpack "-idx3" as ".idx3".
        names = file, f"{file}.gz", file.replace("-idx", ".idx")
        paths = [folder / name for name in names if (folder / name).is_file()]
        if not paths:
            raise InputError(f"{folder} holds neither {file} nor {file}.gz.")
        for path in paths:
            if content := _verified(path, md5):
                return content
        raise InputError(f"{paths[0]} is damaged, or is not {self.name}'s: its checksum differs.")

    def _download(self, file: str, md5: str) -> bytes:
        import requests
        from platformdirs import user_cache_dir

        cache = Path(os.environ.get("PHOTONAS_CACHE") or user_cache_dir("photonas")).expanduser()
        path = cache / self.name / f"{file}.gz"
        if path.exists() and (content := _verified(path, md5)):
            return content
        path.parent.mkdir(parents=True, exist_ok=True)
        problems = []
        for mirror in self.mirrors:
            print(f"Downloading {mirror}{path.name} to {path.parent}", file=sys.stderr)
            # Only a checked file enters the cache, which other processes may be reading.
            with TemporaryDirectory(dir=path.parent) as drafts:
                draft = Path(drafts, path.name)
                try:
                    _fetch(mirror + path.name, draft)
                except requests.RequestException as error:
                    cause = getattr(error.response, "reason", None) or type(error).__name__
                    problems.append(f"{mirror} ({cause})")
                    continue
                if content := _verified(draft, md5):
                    draft.replace(path)
                    return content
            problems.append(f"{mirror} (wrong checksum)")
        raise PhotonasError(
            f"Cannot download {path.name} from {' or '.join(problems)}. "
            "If you have the files, name their folder with --data-dir."
        )


def _fetch(url: str, path: Path) -> None:
    import requests
    from rich.console import Console
    from rich.progress import Progress

    with requests.get(url, stream=True, timeout=20) as response:
        response.raise_for_status()
        with Progress(console=Console(stderr=True)) as bars, path.open("wb") as file:
            bar = bars.add_task("", total=int(response.headers.get("Content-Length", 0)) or None)
            for piece in response.iter_content(2**16):
                bars.advance(bar, file.write(piece))


def _verified(path: Path, md5: str) -> bytes | None:
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except gzip.BadGzipFile, EOFError, zlib.error:
        return None
    return content if hashlib.md5(content, usedforsecurity=False).hexdigest() == md5 else None


def _parse(content: bytes) -> NDArray[np.uint8]:
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


MNIST = IdxDataset(  # LeCun, Cortes and Burges
    "mnist",
    (
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
    ),
    (
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
    ),
)
FASHION_MNIST = IdxDataset(  # Xiao, Rasul and Vollgraf, Zalando Research
    "fashion-mnist",
    (
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    ),
    (
        "f4a8712d7a061bf5bd6d2ca38dc4d50a",
        "9018921c3c673c538a1fc5bad174d6f9",
        "8181f5470baa50b63fa0f6fddb340f0a",
        "15d484375f8d13e6eb1aabb0c3f46965",
    ),
)


@photonas.hookimpl
def photonas_datasets() -> Mapping[str, Any]:
    return {"digits": digits, "mnist": MNIST, "fashion-mnist": FASHION_MNIST}
