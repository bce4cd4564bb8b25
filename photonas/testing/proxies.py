"""The check of a fitness proxy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from photonas import api
from photonas.contracts import (
    Dataset,
    FitnessProxy,
    Rows,
    Score,
    Trainer,
)
from photonas.space import Genome
from photonas.testing.common import GENOME, NAME, Offer, blobs, require, small_run


def check_proxy(proxy: FitnessProxy) -> None:
    """In small real searches it scores in order and repeatably, also if a candidate diverges."""
    healthy = [
        GENOME | {"lr": lr, "clf_depth": depth} for lr, depth in product((1e-3, 3e-2), (1, 2))
    ]
    candidates = [*healthy, GENOME | {"lr": 1e30, "grad_clip": None}]
    table = blobs(4)
    scores = _scores(proxy, table, candidates)
    _scores(proxy, blobs(4, 4), healthy[:1])  # images, and a generation with one new candidate
    require(
        repr(_scores(proxy, table, candidates)) == repr(scores),  # NaN is not equal to itself
        "The same candidates got other scores. Seed its draws, and keep no state between calls.",
    )
    backwards = _scores(proxy, table, candidates[::-1])[::-1]
    for one, other in zip(scores[: len(healthy)], backwards, strict=False):
        same = one.pruned or other.pruned or math.isclose(one.value, other.value, rel_tol=1e-6)
        require(same, "The scores must follow the candidates' order.")


def _scores(proxy: FitnessProxy, data: Dataset, candidates: list[dict[str, Any]]) -> list[Score]:
    space = {name: list(dict.fromkeys(each[name] for each in candidates)) for name in GENOME}
    budgets = {"population": len(candidates), "generations": 1, "proxy_epochs": 6}
    options = budgets | {"proxy": NAME, "space": space, "initial": candidates}
    try:
        with small_run(api.search, data, Offer(proxy=_Witness(proxy)), **options):
            raise AssertionError("The search never called the proxy.")
    except _Scored as scored:
        return list(scored.args)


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
        require(given == list(candidates), "It changes the candidates that it is given.")
        whole = isinstance(scores, Sequence) and len(scores) == len(given)
        whole = whole and all(isinstance(score, Score) for score in scores)
        require(whole, "It must return a list with one photonas.Score for each candidate.")
        for genome, score in zip(candidates, scores, strict=True):
            if score.error:
                require(math.isnan(score.value), "A candidate with an error needs the value NaN.")
            if genome["lr"] < 1:
                finite = np.isfinite([score.value, *score.curve]).all()
                require(finite, f"A sound candidate got {score}.")
        require(not all(score.pruned for score in scores), "It prunes every candidate.")
        raise _Scored(*scores)
