"""Prepared samples, which all workers share, and selections of their rows."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray


@dataclass(frozen=True)
class Shape:
    """The prepared data: a sample is (features,) or (height, width, channels)."""

    sample: tuple[int, ...]
    components: int

    @property
    def images(self) -> bool:
        return len(self.sample) == 3


@dataclass(frozen=True, eq=False)
class Samples:
    """One split: standardised samples, their principal components, and their targets."""

    name: str
    shape: Shape
    X: NDArray[np.float32]
    components: NDArray[np.float32]
    y: NDArray[np.int64 | np.float64]
    weights: NDArray[np.float64] | None = None

    @property
    def _arrays(self) -> tuple[str, ...]:
        return ("X", "components", "y") + (() if self.weights is None else ("weights",))

    @property
    def rows(self) -> Selection:
        return Selection(self, np.arange(len(self.y), dtype=np.int32))

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.name, self.shape, *(getattr(self, array) for array in self._arrays))

    def mapped(self, folder: Path) -> Samples:
        """The same samples in files. Workers map those, so memory holds one copy for all."""
        folder.mkdir(parents=True, exist_ok=True)
        for array in self._arrays:
            path = folder / f"{self.name}.{array}.npy"
            path.unlink(missing_ok=True)  # rather than cut short a file that is still mapped
            values = np.ascontiguousarray(getattr(self, array))
            with path.open("wb") as file:  # `np.save` would not say that the disk is full
                npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(values))
                file.write(values.reshape(-1).data)
        return _MappedSamples(self.name, self.shape, folder.resolve(), self._arrays)


def _received(name: str, shape: Shape, *arrays: NDArray) -> Samples:
    """Dask leaves arrays unaligned in its message, and each `take` would then copy them whole."""
    return Samples(name, shape, *(np.require(array, requirements="A") for array in arrays))


class _MappedSamples(Samples):
    folder: Path

    def __init__(self, name: str, shape: Shape, folder: Path, arrays: tuple[str, ...]) -> None:
        paths = (folder / f"{name}.{array}.npy" for array in arrays)
        super().__init__(name, shape, *(np.asarray(np.load(p, mmap_mode="r")) for p in paths))
        self.folder = folder

    def __reduce__(self) -> tuple[Any, ...]:
        return _MappedSamples, (self.name, self.shape, self.folder, self._arrays)


@dataclass(frozen=True, eq=False)
class Selection:
    """Some rows of a split: what plugins know as `Rows`."""

    samples: Samples
    positions: NDArray[np.int32]

    @property
    def X(self) -> NDArray[np.float32]:
        return self.samples.X.take(self.positions, axis=0)

    @property
    def components(self) -> NDArray[np.float32]:
        return self.samples.components.take(self.positions, axis=0)

    @property
    def y(self) -> NDArray[np.int64 | np.float64]:
        return self.samples.y.take(self.positions)

    @property
    def weights(self) -> NDArray[np.float64] | None:
        if self.samples.weights is None:
            return None
        weights = self.samples.weights.take(self.positions)
        return weights / weights.mean()

    @cached_property
    def key(self) -> str:
        return f"{self.samples.name} {hashlib.sha256(self.positions.tobytes()).hexdigest()[:16]}"

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, which: Any) -> Selection:
        return Selection(self.samples, np.atleast_1d(self.positions[which]))
