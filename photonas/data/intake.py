"""From raw samples in any form to the array that a model was trained on."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data import images
from photonas.data.columns import Column, Columns, Encoded
from photonas.data.tables import Table
from photonas.errors import InputError

OTHER_SCALE = 4
"""Images that are this many times brighter or darker than any in training have another scale."""
MANY_IMAGES = 16
FEWEST_PIXELS, STRAY_CELLS = 64, 4
"""A table of pixels has so many columns or more. A row's largest cells may be mere outliers."""


@dataclass(frozen=True)
class Intake:
    """
    Attributes:
        sample: (features,) or (height, width, channels).
        columns: A table's. None for images.
        resizes: The training images were files, so others are resized as they were.
        peak: The brightest training pixel. 0 for a table, unless it holds pixels.
        dimmest: The brightest pixel of the darkest training image that is not blank.
    """

    sample: tuple[int, ...]
    columns: Columns | None = None
    resizes: bool = False
    peak: float = 0.0
    dimmest: float | None = None

    @property
    def prepared(self) -> tuple[int, ...]:
        """The shape of a sample once a table's flags for its gaps have joined it."""
        return (self.sample[0] + len(self.columns.flagged),) if self.columns else self.sample

    @classmethod
    def of(cls, X: Encoded | images.Decoded | NDArray) -> Intake:
        """The intake of these training samples."""
        pixels = np.asarray(X)
        if isinstance(X, Encoded) and not _holds_pixels(X):
            return cls(X.shape[1:], X.columns)
        peaks = _peaks(pixels)
        scale = float(np.nanmax(pixels)), float(peaks.min()) if len(peaks) else 0.0
        if isinstance(X, Encoded):
            return cls(X.shape[1:], X.columns, False, *scale)
        return cls((*X.shape[1:], 1)[:3], None, isinstance(X, images.Decoded), *scale)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Intake:
        columns = stored["columns"] and Columns.from_json(stored["columns"])
        return replace(cls(**stored), sample=tuple(stored["sample"]), columns=columns)

    def read(self, X: Any, source: str = "X") -> NDArray:
        """(N, *sample), not yet standardised. A table's gaps are NaN."""
        if isinstance(X, Encoded | images.Decoded):
            return X.values.reshape(len(X), *self.sample)
        if images.are_files(X):
            return self.pixels(X, source)
        if self.columns and isinstance(X, list) and not X:
            return np.empty((0, *self.sample))
        values = self.columns.encode(X, source) if self.columns else self.pixels(X, source)
        self.check_scale(values, source)
        return values

    def pixels(self, X: Any, source: str) -> NDArray:
        """Images in any form, as (N, *sample)."""
        if images.are_files(X):
            self._check_files(source)
            return images.decode(X, self.sample)
        if isinstance(X, Table):  # a row of pixels for each image
            used = [Column(str(i + 1), i, "number") for i in range(math.prod(self.sample))]
            X = Columns([column.name for column in used], False, used, {}).encode(X)
        return images.conform(X, self.sample, self.resizes, source)

    def check_scale(self, pixels: NDArray, source: str) -> None:
        """Refuse images of 0 to 1 after training on 0 to 255, and the reverse."""
        if self.peak > 0 and len(peaks := _peaks(pixels)):
            too_bright = np.median(peaks) > OTHER_SCALE * self.peak
            if too_bright or self._is_too_dark(pixels, peaks):
                raise InputError(
                    f"{source} has pixels that run to {peaks.max():.4g}, and the model was "
                    f"trained on pixels that run to {self.peak:.4g}. Give them on the same scale."
                )

    def _is_too_dark(self, pixels: NDArray, peaks: NDArray) -> bool:
        """A few dark images are not. Many of them are, and so are fractions of one level."""
        dimmest = self.peak if self.dimmest is None else self.dimmest
        many = len(peaks) >= MANY_IMAGES
        if self.peak > 2 * OTHER_SCALE and np.nanmax(pixels) <= 1:
            fractions = pixels.dtype.kind == "f" and bool((pixels % 1 > 0).any())
            return (many or fractions) if dimmest > 1 else (fractions and dimmest == 1)
        return many and peaks.max() <= 255 and dimmest > 255 * OTHER_SCALE

    def _check_files(self, source: str) -> None:
        if self.columns:
            raise InputError(f"{source} holds images, and the model was trained on a table.")
        if not self.resizes and not (64 < self.peak <= 255 and self.sample[2] in (1, 3)):
            raise InputError(
                f"{source} holds image files, whose pixels run to 255, and the model was trained "
                f"on arrays of shape {self.sample} that run to {self.peak:g}. Give it such arrays, "
                "as an NPZ file."
            )


def _holds_pixels(X: Encoded) -> bool:
    """Whether a table is many columns of numbers from 0 to 1, or of whole ones from 0 to 255."""
    if X.shape[1] < FEWEST_PIXELS or X.columns.indicators.any():
        return False
    least, most, some = X.values.min(), X.values.max(), X.values[:1000]
    return bool(least >= 0 and (most <= 1 or (most <= 255 and not (some % 1).any())))


def _peaks(pixels: NDArray) -> NDArray:
    """The brightest pixel of each image that is not blank."""
    if pixels.ndim == 2:
        pieces = np.array_split(pixels, len(pixels) // 1000 + 1)
        place = -1 - STRAY_CELLS
        peaks = np.concatenate([np.partition(piece, place)[:, place].copy() for piece in pieces])
    else:
        peaks = pixels.max(tuple(range(1, pixels.ndim))).astype(float)
    return peaks[peaks > 0]
