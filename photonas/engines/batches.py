"""An epoch's minibatches. Their order and their noise depend on the seed and the epoch alone."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from photonas.data.samples import Selection
from photonas.engines import watchdog
from photonas.engines.genes import TrainingGenes


class Batch(NamedTuple):
    """`targets` are as the task's loss takes them, and `weights` say how much each row counts."""

    samples: Tensor
    components: Tensor
    targets: NDArray
    weights: NDArray


GATHERED_NUMBERS = 2**17
"""Rows are gathered many batches at a time, but few enough to stay in the cache."""

# At strength 1: the largest rotation in radians, change of scale, and shift as a share of the side.
ROTATION, ZOOM, SHIFT = math.radians(10), 0.1, 0.07
JITTER = 0.3
"""At strength 1: the noise on a table's features, in their standard deviations."""


def count(rows: int, size: int) -> int:
    """Steps in an epoch. A last batch of one row is left out, since BatchNorm needs two."""
    return rows // size + (rows % size > 1)


def epoch(
    rows: Selection,
    targets: NDArray,
    weights: NDArray,
    size: int,
    genes: TrainingGenes,
    seed: tuple[int, int],
) -> Iterator[Batch]:
    """`seed` is the training's, and the number of the epoch."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(rows))[: count(len(rows), size) * size]
    span = size * max(GATHERED_NUMBERS // (size * math.prod(rows.samples.shape.sample)), 1)
    for start in range(0, len(order), span):
        chosen = order[start : start + span]
        part, its_targets, its_weights = rows[chosen], targets[chosen], weights[chosen]
        samples, components = torch.from_numpy(part.X), torch.from_numpy(part.components)
        if not rows.samples.shape.images:
            for values in (samples.numpy(), components.numpy()):
                add_noise(values, genes, rng)
        elif genes.augment:
            samples = warp(samples, genes.augment, rng)
        pairs = zip(samples.split(size), components.split(size), strict=True)
        for position, pair in enumerate(pairs):
            watchdog.beat()
            batch = slice(position * size, (position + 1) * size)
            yield Batch(*pair, its_targets[batch], its_weights[batch])


def add_noise(values: NDArray, genes: TrainingGenes, rng: np.random.Generator) -> None:
    """In place, to rows of a table. A cell that is swapped gets another row's value."""
    if genes.swap_noise:
        rows, columns = np.nonzero(rng.random(values.shape, np.float32) < genes.swap_noise)
        values[rows, columns] = values[rng.integers(len(values), size=len(rows)), columns]
    if genes.augment:
        values += JITTER * genes.augment * rng.standard_normal(values.shape, np.float32)


def warp(images: Tensor, strength: float, rng: np.random.Generator) -> Tensor:
    """A small random rotation, zoom and shift of each (H, W, C) image."""
    angle, zoom, right, down = rng.uniform(-strength, strength, (len(images), 4)).T
    cos, sin = (1 + ZOOM * zoom) * [np.cos(ROTATION * angle), np.sin(ROTATION * angle)]
    aspect = images.shape[1] / images.shape[2]
    matrices = np.stack(
        [cos, -sin * aspect, 2 * SHIFT * right, sin / aspect, cos, 2 * SHIFT * down], 1
    )
    planes = images.permute(0, 3, 1, 2)
    theta = torch.from_numpy(matrices).float().view(-1, 2, 3)
    grid = torch.nn.functional.affine_grid(theta, list(planes.shape), align_corners=False)
    warped = torch.nn.functional.grid_sample(
        planes, grid, padding_mode="border", align_corners=False
    )
    return warped.permute(0, 2, 3, 1).contiguous()
