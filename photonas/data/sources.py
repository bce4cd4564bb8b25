"""From what the user typed as DATA to a dataset."""

from pathlib import Path

from photonas.contracts import Dataset
from photonas.errors import InputError
from photonas.registry import Registry

Source = str | Path | Dataset


def source_name(source: Source) -> str:
    return "data" if isinstance(source, Dataset) else str(source)


def locate(source: Source, registry: Registry) -> str | None:
    """What a run stores to find the data again. Data that was given in memory has no such name."""
    if isinstance(source, Dataset):
        return None
    return str(source) if str(source) in registry.entries["dataset"] else str(Path(source).resolve())


def load(
    source: Source,
    registry: Registry,
    *,
    target: str | None = None,
    test: Source | None = None,
    data_dir: Path | None = None,
) -> Dataset:
    dataset = source if isinstance(source, Dataset) else registry.get("dataset", str(source))(data_dir)
    if not isinstance(dataset, Dataset):
        raise InputError(f"The dataset plugin {source!r} did not return a photonas.Dataset.")
    return dataset
