"""The analyses' statistics, on plain arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats


@dataclass(frozen=True)
class Difference:
    """A mean difference and its 95% interval."""

    mean: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "no difference"


def paired_difference(first: ArrayLike, second: ArrayLike, weights: ArrayLike = 1.0) -> Difference:
    """How much more accurate `first` is than `second`, on new rows and with new seeds.

    Each says which test rows a model got right, as (seeds, rows) or, if it has no seed, (rows,).
    `weights` are the rows' shares in the metric, with a mean of 1.

    Seeds and rows are crossed random effects. The rows' margin is Bonett and Price's: one made-up
    row in favour of each model keeps it honest where the two differ on a handful of rows. The
    seeds' margin is Student's. The two add in squares, less the residual that both hold.
    """
    gains = np.atleast_2d((np.asarray(first, float) - np.asarray(second, float)) * weights)
    seeds, rows = gains.shape
    mean, by_row, by_seed = gains.mean(), gains.mean(0), gains.mean(1)
    padded = np.append(by_row, np.max(weights) * np.array([1, -1]))
    z = stats.norm.ppf(0.975)
    margin = z * padded.std() / np.sqrt(len(padded))
    if seeds > 1:
        residuals = gains - by_row - by_seed[:, None] + mean
        within = (residuals**2).sum() / ((seeds - 1) * max(rows - 1, 1)) / rows
        extra = stats.t.ppf(0.975, seeds - 1) ** 2 * by_seed.var(ddof=1) - z**2 * within
        margin = np.sqrt(margin**2 + max(extra, 0.0) / seeds)
    centre = padded.mean()
    return Difference(float(mean), float(max(centre - margin, -1)), float(min(centre + margin, 1)))


def correlations(early: ArrayLike, final: ArrayLike) -> tuple[float | None, float | None]:
    """Pearson's and Spearman's. None with under three values, or where either side is constant."""
    early, final = np.asarray(early), np.asarray(final)
    if len(early) < 3 or not np.ptp(early) or not np.ptp(final):
        return None, None
    return float(stats.pearsonr(early, final)[0]), float(stats.spearmanr(early, final)[0])


def class_cosines(vectors: NDArray, labels: NDArray) -> tuple[NDArray, NDArray]:
    """The classes that occur, and the cosines between their mean vectors."""
    classes = np.unique(labels)
    means = _unit(np.stack([vectors[labels == each].mean(0, dtype=float) for each in classes]))
    return classes, means @ means.T


def row_cosines(first: NDArray, second: NDArray) -> NDArray:
    """Each row's cosine with its partner, after the longer is cut to the shorter."""
    size = min(first.shape[1], second.shape[1])
    return (_unit(first[:, :size]) * _unit(second[:, :size])).sum(1)


def linear_cka(first: NDArray, second: NDArray) -> float | None:
    """Centred kernel alignment: 1 if one is the other rotated and scaled. None for a constant."""
    x, y = (each - each.mean(0, dtype=float) for each in (first, second))
    scale = np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y)
    return float(np.linalg.norm(x.T @ y) ** 2 / scale) if scale else None


def _unit(rows: NDArray) -> NDArray:
    return rows / np.maximum(np.linalg.norm(rows.astype(float), axis=1, keepdims=True), 1e-300)
