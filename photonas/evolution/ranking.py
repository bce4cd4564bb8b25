"""The order of merit among finished trials."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState


def best_first(
    trials: Sequence[FrozenTrial], directions: Sequence[StudyDirection]
) -> list[FrozenTrial]:
    """The trials that have a value, from best to worst. Of two equals, the earlier wins.

    Trials that keep their constraints come first. A pruned trial's value is from a shorter
    training, so it ranks behind every trial that got further.
    """
    scored = [trial for trial in trials if trial.values is not None]
    signs = [1 if direction == StudyDirection.MINIMIZE else -1 for direction in directions]
    tiers: dict[tuple[float, float], list[FrozenTrial]] = {}
    for trial in scored:
        violation = sum(max(excess, 0.0) for excess in trial.constraints.values())
        reached = np.inf if trial.state == TrialState.COMPLETE else trial.last_step or 0
        tiers.setdefault((violation, -reached), []).append(trial)
    ranked = []
    for _, tier in sorted(tiers.items()):
        losses = np.array([trial.values for trial in tier]) * signs
        order = losses[:, 0].argsort(kind="stable") if len(signs) == 1 else _pareto_order(losses)
        ranked += [tier[position] for position in order]
    return ranked


def _pareto_order(losses: NDArray) -> list[int]:
    """Front by front and, within one, the least crowded first (Deb et al., NSGA-II)."""
    left, right = losses[:, None], losses[None]
    dominates = np.asarray((left <= right).all(-1) & (left < right).any(-1))
    remaining = np.arange(len(losses))
    order: list[int] = []
    while len(remaining):
        beaten = dominates[np.ix_(remaining, remaining)].any(0)
        front = remaining[~beaten]
        order += front[np.argsort(-_room(losses[front]), kind="stable")].tolist()
        remaining = remaining[beaten]
    return order


def _room(losses: NDArray) -> NDArray:
    """Each point's distance to its neighbours on the front. A repeated point has none."""
    points, first = np.unique(np.nan_to_num(losses) / 2, axis=0, return_index=True)
    room = np.zeros(len(losses))
    for column in points.T:
        order = column.argsort(kind="stable")
        gaps = (column[order[2:]] - column[order[:-2]]) / (np.ptp(column) or 1.0)
        room[first[order[1:-1]]] += gaps
        room[first[order[[0, -1]]]] = np.inf
    return room
