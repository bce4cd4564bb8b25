"""From the user's data to training rows and a sealed test set."""

from photonas.splits.format_1 import read_format_1_splits
from photonas.splits.reading import read_splits
from photonas.splits.splits import Splits

__all__ = ["Splits", "read_format_1_splits", "read_splits"]
