"""A small analysed run whose names are markup, for the tests of the analyses and the report."""

import csv
import html
import re
import shutil
from functools import cache

from helpers import QUIET, TINY
from sklearn.datasets import make_classification

import photonas
from photonas import analyze

CLASSES = ["$x^$ & $y$", "<b>bold</b>", "=1+2", "猫"]
FILE = "<img src=x onerror=alert(1)> $a$.csv"
OPTIONS = TINY | QUIET | {"preset": "paper", "proxy_epochs": 15, "final_epochs": 20}
HERE = {"workers": 0, "progress": False}
BRIEF = {"population": 2, "generations": 1, "proxy_epochs": 1, "final_epochs": 3}


def analysed(tmp_path_factory):
    """Its folder. Copy it before changing it."""
    return _analysed(tmp_path_factory.getbasetemp() / "analysed")


def evaluated(tmp_path_factory):
    """The folder of a cross-validation on the same data. Copy it before changing it."""
    return _evaluated(tmp_path_factory.getbasetemp() / "evaluated")


def _written(folder):
    folder.mkdir(exist_ok=True)
    X, y = make_classification(
        160, 6, n_informative=4, n_classes=4, n_clusters_per_class=1, random_state=0
    )
    with (folder / FILE).open("w", encoding="utf-8", newline="") as file:
        rows = ([*row, CLASSES[label]] for row, label in zip(X, y, strict=True))
        csv.writer(file).writerows([[*"abcdef", "label"], *rows])
    return folder / FILE


@cache
def _analysed(folder):
    analyze(photonas.search(_written(folder), out=folder / "run", **OPTIONS), **HERE)
    return folder / "run"


@cache
def _evaluated(folder):
    photonas.evaluate(
        _written(folder), out=folder / "out", folds=2, train_rows=20, **BRIEF, **QUIET
    )
    return folder / "out"


def words(path):
    """What a reader sees."""
    text = re.sub(r"<style.*?</style>|<[^>]+>", "", path.read_text("utf-8"), flags=re.S)
    return " ".join(html.unescape(text).split())


def copy(folder, tmp_path, name="run"):
    return shutil.copytree(folder, tmp_path / name)
