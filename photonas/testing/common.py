"""What the checks share: small data, and small runs with the thing under test."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from photonas.contracts import (
    Dataset,
)
from photonas.errors import PhotonasError
from photonas.hookspecs import hookimpl
from photonas.runs.run import Run
from photonas.space import PAPER_SPACE

NAME = "under-test"
GENOME = {name: gene.options[0] for name, gene in PAPER_SPACE.items()}


@dataclass
class Offer:
    """A plugin that offers one thing, under `NAME`."""

    encoder: Any = None
    proxy: Any = None
    family: Any = None

    @hookimpl
    def photonas_encoders(self) -> Mapping[str, Any]:
        return {NAME: self.encoder} if self.encoder else {}

    @hookimpl
    def photonas_fitness_proxies(self) -> Mapping[str, Any]:
        return {NAME: self.proxy} if self.proxy else {}

    @hookimpl
    def photonas_families(self) -> Mapping[str, Any]:
        return {NAME: self.family} if self.family else {}


def blobs(*shape: int) -> Dataset:
    """Three overlapping blobs."""
    labels = np.arange(120) % 3
    rng = np.random.default_rng(0)
    return Dataset(rng.normal(size=(3, *shape))[labels] + rng.normal(size=(120, *shape)), labels)


@contextmanager
def small_run(
    command: Callable[..., Run], data: Dataset, plugin: Offer, **options: Any
) -> Iterator[Run]:
    usual = {"workers": 0, "report": False, "progress": False, "preset": "paper", "final_epochs": 1}
    with TemporaryDirectory() as folder:
        try:
            yield command(data, out=folder, plugins=[plugin], **usual | options)
        except PhotonasError as error:
            raise AssertionError(f"A run with it stopped. {error}") from error


def require(condition: Any, message: str) -> None:
    """Unlike `assert`, it also holds under `python -O`."""
    if not condition:
        raise AssertionError(message)
