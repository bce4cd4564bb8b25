"""What the tests of the data layer share."""

import numpy as np
import pandas as pd

from photonas.data.options import DataOptions
from photonas.registry import Registry
from photonas.splits import read_splits

REGISTRY = Registry()


def read(source, fraction=0.0, registry=REGISTRY, **options):
    return read_splits(source, DataOptions(test_fraction=fraction, **options), registry)


def save(path, content):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def noise(rows=400, columns=4, seed=0, **leading):
    """Random measurements and labels, after the `leading` columns."""
    rng = np.random.default_rng(seed)
    measured = {f"x{i}": rng.normal(size=rows).round(3) for i in range(columns)}
    return pd.DataFrame({**leading, **measured, "status": rng.choice(["ill", "well"], rows)})


def features(splits):
    return {column.name: column.kind for column in splits.X.columns.used}
