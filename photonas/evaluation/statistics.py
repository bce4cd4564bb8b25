"""The analyses' statistics, on plain arrays."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats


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
