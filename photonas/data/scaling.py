"""Taming a table's outliers and long tails, before it is standardised.

scikit-learn's scalers either leave an outlier as far out as it was, or change the shape of every
column. Here a column is changed only where its own values call for it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FAR = 12
"""In median distances from the median: 8 standard deviations of a normal distribution."""
LONG_TAIL = 0.01
"""The share of far values above which they are a tail, and no longer a few outliers."""
REACH = 2
"""A value may lie this many times as far from the median as the one before it."""
ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class Taming:
    """x is clipped to [low, high] and, where width > 0, becomes asinh((x − centre) / width).

    Each array has one value for each feature, or for each channel of an image.
    """

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    centre: NDArray[np.float64]
    width: NDArray[np.float64]

    @classmethod
    def identity(cls, count: int) -> Taming:
        return cls(np.full(count, -np.inf), np.full(count, np.inf), *np.zeros((2, count)))

    @classmethod
    def of_constants(cls, least: NDArray, most: NDArray) -> Taming:
        """It only holds a feature that never varied at its value."""
        taming, fixed = cls.identity(len(least)), most - least <= ROUNDING * np.abs(most)
        taming.low[fixed] = taming.high[fixed] = most[fixed]
        return taming

    @classmethod
    def fit(cls, table: NDArray, indicators: NDArray[np.bool_]) -> Taming:
        """`table` has NaN for its gaps. `indicators` marks its features of 0 and 1."""
        taming = cls.identity(table.shape[1])
        for i, column in enumerate(table.T):
            values = column[~np.isnan(column)]
            least, most = (values.min(), values.max()) if len(values) else (0.0, 0.0)
            if most - least <= ROUNDING * abs(most):
                taming.low[i] = taming.high[i] = most
            elif not indicators[i]:
                taming.low[i], taming.high[i], taming.centre[i], taming.width[i] = _fit(values)
        return taming

    def __call__(self, x: NDArray) -> NDArray:
        x = np.clip(x, self.low, self.high)
        if (bent := self.width > 0).any():
            x[..., bent] = np.arcsinh((x[..., bent] - self.centre[bent]) / self.width[bent])
        return x


def _fit(values: NDArray) -> tuple[float, float, float, float]:
    """The mildest form that leaves few values far out: as it is, a logarithm, or two of them."""
    median, offsets, spread = _about_median(values)
    if _is_compact(offsets, spread):
        return *_bounds(median, offsets, spread), 0.0, 0.0
    forms = [(median, spread)]
    if values.min() >= 0:
        forms.insert(0, (0.0, float(np.quantile(values[values > 0], 0.1))))
    for centre, width in forms:
        with np.errstate(over="ignore"):
            bent = np.arcsinh(np.clip((values - centre) / width, -1e300, 1e300))
        median, offsets, spread = _about_median(bent)
        if _is_compact(offsets, spread):
            break
    # On this scale twice as far is a vast step, so the bounds stay near the values themselves.
    low, high = _bounds(median, offsets, spread)
    kept = values[(bent >= low) & (bent <= high)]
    middle = float(np.median(kept))
    low, high = (middle + REACH * (float(end) - middle) for end in (kept.min(), kept.max()))
    return (max(low, 0.0) if values.min() >= 0 else low), high, centre, width


def _about_median(values: NDArray) -> tuple[float, NDArray, float]:
    """The spread leaves out the median's own rows, which are most of a sparse column."""
    median = float(np.median(values))
    offsets = values - median
    distances = np.abs(offsets[offsets != 0])
    return median, offsets, float(np.median(distances)) if len(distances) else 0.0


def _is_compact(offsets: NDArray, spread: float) -> bool:
    return bool(np.mean(np.abs(offsets) > FAR * spread) <= LONG_TAIL)


def _bounds(median: float, offsets: NDArray, spread: float) -> tuple[float, float]:
    return median - REACH * _reach(-offsets, spread), median + REACH * _reach(offsets, spread)


def _reach(offsets: NDArray, spread: float) -> float:
    """The largest offset that is no outlier. An outlier is far, and cut off by a wide gap."""
    far = offsets > FAR * spread
    near = max(float(offsets[~far].max()), spread if far.any() else 0.0)
    steps = np.append(near, np.unique(offsets[far]))
    gaps = np.flatnonzero(steps[1:] > REACH * steps[:-1])
    # Many different values beyond a gap are a second cluster, whose differences may matter.
    gaps = gaps[len(steps) - 1 - gaps <= max(LONG_TAIL * len(offsets), 3)]
    return float(steps[gaps[0]] if len(gaps) else steps[-1])
