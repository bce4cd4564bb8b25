"""Conformance tests for plugins. A check that fails raises AssertionError, and says why.

@pytest.mark.parametrize("check", photonas.testing.checks(my_plugin), ids=str)
def test_conformance(check):
    check()
"""

from __future__ import annotations

import math
import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import numpy as np

from photonas import api
from photonas.contracts import (
    CircuitDescription,
    Dataset,
    DatasetLoader,
    EncoderFactory,
    Estimate,
    FitnessProxy,
    Rows,
    Score,
    TimingBackend,
    Trainer,
)
from photonas.data import sources
from photonas.data.splits import split
from photonas.errors import InputError, PhotonasError, unknown
from photonas.hookspecs import hookimpl
from photonas.registry import Entry, Registry, is_reader, offers, plugin_name
from photonas.space import PAPER_SPACE, Genome

__all__ = [
    "Check",
    "check_dataset",
    "check_encoder",
    "check_proxy",
    "check_timing_backend",
    "checks",
]

_NAME = "under-test"
_GENOME = {name: gene.options[0] for name, gene in PAPER_SPACE.items()}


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
            value = _dataset_reader(value, self.name) if self.kind == "dataset" else value
            _check_refusal(value, self.name)
            if self.path is None:
                return
        if self.kind == "dataset":
            check_dataset(value, self.path)
        elif self.kind == "qpu":
            check_timing_backend(value(self.path) if reader else value)
        elif self.kind == "encoder":
            check_encoder(value)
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


def check_dataset(load: DatasetLoader, data_dir: Path | None = None) -> None:
    """It returns a `Dataset` that a search accepts, and the same one every time."""
    fingerprints = set()
    for _ in range(2):
        dataset = load(data_dir)
        _require(isinstance(dataset, Dataset), "It must return a photonas.Dataset.")
        try:
            fingerprints.add(split(dataset, "The dataset", 0.2, 0).fingerprint)
        except InputError as error:
            raise AssertionError(f"A search would refuse it. {error}") from error
    _require(len(fingerprints) == 1, "Two calls gave different data, so no run could resume.")


def check_encoder(make: EncoderFactory) -> None:
    """It reaches a worker, and makes modules that are repeatable, can be saved, and train."""
    import torch

    try:
        make = pickle.loads(cloudpickle.dumps(make))
    except Exception as error:
        raise AssertionError(f"It cannot be pickled for a worker: {error}") from error
    with torch.random.fork_rng(devices=[]):
        for features, scale_init, bias in ((1, 0.3, False), (8, 1.5, True)):
            _check_module(make, features, scale_init, bias)
    genome = _GENOME | {"phase_activation": _NAME}
    _run(api.train, _samples(4), _Offer(encoder=make), genome=genome)


def _check_module(make: EncoderFactory, features: int, scale_init: float, bias: bool) -> None:
    import torch

    modules = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        modules.append(make(features, scale_init, bias))
        _require(isinstance(modules[-1], torch.nn.Module), "It must return a torch module.")
    module, twin, other = (each.eval() for each in modules)
    shared = set(map(id, module.parameters())) & set(map(id, twin.parameters()))
    _require(not shared, "Two modules share weights, so candidates would train each other.")

    x = torch.linspace(-3, 3, 12 * features).reshape(12, features)
    given = x.clone()
    with torch.no_grad():
        phases = module(given)
        _require(torch.equal(given, x), "It changes its input in place.")
        _require(phases.shape == x.shape, f"It maps {tuple(x.shape)} to {tuple(phases.shape)}.")
        _require(module(100 * x).isfinite().all(), "Some inputs give NaN or infinite phases.")
        _require(torch.equal(module(x), phases), "It is random in evaluation mode.")
        _require(torch.equal(twin(x), phases), "Its weights must follow torch's seed alone.")
        alone = torch.cat([module(row[None]) for row in x])
        _require(torch.allclose(alone, phases, atol=1e-5), "A row's phases depend on its batch.")
        other.load_state_dict(module.state_dict())
        _require(torch.equal(other(x), phases), "Its state_dict lacks some state: use a buffer.")

    phases = module.train()(x.requires_grad_())
    if phases.requires_grad:
        (phases * torch.randn_like(phases)).sum().backward()
    reached = x.grad is not None and x.grad.isfinite().all() and x.grad.any()
    _require(reached, "No finite gradient reaches its input, so the layers before it cannot learn.")


def check_timing_backend(backend: TimingBackend) -> None:
    """It answers for any circuit, and more shots or a lower survival never take less time."""
    _require(0 <= getattr(backend, "hom", 1) <= 1, "`hom` is a visibility, from 0 to 1.")
    _require(getattr(backend, "phase_error", 0) >= 0, "`phase_error` cannot be negative.")
    fits = False
    for modes, photons in product(range(2, 25), range(1, 13)):
        if photons > modes:
            continue
        circuit = CircuitDescription(modes - 1, modes, photons, shots=1000, survival=0.5)
        estimate = _estimate(backend, circuit)
        _require(estimate == backend.estimate(circuit), "The same circuit got two answers.")
        for harder in (replace(circuit, shots=10_000), replace(circuit, survival=0.05)):
            slower = _estimate(backend, harder).quantum_ms >= estimate.quantum_ms
            _require(slower, f"{harder} takes less time than {circuit}.")
        fits = fits or estimate.fits
    _require(fits, "No circuit fits.")


