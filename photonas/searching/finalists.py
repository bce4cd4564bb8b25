"""Ranking the best candidates again. The highest of hundreds of noisy scores is mostly luck.

Each finalist is trained for longer, with fresh seeds, on fresh folds of the training rows. If the
plan leaves the length of the full training open, it is chosen here too. The longest costs the most
and seldom wins, so only the leaders try it, and only if the longest so far is ahead.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from optuna.trial import FrozenTrial

from photonas.data.samples import Selection
from photonas.planning.plan import FOLDS
from photonas.runs.result import Standing
from photonas.searching.session import Session

LEADERS = 2


def rerank(
    session: Session, finalists: Mapping[int, FrozenTrial], checkpoints: Path
) -> list[Standing]:
    """The best first. A finalist that fails in any fold is left out."""
    setup = session.setup

    def badness(standing: Standing) -> float:
        return -standing.merit(setup.score_unit)

    *shorter, longest = setup.plan.finalist_epochs
    title = f"Ranking {len(finalists)} finalists"
    standings = _train(session, finalists.values(), shorter or [longest], checkpoints, title)
    standings.sort(key=badness)
    if shorter and standings and standings[0].epochs == shorter[-1]:
        leaders = [finalists[s.trial] for s in standings if s.epochs == shorter[-1]][:LEADERS]
        title = f"Trying the leaders for {longest} epochs"
        standings += _train(session, leaders, [longest], checkpoints, title)
    return sorted(standings, key=badness)


def _folds(session: Session) -> list[tuple[Selection, Selection]]:
    """At most one for each generation: a short search should be a quick one."""
    plan, rows = session.setup.plan, session.parts.train
    if plan.refine:  # any other fold would validate on rows that the proxy has trained on
        return [(session.parts.proxy_train, session.parts.proxy_validation)]
    folds = session.parts.splitter.folds(FOLDS, (session.setup.settings.seed, 1))
    return [
        (rows[fitted[: plan.finalist_rows]], rows[held[: plan.validation_rows]])
        for fitted, held in folds[: min(plan.finalist_folds, plan.generations)]
    ]


def _train(
    session: Session,
    trials: Iterable[FrozenTrial],
    lengths: Sequence[int],
    checkpoints: Path,
    title: str,
) -> list[Standing]:
    setup, entries, folds = session.setup, list(product(trials, lengths)), _folds(session)
    jobs = [
        replace(
            session.later_job(setup.candidate(trial.params), *fold, epochs),
            seed=setup.settings.seed + 1 + number,
        )
        for trial, epochs in entries
        for number, fold in enumerate(folds)
    ]
    with session.progress.stage(title) as watch:
        outcomes = iter(session.dispatcher.run(jobs, checkpoints, watch=watch))
    standings = []
    for trial, epochs in entries:
        its = [next(outcomes) for _ in folds]
        if not any(outcome.error for outcome in its):
            fitness, loss = np.mean([(o.curve[-1], o.validation_loss[-1]) for o in its], axis=0)
            standings.append(Standing(trial=trial.number, epochs=epochs, metric=fitness, loss=loss))
    return standings
