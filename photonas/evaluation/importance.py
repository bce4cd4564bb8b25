"""Which genes mattered, from the candidates that a search scored."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from optuna.trial import FrozenTrial, TrialState
from scipy.special import fdtrc

from photonas.runs.trials import distinct

SPARE_CANDIDATES = 10
"""The fit needs this many more candidates than it has unknowns."""


class Effect(NamedTuple):
    """`clear`: it passes an F-test at 5%, shared among all the genes."""

    share: float
    clear: bool


def gene_importance(trials: Sequence[FrozenTrial], objective: int = 0) -> dict[str, Effect] | None:
    """For each gene, the share of the variance in rank that no other gene explains (ω²).

    A genetic search carries idle genes along with good ones, so a gene's options are compared with
    all other genes held fixed, in an additive model. Ranks keep a few diverged trainings from
    deciding everything. None if the candidates are too few or all alike.
    """
    scored = [trial for trial in distinct(trials) if trial.values]
    if len(scored) <= SPARE_CANDIDATES:
        return None
    # Fitness after fewer epochs ranks behind all that got further. A time needs no such care.
    merit = [
        (
            np.inf if objective or t.state == TrialState.COMPLETE else t.last_step or 0,
            t.values[objective],
        )
        for t in scored
    ]
    _, place, counts = np.unique(merit, axis=0, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[place.ravel()]
    genes = {name: [trial.params[name] for trial in scored] for name in scored[0].params}
    genes = {name: values for name, values in genes.items() if len(set(map(repr, values))) > 1}
    columns = {name: _options(values) for name, values in genes.items()}
    if len(scored) < _fit(list(columns.values()), ranks)[1] + SPARE_CANDIDATES:
        columns |= {name: _trend(values) for name, values in genes.items() if _are_numbers(values)}
    error, unknowns = _fit(list(columns.values()), ranks)
    if len(counts) < 2 or not columns or len(scored) < unknowns + SPARE_CANDIDATES:
        return None
    spare = len(scored) - unknowns
    chance, total = max(error / spare, 1e-9), len(ranks) * ranks.var()
    effects = {}
    for name in columns:
        worse, fewer = _fit([block for other, block in columns.items() if other != name], ranks)
        gain, terms = max(worse - error, 0.0), unknowns - fewer
        p_value = fdtrc(terms, spare, gain / terms / chance) if terms else 1.0
        share = max((gain - terms * chance) / (total + chance), 0.0)
        effects[name] = Effect(float(share), bool(p_value < 0.05 / len(columns)))
    return dict(sorted(effects.items(), key=lambda item: -item[1].share))


def _options(values: list[Any]) -> NDArray:
    """A column for each option."""
    options, chosen = np.unique(list(map(repr, values)), return_inverse=True)
    return np.eye(len(options))[chosen]


def _trend(values: list[float]) -> NDArray:
    """One column, of each option's place among them, for a search with few candidates."""
    return np.unique(values, return_inverse=True)[1][:, None]


def _are_numbers(values: list[Any]) -> bool:
    return all(isinstance(each, int | float) for each in values)


def _fit(blocks: list[NDArray], target: NDArray) -> tuple[float, int]:
    """Least squares: the squared error, and the number of unknowns."""
    design = np.hstack([np.ones((len(target), 1)), *blocks])
    weights, _, rank, _ = np.linalg.lstsq(design.T @ design, design.T @ target, rcond=1e-10)
    return float(((design @ weights - target) ** 2).sum()), int(rank)
