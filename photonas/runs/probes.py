"""Noticing that a plugin's code is no longer the code that a run was made with.

A run stores no code. It stores probes: what that code gave for some fixed inputs.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from photonas import files
from photonas.contracts import EncoderFactory
from photonas.data.samples import Samples
from photonas.errors import InputError
from photonas.families.family import Candidate, Weights
from photonas.networks import probes
from photonas.networks.parts import Encoding
from photonas.optics.circuit import IDEAL
from photonas.planning.setup import Setup
from photonas.runs.folder import RunFolder

Call = Callable[..., Any]
"""`call(function, *arguments)` runs it here or on a worker."""


def here(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


class EncoderProbes:
    """One for each plugin's encoder, taken once a candidate has trained with it."""

    def __init__(self, folder: RunFolder, setup: Setup, call: Call = here) -> None:
        self._folder, self._encoders, self._call = folder, setup.registry.entries["encoder"], call
        self._stored = files.read_json(folder.probes) if folder.probes.exists() else {}

    def add(self, candidates: Iterable[Candidate]) -> None:
        for part in filter(None, (candidate.encoding() for candidate in candidates)):
            if part.name not in self._stored and not self._encoders[part.name].built_in:
                arguments = part.outputs, part.scale_init, part.bias
                outputs = self._call(_encoder_probe, part.make, *arguments)
                self._stored[part.name] = {"arguments": arguments, "outputs": outputs}
                files.write_json(self._folder.probes, self._stored)

    def check_all(self) -> None:
        for name in self._stored:
            self._check(name)

    def check(self, part: Encoding | None) -> None:
        if part and part.make and part.name in self._stored:
            self._check(part.name)

    def _check(self, name: str) -> None:
        stored = self._stored[name]
        found = self._call(_encoder_probe, self._encoders[name].value, *stored["arguments"])
        _require_same(stored["outputs"], found, f"encoder {name!r}", self._folder)


def model_probe(setup: Setup, candidate: Candidate, weights: Weights, call: Call) -> Any:
    """The saved model's, if its family is a plugin's."""
    if setup.registry.entry("family", setup.settings.family).built_in:
        return None
    return call(_model_probe, candidate.under(IDEAL), weights)


def check_model(stored: Any, found: Any, family: str, folder: RunFolder) -> None:
    if stored is not None:
        _require_same(stored, found or [], f"family {family!r}", folder)


def _require_same(
    stored: Sequence[float], found: Sequence[float], what: str, folder: RunFolder
) -> None:
    if not probes.same(stored, found):
        raise InputError(
            f"The {what} has changed since {folder.name} was made: it gives other outputs for the "
            "same inputs. Restore its code, or search again with another --out."
        )


def _encoder_probe(make: EncoderFactory, features: int, *options: Any) -> list[float]:
    from photonas.draws import own_draws

    with own_draws(0):
        return probes.module_probe(make(features, *options), features)


def _model_probe(candidate: Candidate, weights: Weights) -> list[float]:
    """Empty if the code no longer takes these weights."""
    from photonas.families import fitting

    shape = candidate.shape
    inputs = (
        probes.pattern(probes.ROWS, *shape.sample),
        probes.pattern(probes.ROWS, shape.components),
    )
    rows = Samples("probe", shape, *inputs, np.zeros(probes.ROWS, int)).rows
    try:
        return probes.thinned(
            np.concatenate([x for x, _ in fitting.outputs(candidate, weights, rows)])
        )
    except KeyError, ValueError, RuntimeError:
        return []
