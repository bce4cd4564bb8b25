"""Standardising and PCA, fitted on the training rows alone."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from photonas import files
from photonas.data.samples import Samples
from photonas.data.tables import Columns
from photonas.errors import InputError
from photonas.model.blueprint import Shape

ARRAYS = ("shift", "scale", "projection", "offset")
CHUNK_NUMBERS = 2**20


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """samples = (raw − shift) / scale, and components = samples · projection + offset.

    A table is standardised by column and images by channel. The projection holds PCA together
    with the standardising of each pixel that precedes it.
    """

    sample: tuple[int, ...]
    classes: list[Any]
    columns: Columns | None
    shift: NDArray[np.float64]
    scale: NDArray[np.float64]
    projection: NDArray[np.float32]
    offset: NDArray[np.float32]

    @property
    def shape(self) -> Shape:
        return Shape(self.sample, len(self.offset), len(self.classes))

    @classmethod
    def fit(cls, X: Any, classes: list[Any], components: int) -> Preprocessor:
        from sklearn.decomposition import PCA
        from sklearn.preprocessing import StandardScaler

        columns = Columns.fit(X) if X.ndim == 2 else None
        raw = columns.encode(X) if columns else X.reshape(*X.shape[:3], -1)
        sample, flat = raw.shape[1:], raw.reshape(len(raw), -1)
        scaler = StandardScaler()
        for chunk in _chunks(flat):
            scaler.partial_fit(flat[chunk].astype(np.float64))
        mean, spread = scaler.mean_, scaler.scale_
        if columns:
            shift, scale = mean, spread
        else:
            pixels = mean.reshape(-1, sample[-1])
            shift = pixels.mean(0)
            scale = np.sqrt(scaler.var_.reshape(pixels.shape).mean(0) + pixels.var(0))
            scale[scale == 0] = 1
        with threadpool_limits(1), np.errstate(invalid="ignore"):
            pca = PCA(min(components, *flat.shape), copy=False, random_state=0)
            axes = pca.fit(_standardise(flat, mean, spread)).components_.T / spread[:, None]
            shifts, scales = (np.broadcast_to(v, sample).ravel() for v in (shift, scale))
            linear = (axes * scales[:, None]).astype(np.float32), ((shifts - mean) @ axes).astype(np.float32)
        return cls(sample, classes, columns, shift, scale, *linear)

    def transform(self, X: Any, y: NDArray | None = None, name: str = "new") -> Samples:
        """Raw samples, and their classes' numbers if they have any, ready for a network."""
        raw = self.columns.encode(X) if self.columns else self._images(np.asarray(X))
        samples = _standardise(raw, self.shift, self.scale)
        with threadpool_limits(1):
            components = samples.reshape(-1, len(self.projection)) @ self.projection + self.offset
        if len(faulty := np.flatnonzero(~np.isfinite(components).all(1))):
            raise InputError(f"Sample {faulty[0] + 1} holds a value that is NaN, infinite or far too large.")
        return Samples(name, self.shape, samples, components, np.zeros(len(raw), np.int64) if y is None else y)

    def _images(self, X: NDArray) -> NDArray:
        accepted = {self.sample, (math.prod(self.sample),)} | ({self.sample[:2]} if self.sample[2] == 1 else set())
        if X.shape[1:] not in accepted:
            raise InputError(f"The model takes images of shape (N, {', '.join(map(str, self.sample))}), not {X.shape}.")
        return X.reshape(len(X), *self.sample)

    def save(self, path: Path) -> None:
        columns = asdict(self.columns) if self.columns else None
        notes = {"sample": self.sample, "classes": self.classes, "columns": columns}
        files.write_arrays(path, {name: getattr(self, name) for name in ARRAYS}, notes)

    @classmethod
    def load(cls, path: Path) -> Preprocessor:
        arrays, notes = files.read_arrays(path)
        columns = Columns(**notes["columns"]) if notes["columns"] else None
        return cls(tuple(notes["sample"]), notes["classes"], columns, **arrays)


def _chunks(rows: NDArray) -> list[slice]:
    size = max(CHUNK_NUMBERS // math.prod(rows.shape[1:]), 1)
    return [slice(start, start + size) for start in range(0, len(rows), size)]


def _standardise(raw: NDArray, shift: NDArray, scale: NDArray) -> NDArray[np.float32]:
    """In float64, where a large offset such as a timestamp's keeps its small differences."""
    result = np.empty(raw.shape, np.float32)
    with np.errstate(over="ignore"):
        for chunk in _chunks(raw):
            result[chunk] = (raw[chunk] - shift) / scale
    return result
