"""What the user may say about how the data is read and split."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NONE = "none"
"""As `groups` or `time`, it turns the inference off."""


@dataclass(frozen=True)
class DataOptions:
    """Where an option is None, it is inferred.

    Attributes:
        test: A test set, in any form that the data may have.
        task: "classification" or "regression".
        groups, time: A column's name, or "none".
        drop, keep, categorical: Names of columns.
        image_size: The side that image files are resized to.
        plain: Prepare the samples as the paper does, by standardising alone.
    """

    target: str | None = None
    test: Any = None
    test_fraction: float = 0.2
    data_dir: Path | None = None
    task: str | None = None
    groups: str | None = None
    time: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    image_size: int | None = None
    split_seed: int = 0
    plain: bool = False
