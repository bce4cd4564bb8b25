"""The built-ins pass `photonas.testing`, and it catches the mistakes that it says it does."""

import math
import threading
from dataclasses import replace
from functools import partial
from importlib.metadata import distribution
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import SHARED_DATA
from torch import nn

import photonas
from photonas import Dataset, Estimate, InputError, testing
from photonas_builtin.datasets import IdxDataset

FOLDERS = {
    "mnist": SHARED_DATA / "mnist",
    "fashion-mnist": Path("/usr/share/datasets/fashion-mnist"),
}
BUILT_IN = [
    check
    for point in distribution("photonas").entry_points.select(group="photonas")
    for check in testing.checks(point.load())
]


@pytest.mark.parametrize("check", BUILT_IN, ids=str)
def test_a_built_in_conforms(check):
    if isinstance(check.value, IdxDataset):
        if not (check.name in FOLDERS and FOLDERS[check.name].is_dir()):
            pytest.skip("its files are not here, and tests download nothing")
        check = replace(check, path=FOLDERS[check.name])
    check()


X, Y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2
CALLS = iter(range(1000))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_built_in_reader_conforms_on_an_example(suffix, tmp_path):
    table, path = pd.DataFrame(X, columns=["a", "b"]).assign(label=Y), tmp_path / f"table{suffix}"
    writers = {".csv": table.to_csv, ".xlsx": table.to_excel, ".parquet": table.to_parquet}
    writers[suffix](path)
    [check] = (each for each in BUILT_IN if each.name == suffix)
    replace(check, path=path)()


@pytest.mark.parametrize(
    ("load", "cause"),
    [
        (lambda _: (X, Y), "must return a photonas.Dataset"),
        (lambda _: Dataset(X + next(CALLS), Y), "different data"),
        (lambda _: Dataset(X, 0 * Y), "would refuse"),
    ],
)
def test_a_faulty_dataset(load, cause):
    with pytest.raises(AssertionError, match=cause):
        testing.check_dataset(load)


def test_a_reader_is_given_a_damaged_file_and_the_example(tmp_path):
    def careful(path):
        try:
            return careless(path)
        except ValueError as error:
            raise InputError(f"{path} is not an array.") from error

    def careless(path):
        return pd.DataFrame(np.load(path), columns=["a", "b", "label"])

    class Readers:
        @photonas.hookimpl
        def photonas_datasets(self):
            return {".npy": careful, ".raw": careless}

    for name, labels in {"good": Y, "bad": 0 * Y}.items():
        np.save(tmp_path / name, np.column_stack([X, labels]))
    first, second = testing.checks(Readers, {".npy": tmp_path / "good.npy"})
    first()
    with pytest.raises(AssertionError, match="must raise a photonas"):
        second()
    with pytest.raises(AssertionError, match="would refuse"):
        testing.checks(Readers, {".npy": tmp_path / "bad.npy"})[0]()
    with pytest.raises(InputError, match=r"Did you mean '\.npy'"):
        testing.checks(Readers, {"npy": tmp_path})


class Apply(nn.Module):
    def __init__(self, function, *_):
        super().__init__()
        self.forward = function


def applying(function):
    return partial(Apply, function)


def sharing(features, scale_init, bias, layers={}):  # noqa: B006
    return layers.setdefault(features, nn.Linear(features, features))


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda *_: torch.tanh, "must return a torch module"),
        (lambda *_, lock=LOCK: nn.Tanh(), "cannot be pickled"),
        (sharing, "share weights"),
        (lambda *_: nn.ReLU(inplace=True), "in place"),
        (applying(lambda x: x.sum(1)), r"maps \(12, 1\) to \(12,\)"),
        (applying(torch.asin), "NaN"),
        (applying(lambda x: x + torch.rand_like(x)), "random in evaluation"),
        (lambda *_: Apply(partial(torch.add, other=next(CALLS))), "torch's seed alone"),
        (applying(lambda x: x - x.mean(0)), "depend on its batch"),
        (lambda *_: Apply(partial(torch.mul, other=torch.rand(1))), "use a buffer"),
        (applying(torch.sign), "No finite gradient"),
        (applying(torch.detach), "No finite gradient"),
    ],
)
def test_a_faulty_encoder(make, cause):
    with pytest.raises(AssertionError, match=cause):
        testing.check_encoder(make)


@pytest.mark.parametrize("make", [lambda *_: nn.Identity(), lambda d, *_: nn.BatchNorm1d(d)])
def test_an_encoder_may_have_no_weights_or_keep_statistics(make):
    assert testing.check_encoder(make) is None


SOUND = Estimate(True, 1.0, 0.0, 1.0, 0.0)


@pytest.mark.parametrize(
    ("estimate", "cause"),
    [
        (lambda c: {"fits": True}, "must return a photonas.Estimate"),
        (lambda c: [SOUND][c.modes // 13], "fits=False"),
        (lambda c: replace(SOUND, prep_ms=math.nan), "prep_ms is nan"),
        (lambda c: replace(SOUND, cost_eur=-1), "cost_eur is -1"),
        (lambda c: replace(SOUND, prep_ms=next(CALLS)), "two answers"),
        (lambda c: replace(SOUND, detection_ms=c.shots * c.survival), "less time"),
        (lambda c: replace(SOUND, spread={"prep": 0.1}), "not a term"),
        (lambda c: replace(SOUND, assumptions="None."), "list of sentences"),
        (lambda c: replace(SOUND, fits=False), "No circuit fits"),
    ],
)
def test_a_faulty_backend(estimate, cause):
    with pytest.raises(AssertionError, match=cause):
        testing.check_timing_backend(SimpleNamespace(estimate=estimate))


def test_a_visibility_in_percent():
    with pytest.raises(AssertionError, match="hom"):
        testing.check_timing_backend(SimpleNamespace(estimate=lambda c: SOUND, hom=92))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda genomes, scores: [s.value for s in scores], "one photonas.Score for each"),
        (lambda genomes, scores: [s for s in scores if not s.error], "one photonas.Score for each"),
        (lambda genomes, scores: [replace(s, value=0.0) for s in scores], "needs the value NaN"),
        (lambda genomes, scores: [replace(s, pruned=True) for s in scores], "prunes every"),
        (lambda genomes, scores: genomes[0].update(lr=0.5) or scores, "changes the candidates"),
        (lambda genomes, scores: [replace(s, loss=next(CALLS)) for s in scores], "no state"),
        (lambda genomes, scores: [photonas.Score(n) for n in range(len(scores))], "order"),
    ],
)
def test_a_faulty_proxy(spoil, cause):
    def score(candidates, train, validation, trainer):
        return spoil(candidates, trainer.fit(candidates, train, validation, epochs=1))

    with pytest.raises(AssertionError, match=cause):
        testing.check_proxy(SimpleNamespace(score=score))
