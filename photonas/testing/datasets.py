"""The checks of a dataset, and of a reader of files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from photonas.contracts import (
    Dataset,
    DatasetLoader,
)
from photonas.data import sources
from photonas.data.options import DataOptions
from photonas.errors import InputError
from photonas.registry import Entry, Registry
from photonas.splits import read_splits
from photonas.testing.common import NAME, require


def check_dataset(load: DatasetLoader, data_dir: Path | None = None) -> None:
    """It returns a `Dataset` that a search accepts, and the same one every time."""
    fingerprints = set()
    for _ in range(2):
        dataset = load(data_dir)
        require(isinstance(dataset, Dataset), "It must return a photonas.Dataset.")
        try:
            fingerprints.add(read_splits(dataset, DataOptions(), Registry()).fingerprint)
        except InputError as error:
            raise AssertionError(f"A search would refuse it. {error}") from error
    require(len(fingerprints) == 1, "Two calls gave different data, so no run could resume.")


def dataset_reader(read: Callable[[Path], object], name: str) -> Callable[[Path], Dataset]:
    """As a search uses it: a reader may return a table, whose labels the core then takes out."""
    registry = Registry()
    registry.entries["dataset"] = {name: Entry(read, NAME)}
    return partial(sources.load, registry=registry, options=DataOptions())


def check_refusal(read: Callable[[Path], object], name: str) -> None:
    rule = "A damaged file or an empty folder must raise a photonas.InputError that names it."
    with TemporaryDirectory() as folder:
        path = Path(folder, f"damaged{name}")
        path.mkdir() if name == "/" else path.write_bytes(b"\x00\xff\x00 no data")
        try:
            read(path)
        except Exception as error:
            if isinstance(error, InputError) and path.name in str(error):
                return
            raise AssertionError(f"{rule} It raised {error!r}.") from error
    raise AssertionError(rule)
