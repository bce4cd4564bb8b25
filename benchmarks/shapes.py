"""Generated tables on which a small model has to be cleverly shaped."""

import numpy as np

import photonas


def spirals(seed: int, rows: int = 2000) -> photonas.Dataset:
    """Three arms of two turns."""
    rng = np.random.default_rng(seed)
    y, radius = np.arange(rows) % 3, rng.uniform(0.1, 1, rows)
    angle = 4 * np.pi * radius + 2 * np.pi * y / 3
    X = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return photonas.Dataset(X + rng.normal(0, 0.01, X.shape), y)


def chequerboard(seed: int, rows: int = 2000) -> photonas.Dataset:
    """5 × 5 squares, turned by 30°."""
    square = np.random.default_rng(seed).uniform(0, 5, (rows, 2))
    cos, sin = np.cos(np.pi / 6), np.sin(np.pi / 6)
    return photonas.Dataset(square @ [[cos, sin], [-sin, cos]], square.astype(int).sum(1) % 2)
