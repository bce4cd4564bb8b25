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
from photonas.data.columns import Columns, Encoded
from photonas.data.intake import Intake
from photonas.data.samples import Samples
from photonas.data.tables import as_table
from photonas.errors import InputError
from photonas.networks.blueprint import Shape

ARRAYS = ("shift", "scale", "projection", "offset")
CHUNK_NUMBERS = 2**20


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """samples = (raw − shift) / scale, and components = samples · projection + offset.

    A table is standardised by column and images by channel. The projection holds PCA together
    with the standardising of each pixel that precedes it.
    """

    intake: Intake
    classes: list[Any]
    shift: NDArray[np.float64]
    scale: NDArray[np.float64]
    projection: NDArray[np.float32]
    offset: NDArray[np.float32]

    @property
    def sample(self) -> tuple[int, ...]:
        return self.intake.sample

    @property
    def columns(self) -> Columns | None:
        return self.intake.columns

    @property
    def shape(self) -> Shape:
        return Shape(self.sample, len(self.offset), len(self.classes))

    @classmethod
    def fit(cls, X: Any, classes: list[Any], components: int) -> Preprocessor:
        from sklearn.decomposition import PCA
        from sklearn.preprocessing import StandardScaler

        if X.ndim == 2 and not isinstance(X, Encoded):
            X = Encoded.fit(as_table(X, "X"))
        intake = Intake.of(X)
        sample, flat = intake.sample, np.asarray(X).reshape(len(X), -1)
        scaler = StandardScaler()
        for chunk in _chunks(flat):
            scaler.partial_fit(flat[chunk].astype(np.float64))
        mean, spread = scaler.mean_, scaler.scale_
        if intake.columns:
            # Scaled to a variance of 1, a rare category would outweigh every other feature.
            spread[intake.columns.indicators] = 0.5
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
            linear = (
                (axes * scales[:, None]).astype(np.float32),
                ((shifts - mean) @ axes).astype(np.float32),
            )
        return cls(intake, classes, shift, scale, *linear)

    def transform(self, X: Any, y: NDArray | None = None, name: str = "new") -> Samples:
        """Raw samples, and their classes' numbers if they have any, ready for a network."""
        raw = self.intake.read(X)
        samples = _standardise(raw, self.shift, self.scale)
        with threadpool_limits(1), np.errstate(invalid="ignore", over="ignore"):
            components = samples.reshape(-1, len(self.projection)) @ self.projection + self.offset
        if len(faulty := np.flatnonzero(~np.isfinite(components).all(1))):
            raise InputError(f"Sample {faulty[0] + 1} holds a value that is far too large.")
        return Samples(
            name, self.shape, samples, components, np.zeros(len(raw), np.int64) if y is None else y
        )

    def save(self, path: Path) -> None:
        notes = {"intake": asdict(self.intake), "classes": self.classes}
        files.write_arrays(path, {name: getattr(self, name) for name in ARRAYS}, notes)

    @classmethod
    def load(cls, path: Path) -> Preprocessor:
        arrays, notes = files.read_arrays(path)
        try:
            return cls(Intake.from_json(notes["intake"]), notes["classes"], **arrays)
        except (KeyError, TypeError) as error:
            raise files.unreadable(path, repr(error)) from error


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
