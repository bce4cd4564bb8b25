"""The genomes that a search on a table starts from. benchmarks/portfolio.py chooses them."""

from pathlib import Path
from typing import Any

from photonas import files

FILE = Path(__file__).with_suffix(".json")


def portfolio(task: str) -> list[dict[str, Any]]:
    """The first does best on average. Each later one does well where those before it do not."""
    return files.read_json(FILE)[task]
