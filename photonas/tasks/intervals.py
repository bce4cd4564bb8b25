"""95% intervals for a score, and for the difference between two models' scores.

A block is a set of test rows that are not independent of each other, such as one patient's. Blocks
are numbered from 0, and `blocks` gives each row's. In most data each row is a block of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.tasks.metric import Metric, Predictions

Z = 1.959963984540054
JACKKNIFE_BLOCKS = 20
"""More blocks are merged into this many. Each costs one more scoring of all the rows, and leaving
out single rows would give a median too narrow an interval."""


@dataclass(frozen=True)
class Difference:
    """How much better one model is than another, with its interval. Above 0 is better."""

    mean: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "no difference"

    def to_json(self) -> dict[str, Any]:
        return {"difference": self.mean, "interval": [self.low, self.high], "verdict": self.verdict}


def wilson(hits: NDArray, weights: NDArray, blocks: NDArray) -> tuple[float, float]:
    """For a weighted share of hits. Unlike the normal approximation, it holds near 1.

    Unequal weights, and rows that go together, count as fewer rows (Kish's effective size).
    """
    share, total = float(np.average(hits, weights=weights)), weights.sum()
    variance = np.square(np.bincount(blocks, weights * (hits - share)) / total).sum()
    if variance:
        rows = min(share * (1 - share) / variance, total**2 / np.square(weights).sum())
    else:
        rows = total**2 / np.square(np.bincount(blocks, weights)).sum()
    centre = (share * rows + Z**2 / 2) / (rows + Z**2)
    half = Z * np.sqrt(rows * share * (1 - share) + Z**2 / 4) / (rows + Z**2)
    return float(max(centre - half, 0)), float(min(centre + half, 1))


def jackknife(
    metric: Metric, targets: NDArray, predictions: Predictions, blocks: NDArray
) -> tuple[float, float]:
    """For any metric, from how its score moves as each block is left out."""
    values = _pseudo_values(metric, targets, predictions, blocks)
    score, margin = metric.score(targets, predictions), _margin(values[None])
    low, high = np.clip([score - margin, score + margin], *metric.limits)
    return float(low), float(high)


def hit_difference(
    first: NDArray, second: NDArray, weights: NDArray, blocks: NDArray
) -> Difference:
    """For shares of hits. Each model's hits are (seeds, rows) or, if it has no seed, (1, rows).

    `weights` have a mean of 1. The rows' margin is Bonett and Price's: one made-up row in favour of
    each model keeps it honest where the two differ on a handful of rows.
    """
    by_row = (first.astype(float) - second) * weights
    scale = (blocks.max() + 1) / len(blocks)
    gains = np.stack([np.bincount(blocks, each) for each in by_row]) * scale
    padded = np.append(gains.mean(0), weights.max() * np.array([1, -1]))
    margin = _with_seeds(gains, Z * padded.std() / np.sqrt(len(padded)))
    low, high = np.clip(padded.mean() + np.array([-margin, margin]), -1, 1)
    return Difference(float(gains.mean()), float(low), float(high))


def jackknife_difference(
    metric: Metric,
    targets: NDArray,
    first: Sequence[Predictions],
    second: Sequence[Predictions],
    blocks: NDArray,
) -> Difference:
    """For any metric. Each model has predictions for each seed or, if it has no seed, one set."""
    means, values = [], []
    for model in (first, second):
        means.append(np.mean([metric.fitness(targets, each) for each in model]))
        values.append(np.stack([_pseudo_values(metric, targets, each, blocks) for each in model]))
    mean, margin = float(means[0] - means[1]), _margin(values[0] - values[1])
    return Difference(mean, mean - margin, mean + margin)


def across_folds(folds: Sequence[Difference], overlap: float) -> Difference:
    """From the difference in each fold. `overlap` is a fold's test rows over its training rows.

    Folds share training rows, so they agree better than new data would. Nadeau and Bengio's
    variance allows for that. A few folds may also agree by chance, so the margin is never less
    than what the test rows alone leave open.
    """
    means, count = np.array([fold.mean for fold in folds]), len(folds)
    between = _student(count) * means.std(ddof=1) * np.sqrt(1 / count + overlap)
    within = np.sqrt(np.nansum([((fold.high - fold.low) / 2) ** 2 for fold in folds])) / count
    mean, margin = float(means.mean()), float(max(between, within))
    return Difference(mean, mean - margin, mean + margin)


def _pseudo_values(
    metric: Metric, targets: NDArray, predictions: Predictions, blocks: NDArray
) -> NDArray:
    """Tukey's: one for each block, whose spread is that of independent draws of the score."""
    merged = blocks % JACKKNIFE_BLOCKS
    count = int(merged.max()) + 1
    if count < 2:
        return np.full(1, np.nan)
    kept = (merged != block for block in range(count))
    without = np.array([metric.score(targets[rows], predictions[rows]) for rows in kept])
    return count * metric.score(targets, predictions) - (count - 1) * without


def _margin(values: NDArray) -> float:
    """Student's, for the mean of (seeds, blocks) values. One block leaves it unknown: NaN."""
    blocks = values.shape[1]
    if blocks < 2:
        return np.nan
    return _with_seeds(values, _student(blocks) * values.mean(0).std(ddof=1) / np.sqrt(blocks))


def _with_seeds(values: NDArray, margin: float) -> float:
    """Widen the blocks' margin by the seeds'.

    Seeds and blocks are crossed random effects: their margins add in squares, less the residual
    that both hold.
    """
    seeds, blocks = values.shape
    if seeds == 1:
        return float(margin)
    by_seed = values.mean(1)
    residuals = values - values.mean(0) - by_seed[:, None] + values.mean()
    within = (residuals**2).sum() / ((seeds - 1) * max(blocks - 1, 1)) / blocks
    extra = _student(seeds) ** 2 * by_seed.var(ddof=1) - Z**2 * within
    return float(np.sqrt(margin**2 + max(extra, 0.0) / seeds))


def _student(count: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, 0.975))
