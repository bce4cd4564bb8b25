"""A fixed linear map from prepared samples to phases, set by the training rows' range."""

from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from photonas.contracts import Rows

Source = Literal["features", "components"]
MOST_COMPONENTS = 32

_AXES: WeakKeyDictionary[Rows, dict[int, NDArray]] = WeakKeyDictionary()
"""A generation's candidates share their rows."""


def phase_map(rows: Rows, X: NDArray, source: Source, count: int, scale: float) -> list[NDArray]:
    """The weight and bias of a Linear layer, which puts `X` between 0 and `scale` radians.

    Features each fill that range. Principal components fill it together, so each keeps its share.
    If there are fewer than `count`, they are taken again in turn.
    """
    if source == "features":
        axes, low, high = np.eye(X.shape[1]), X.min(0), X.max(0)
    else:
        axes = _principal_axes(rows, X, max(count, MOST_COMPONENTS))[:count]
        values = X @ axes.T
        centre = values.mean(0)
        low, high = centre + (values - centre).min(), centre + (values - centre).max()
    factor = scale / np.where(high > low, high - low, np.inf)
    turns = np.arange(count) % len(axes)
    return [each[turns].astype(np.float32) for each in (axes * factor[:, None], -low * factor)]


def _principal_axes(rows: Rows, X: NDArray, most: int) -> NDArray:
    from sklearn.decomposition import PCA

    known = _AXES.setdefault(rows, {})
    if most not in known:
        known[most] = PCA(min(most, *X.shape), random_state=0).fit(X).components_
    return known[most]
