"""A table's columns as numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.errors import InputError


@dataclass(frozen=True)
class Columns:
    """What was learnt from the training rows. Its fields are stored as JSON."""

    fill: list[float]

    @classmethod
    def fit(cls, table: Any) -> Columns:
        return cls(np.nanmedian(np.asarray(table, float), axis=0).tolist())

    def encode(self, table: Any) -> NDArray[np.float64]:
        values = np.asarray(table, float)
        if values.ndim != 2 or values.shape[1] != len(self.fill):
            raise InputError(f"The model takes rows of {len(self.fill)} features, not {values.shape}.")
        return np.where(np.isnan(values), self.fill, values)
