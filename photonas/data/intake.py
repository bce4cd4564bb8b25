"""From raw samples in any form to the array that a model was trained on."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data import images
from photonas.data.columns import Column, Columns, Encoded
from photonas.data.tables import Table
from photonas.errors import InputError


@dataclass(frozen=True)
class Intake:
    """
    Attributes:
        sample: (features,) or (height, width, channels).
        columns: A table's. None for images.
        resizes: The training images were files, so others are resized as they were.
        peak: The brightest training pixel.
    """

    sample: tuple[int, ...]
    columns: Columns | None = None
    resizes: bool = False
    peak: float = 0.0

    @classmethod
    def of(cls, X: Encoded | images.Decoded | NDArray) -> Intake:
        """The intake of these training samples."""
        if isinstance(X, Encoded):
            return cls(X.shape[1:], X.columns)
        return cls(
            (*X.shape[1:], 1)[:3], None, isinstance(X, images.Decoded), float(np.asarray(X).max())
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Intake:
        columns = stored["columns"] and Columns.from_json(stored["columns"])
        return replace(cls(**stored), sample=tuple(stored["sample"]), columns=columns)

    def read(self, X: Any, source: str = "X") -> NDArray:
        """(N, *sample), not yet standardised."""
        if isinstance(X, Encoded | images.Decoded):
            return X.values
        if images.are_files(X):
            self._check_files(source)
            return images.decode(X, self.sample)
        if self.columns:
            empty = isinstance(X, list) and not X
            return np.empty((0, *self.sample)) if empty else self.columns.encode(X, source)
        if isinstance(X, Table):  # a row of pixels for each image
            used = [
                Column(str(i + 1), i, "number", math.nan) for i in range(math.prod(self.sample))
            ]
            X = Columns([column.name for column in used], False, used, {}).encode(X)
        return images.conform(X, self.sample, self.resizes, source)

    def _check_files(self, source: str) -> None:
        if self.columns:
            raise InputError(f"{source} holds images, and the model was trained on a table.")
        if not self.resizes and not (64 < self.peak <= 255 and self.sample[2] in (1, 3)):
            raise InputError(
                f"{source} holds image files, whose pixels run to 255, and the model was trained "
                f"on arrays of shape {self.sample} that run to {self.peak:g}. Give it such arrays, "
                "as an NPZ file."
            )
