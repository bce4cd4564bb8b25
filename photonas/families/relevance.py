"""How much each feature says about the target by itself.

Where a table has far more columns than rows, a network learns the rows by heart from the columns
that are only noise. Fixed factors that silence those columns prevent that.
"""

import numpy as np
from numpy.typing import NDArray

KEPT = 0.02
"""The share of the columns of pure noise that pass."""
LEAST = 32
"""So many columns pass in any case."""


def factors(X: NDArray, strata: NDArray) -> NDArray:
    """One for each column of X, with a mean square of 1. It grows with the column's F ratio."""
    from scipy import stats

    _, strata, counts = np.unique(strata, return_inverse=True, return_counts=True)
    freedom = len(counts) - 1, len(X) - len(counts)
    if min(freedom) < 1 or X.shape[1] <= LEAST:
        return np.ones(X.shape[1])
    centred = X - X.mean(0, dtype=float)
    sums = np.stack([centred[strata == each].sum(0) for each in range(len(counts))])
    between = (sums**2 / counts[:, None]).sum(0)
    within = np.maximum((centred**2).sum(0) - between, 1e-12)
    ratios = between / freedom[0] / (within / freedom[1])
    threshold = min(stats.f.isf(KEPT, *freedom), np.sort(ratios)[-LEAST - 1])
    squares = np.maximum(1 - threshold / np.maximum(ratios, 1e-12), 0) * (ratios > 0)
    return np.sqrt(squares / squares.mean()) if squares.any() else np.ones(X.shape[1])
