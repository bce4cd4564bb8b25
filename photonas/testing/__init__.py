"""Conformance tests for plugins. A check that fails raises AssertionError, and says why.

@pytest.mark.parametrize("check", photonas.testing.checks(my_plugin), ids=str)
def test_conformance(check):
    check()
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from photonas.errors import unknown
from photonas.registry import is_reader, offers, plugin_name
from photonas.testing.datasets import check_dataset, check_refusal, dataset_reader
from photonas.testing.encoders import check_encoder
from photonas.testing.families import check_family, check_metric
from photonas.testing.proxies import check_proxy
from photonas.testing.timing import check_timing_backend

__all__ = [
    "Check",
    "check_dataset",
    "check_encoder",
    "check_family",
    "check_metric",
    "check_proxy",
    "check_timing_backend",
    "checks",
]


@dataclass(frozen=True)
class Check:
    """The conformance test of one thing that a plugin offers. Call it to run it."""

    kind: str
    name: str
    value: Any
    path: Path | None = None

    def __repr__(self) -> str:
        return f"{self.kind}:{self.name}"

    def __call__(self) -> None:
        reader, value = is_reader(self.name), self.value
        if reader:
            value = dataset_reader(value, self.name) if self.kind == "dataset" else value
            check_refusal(value, self.name)
            if self.path is None:
                return
        if self.kind == "dataset":
            check_dataset(value, self.path)
        elif self.kind == "qpu":
            check_timing_backend(value(self.path) if reader else value)
        elif self.kind == "encoder":
            check_encoder(value)
        elif self.kind == "family":
            check_family(value)
        elif self.kind == "metric":
            check_metric(value)
        else:
            check_proxy(value)


def checks(plugin: object, paths: Mapping[str, str | os.PathLike] | None = None) -> list[Check]:
    """A check for each thing that a plugin module or object offers, installed or not.

    `paths` gives, by name, a dataset's `data_dir` or an example file for a reader such as ".mat".
    A reader without one is only asked to refuse a damaged file.
    """
    found = offers(plugin, plugin_name(plugin))
    names = [name for _, name, _ in found]
    given = {name: Path(path) for name, path in (paths or {}).items()}
    for name in given.keys() - names:
        raise unknown("name in paths", name, names)
    return [Check(kind, name, value, given.get(name)) for kind, name, value in found]
