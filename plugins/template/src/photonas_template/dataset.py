"""A dataset: a function from the user's --data-dir, or None, to raw samples and labels."""

from pathlib import Path

import numpy as np

from photonas import Dataset


def spirals(data_dir: Path | None) -> Dataset:
    """Three interleaved arms. photonas splits and standardises them."""
    rng = np.random.default_rng(0)  # a run resumes only on the same data
    arm = np.arange(600) % 3
    radius = rng.uniform(0.1, 1, len(arm))
    angle = 2 * np.pi * arm / 3 + 5 * radius + rng.normal(0, 0.2, len(arm))
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return Dataset(points, np.array(["red", "green", "blue"])[arm])
