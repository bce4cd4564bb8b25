"""From raw samples to what a network takes, fitted on the training rows alone."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from photonas import files
from photonas.data.columns import Columns, Encoded
from photonas.data.intake import Intake
from photonas.data.samples import Samples, Shape
from photonas.data.scaling import Taming
from photonas.data.survey import encode_array
from photonas.errors import InputError

LINEAR = ("shift", "scale", "projection", "offset")
CHUNK_NUMBERS = 2**20
NO_VARIANCE = 1e-9
"""Of the total. Rounding in float32 gives a component without variance less than this."""


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """samples = (tamed − shift) / scale, and components = samples · projection + offset.

    A table's gaps are filled and flagged first, and it is standardised by feature. Images are
    standardised by channel. The projection holds PCA together with the standardising of each pixel
    that precedes it.
    """

    intake: Intake
    taming: Taming
    shift: NDArray[np.float64]
    scale: NDArray[np.float64]
    projection: NDArray[np.float32]
    offset: NDArray[np.float32]

    @property
    def sample(self) -> tuple[int, ...]:
        """The shape of a prepared sample. `intake.sample` is that of a raw one."""
        return self.intake.prepared

    @property
    def columns(self) -> Columns | None:
        return self.intake.columns

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.sample, len(self.offset))

    @property
    def arrays(self) -> dict[str, NDArray]:
        """All that another program needs to repeat the preparation."""
        gaps = {"fill": self.columns.fill, "flagged": self.columns.flagged} if self.columns else {}
        return gaps | vars(self.taming) | {name: getattr(self, name) for name in LINEAR}

    @classmethod
    def fit(cls, X: Any, components: int, plain: bool = False) -> Preprocessor:
        """With `plain`, outliers and long tails are left as they are."""
        from sklearn.preprocessing import StandardScaler

        if X.ndim == 2 and not isinstance(X, Encoded):
            X = encode_array(X, plain)
        intake = Intake.of(X)
        sample, raw = intake.prepared, np.asarray(X).reshape(len(X), *intake.sample)
        taming = _taming(raw, intake, plain)
        scaler = StandardScaler()
        for _, chunk in _tamed(raw, intake, taming):
            scaler.partial_fit(chunk.reshape(len(chunk), -1))
        mean, spread = scaler.mean_, scaler.scale_
        if intake.columns:
            # Scaled to a variance of 1, a rare category would outweigh every other feature.
            spread[intake.columns.indicators] = 0.5
            # The mean of a constant is rounded, and so would not take it to zero.
            mean = np.where(taming.low == taming.high, taming.high, mean)
            shift, scale = mean, spread
        else:
            pixels = mean.reshape(-1, sample[-1])
            shift = pixels.mean(0)
            scale = np.sqrt(scaler.var_.reshape(pixels.shape).mean(0) + pixels.var(0))
            scale[taming.low == taming.high] = 1
        standard = _standardised(raw, intake, taming, mean.reshape(sample), spread.reshape(sample))
        with threadpool_limits(1), np.errstate(invalid="ignore"):
            axes = _principal_axes(standard.reshape(len(raw), -1), components)
            del standard
            axes = axes / spread[:, None]
            shifts, scales = (np.broadcast_to(v, sample).ravel() for v in (shift, scale))
            offset = ((shifts - mean) @ axes).astype(np.float32)
            axes *= scales[:, None]
        return cls(intake, taming, shift, scale, axes.astype(np.float32), offset)

    def transform(self, X: Any, y: NDArray | None = None, name: str = "new") -> Samples:
        """Raw samples, and their targets if they have any, ready for a network."""
        raw = self.intake.read(X)
        samples = _standardised(raw, self.intake, self.taming, self.shift, self.scale)
        with threadpool_limits(1), np.errstate(invalid="ignore", over="ignore"):
            components = samples.reshape(-1, len(self.projection)) @ self.projection + self.offset
        if len(faulty := np.flatnonzero(~np.isfinite(components).all(1))):
            raise InputError(f"Sample {faulty[0] + 1} holds a value that is far too large.")
        return Samples(
            name, self.shape, samples, components, np.zeros(len(raw), np.int64) if y is None else y
        )

    def save(self, path: Path) -> None:
        arrays = vars(self.taming) | {name: getattr(self, name) for name in LINEAR}
        files.write_arrays(path, arrays, {"intake": asdict(self.intake)})

    @classmethod
    def load(cls, path: Path) -> Preprocessor:
        arrays, notes = files.read_arrays(path)
        try:
            if "low" in arrays:
                taming = Taming(*(arrays[field.name] for field in fields(Taming)))
            else:  # format 1
                taming = Taming.identity(len(arrays["shift"]))
            return cls(Intake.from_json(notes["intake"]), taming, *(arrays[n] for n in LINEAR))
        except (KeyError, TypeError) as error:
            raise files.unreadable(path, repr(error)) from error


def _taming(raw: NDArray, intake: Intake, plain: bool) -> Taming:
    if not intake.columns:
        channels = [raw[..., i] for i in range(raw.shape[-1])]
        return Taming.of_constants(*np.array([(c.min(), c.max()) for c in channels], float).T)
    if plain:
        filled = intake.columns.without_gaps(raw)
        return Taming.of_constants(filled.min(0), filled.max(0))
    indicators, width = intake.columns.indicators, raw.shape[1]
    own = Taming.fit(raw, indicators[:width])
    flags = np.isnan(raw[:, intake.columns.flagged]).astype(float)
    of_flags = Taming.fit(flags, indicators[width:])
    return Taming(*map(np.append, vars(own).values(), vars(of_flags).values(), strict=True))


def _principal_axes(standard: NDArray, count: int) -> NDArray:
    """(features, components). An axis along which the rows do not vary is zero."""
    from sklearn.decomposition import PCA

    pca = PCA(min(count, *standard.shape), copy=False, random_state=0).fit(standard)
    axes, total = pca.components_.T, pca.explained_variance_.sum()
    # The solver's own small variances are mostly its rounding, so those are measured again.
    for i in np.flatnonzero(~(pca.explained_variance_ > 1e-4 * total)):
        if not (standard @ axes[:, i]).var() > NO_VARIANCE * total:
            axes[:, i] = 0
    return axes


def _tamed(raw: NDArray, intake: Intake, taming: Taming) -> Iterator[tuple[slice, NDArray]]:
    """In float64, where a large offset such as a timestamp's keeps its small differences."""
    size = max(CHUNK_NUMBERS // math.prod(raw.shape[1:]), 1)
    for start in range(0, len(raw), size):
        rows = slice(start, start + size)
        yield rows, taming(intake.columns.without_gaps(raw[rows]) if intake.columns else raw[rows])


def _standardised(
    raw: NDArray, intake: Intake, taming: Taming, shift: NDArray, scale: NDArray
) -> NDArray[np.float32]:
    result = np.empty((len(raw), *intake.prepared), np.float32)
    with np.errstate(over="ignore"):
        for rows, chunk in _tamed(raw, intake, taming):
            result[rows] = (chunk - shift) / scale
    return result