def _estimate(backend: TimingBackend, circuit: CircuitDescription) -> Estimate:
    try:
        estimate = backend.estimate(circuit)
    except Exception as error:
        raise AssertionError(f"It must answer, with fits=False if need be: {circuit}") from error
    _require(isinstance(estimate, Estimate), "It must return a photonas.Estimate.")
    figures = estimate.terms | {"cost_eur": estimate.cost_eur or 0}
    for name, value in figures.items():
        _require(0 <= value < math.inf, f"{name} is {value} for {circuit}.")
    for name, spread in estimate.spread.items():
        _require(name in estimate.terms, f"`spread` has {name!r}, which is not a term.")
        _require(spread >= 0, f"The spread of {name} is negative.")
    _require(not isinstance(estimate.assumptions, str), "`assumptions` is a list of sentences.")
    return estimate


def check_proxy(proxy: FitnessProxy) -> None:
    """In small real searches it scores in order and repeatably, also if a candidate diverges."""
    healthy = [
        _GENOME | {"lr": lr, "clf_depth": depth} for lr, depth in product((1e-3, 3e-2), (1, 2))
    ]
    candidates = [*healthy, _GENOME | {"lr": 1e30, "grad_clip": None}]
    table = _samples(4)
    scores = _scores(proxy, table, candidates)
    _scores(proxy, _samples(4, 4), healthy[:1])  # images, and a generation with one new candidate
    _require(
        repr(_scores(proxy, table, candidates)) == repr(scores),  # NaN is not equal to itself
        "The same candidates got other scores. Seed its draws, and keep no state between calls.",
    )
    backwards = _scores(proxy, table, candidates[::-1])[::-1]
    for one, other in zip(scores[: len(healthy)], backwards, strict=False):
        same = one.pruned or other.pruned or math.isclose(one.value, other.value, rel_tol=1e-6)
        _require(same, "The scores must follow the candidates' order.")


def _scores(proxy: FitnessProxy, data: Dataset, candidates: list[dict[str, Any]]) -> list[Score]:
    space = {name: list(dict.fromkeys(each[name] for each in candidates)) for name in _GENOME}
    budgets = {"population": len(candidates), "generations": 1, "proxy_epochs": 6}
    options = budgets | {"proxy": _NAME, "space": space, "initial": candidates}
    try:
        _run(api.search, data, _Offer(proxy=_Witness(proxy)), **options)
    except _Scored as scored:
        return list(scored.args)
    raise AssertionError("The search never called the proxy.")


class _Scored(Exception):
    """Ends the search with the proxy's scores: its winner may be the candidate that diverges."""


@dataclass
class _Witness:
    """Stands between a search and the proxy."""

    proxy: FitnessProxy

    def score(
        self, candidates: Sequence[Genome], train: Rows, validation: Rows, trainer: Trainer
    ) -> Sequence[Score]:
        given = [dict(genome) for genome in candidates]
        scores = self.proxy.score(given, train, validation, trainer)
        _require(given == list(candidates), "It changes the candidates that it is given.")
        whole = isinstance(scores, Sequence) and len(scores) == len(given)
        whole = whole and all(isinstance(score, Score) for score in scores)
        _require(whole, "It must return a list with one photonas.Score for each candidate.")
        for genome, score in zip(candidates, scores, strict=True):
            if score.error:
                _require(math.isnan(score.value), "A candidate with an error needs the value NaN.")
            if genome["lr"] < 1:
                finite = np.isfinite([score.value, *score.curve]).all()
                _require(finite, f"A sound candidate got {score}.")
        _require(not all(score.pruned for score in scores), "It prunes every candidate.")
        raise _Scored(*scores)


@dataclass
class _Offer:
    encoder: Any = None
    proxy: Any = None

    @hookimpl
    def photonas_encoders(self) -> Mapping[str, Any]:
        return {_NAME: self.encoder} if self.encoder else {}

    @hookimpl
    def photonas_fitness_proxies(self) -> Mapping[str, Any]:
        return {_NAME: self.proxy} if self.proxy else {}


def _samples(*shape: int) -> Dataset:
    """Three overlapping blobs."""
    labels = np.arange(120) % 3
    rng = np.random.default_rng(0)
    return Dataset(rng.normal(size=(3, *shape))[labels] + rng.normal(size=(120, *shape)), labels)


def _run(command: Callable[..., Any], data: Dataset, plugin: _Offer, **options: Any) -> None:
    quiet = {"workers": 0, "report": False, "progress": False}
    with TemporaryDirectory() as folder:
        options |= {"preset": "paper", "final_epochs": 1, "out": folder, "plugins": [plugin]}
        try:
            command(data, **options, **quiet)
        except PhotonasError as error:
            raise AssertionError(f"A run with it stopped. {error}") from error


def _dataset_reader(read: Callable[[Path], object], name: str) -> Callable[[Path], Dataset]:
    """As a search uses it: a reader may return a table, whose labels the core then takes out."""
    registry = Registry()
    registry.entries["dataset"] = {name: Entry(read, _NAME)}
    return partial(sources.load, registry=registry)


def _check_refusal(read: Callable[[Path], object], name: str) -> None:
    rule = "A damaged file or an empty folder must raise a photonas.InputError that names it."
    with TemporaryDirectory() as folder:
        path = Path(folder, f"damaged{name}")
        path.mkdir() if name == "/" else path.write_bytes(b"\x00\xff\x00 no data")
        try:
            read(path)
        except Exception as error:
            if isinstance(error, InputError) and path.name in str(error):
                return
            raise AssertionError(f"{rule} It raised {error!r}.") from error
    raise AssertionError(rule)


def _require(condition: Any, message: str) -> None:
    """Unlike `assert`, it also holds under `python -O`."""
    if not condition:
        raise AssertionError(message)
