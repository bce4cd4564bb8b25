"""Choosing among the best candidates. The highest of many noisy scores is mostly luck.

The finalists are trained again, with fresh seeds, on fresh folds of the training rows. After each
round those that are clearly behind drop out, and close rivals get more folds. Of those that still
cannot be told apart, the cheapest on the device wins, and a start is preferred to a newcomer.
The winner then tries a shorter training or, if that is worse, longer ones while they clearly pay.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from optuna.trial import FrozenTrial

from photonas.contracts import Estimate
from photonas.data.samples import Selection
from photonas.families.job import Job
from photonas.planning.plan import FOLDS, Plan
from photonas.runs.result import Standing, merit
from photonas.searching.session import Session

ROUNDS = 2, FOLDS, 2 * FOLDS
"""The folds that are done by the end of each."""
LENGTH_FOLDS = 3
FIRST_ROUND_REACH = 2
"""Two folds say little, so a finalist survives them within so many standard errors."""
QUICK_MS = 1000
"""Of the device's time for a sample."""


class Entry(NamedTuple):
    trial: int
    epochs: int


class Race:
    """`starts` has the numbers of those finalists that the search started from."""

    def __init__(
        self,
        session: Session,
        finalists: Sequence[FrozenTrial],
        starts: Collection[int],
        checkpoints: Path,
    ) -> None:
        self._session, self._starts, self._checkpoints = session, starts, checkpoints
        self._setup, self._folds = session.setup, folds(session)
        self._candidates = {each.number: self._setup.candidate(each.params) for each in finalists}
        self._scores: dict[Entry, list[tuple[float, float]]] = {}
        """The fitness and the loss on each fold so far."""

    def run(self) -> list[Standing]:
        """The winner first. A finalist that fails in any fold is left out."""
        first = self._setup.plan.finalist_epochs[0]
        rivals = [Entry(trial, first) for trial in self._candidates]
        for count in sorted({min(count, len(self._folds)) for count in ROUNDS}):
            if count > ROUNDS[0] and len(rivals) > 1:
                reach = FIRST_ROUND_REACH if count <= ROUNDS[1] else 1
                rivals = self._close(rivals, reach)[: max(len(rivals) // 2, 2)]
            if len(rivals) > 1 or not self._scores:
                title = f"Ranking {len(rivals)} finalists" if len(rivals) > 1 else "The finalist"
                rivals = self._train(rivals, count, title)
        if not (rivals := rivals or self._furthest()):
            return []
        return self._standings(self._best_length(self._runnable(self._close(rivals)[0])))

    def _runnable(self, winner: Entry) -> Entry:
        """A winner that is slow on the device must lead the best quick one by two errors."""
        quick = [entry for entry in self._ranked() if self._is_quick(entry)]
        if self._is_quick(winner) or not quick:
            return winner
        if not self._train(quick[:1], len(self._scores[winner]), "A quicker circuit"):
            return winner
        count = len(self._scores[winner])
        merits = np.array([self._merits(entry)[:count] for entry in (winner, quick[0])])
        lead = merits[0].mean() - merits[1].mean()
        return winner if lead > 2 * standard_error(merits) else quick[0]

    def _is_quick(self, entry: Entry) -> bool:
        estimate = self._estimate(entry)
        return estimate is None or (estimate.fits and estimate.quantum_ms < QUICK_MS)

    def _estimate(self, entry: Entry) -> Estimate | None:
        """The time is the best case's, since the post-selection rate varies from fit to fit."""
        circuit = self._candidates[entry.trial].describe_circuit()
        return self._setup.qpu.estimate(circuit) if circuit else None

    def _best_length(self, winner: Entry) -> Entry:
        """The shorter needs no margin, since the luck that made the winner is against it."""
        plan, count = self._setup.plan, len(self._scores[winner])
        if plan.shorter_epochs:
            shorter = Entry(winner.trial, plan.shorter_epochs)
            if self._gain(shorter, winner, count)[0] > 0:
                return shorter
        for epochs in plan.finalist_epochs[1:]:
            longer = Entry(winner.trial, epochs)
            gain, error = self._gain(longer, winner, min(count, LENGTH_FOLDS))
            if gain > error:
                winner = longer
            if gain <= 2 * error:  # the next length costs more than all before it
                break
        return winner

    def _close(self, entries: Sequence[Entry], reach: float = 1) -> list[Entry]:
        """Those within `reach` standard errors of the best: the preferred one, then by merit."""
        count = min(len(self._scores[entry]) for entry in entries)
        merits = np.array([self._merits(entry)[:count] for entry in entries])
        means, error = merits.mean(1), standard_error(merits)
        by_merit = np.argsort(-means, kind="stable")

        def within(errors: float) -> list[Entry]:
            return [entries[n] for n in by_merit if means[n] >= means.max() - errors * error]

        preferred = min(within(1), key=self._drawbacks)
        return [preferred, *(entry for entry in within(reach) if entry != preferred)]

    def _gain(self, new: Entry, old: Entry, count: int) -> tuple[float, float]:
        """With its error, on so many folds. By the metric: a longer training may raise the loss."""
        if not self._train([new], count, f"Trying {new.epochs} epochs"):
            return 0, 0
        fitness = np.array([self._scores[entry][:count] for entry in (new, old)])[..., 0]
        return fitness[0].mean() - fitness[1].mean(), standard_error(fitness)

    def _drawbacks(self, entry: Entry) -> tuple[float, ...]:
        if (estimate := self._estimate(entry)) is None:
            return (entry.trial not in self._starts,)
        return not estimate.fits, estimate.quantum_ms, entry.trial not in self._starts

    def _merits(self, entry: Entry) -> list[float]:
        return [merit(*scores, self._setup.score_unit) for scores in self._scores[entry]]

    def _furthest(self) -> list[Entry]:
        """Where all of a round's rivals fail, those who dropped out before are left."""
        most = max(map(len, self._scores.values()), default=0)
        return [entry for entry, scores in self._scores.items() if len(scores) == most]

    def _train(self, entries: Sequence[Entry], count: int, title: str) -> list[Entry]:
        """Bring each to so many folds, and return those that did not fail."""
        jobs: list[tuple[Entry, Job]] = []
        for entry in entries:
            for number in range(len(self._scores.setdefault(entry, [])), count):
                candidate, sides = self._candidates[entry.trial], self._folds[number]
                job = self._session.later_job(candidate, *sides, entry.epochs)
                seed = self._setup.settings.seed + 1 + number
                jobs.append((entry, replace(job, seed=seed, curve=False)))
        with self._session.progress.stage(title) as watch:
            dispatcher = self._session.dispatcher
            outcomes = dispatcher.run([job for _, job in jobs], self._checkpoints, watch=watch)
        for (entry, _), outcome in zip(jobs, outcomes, strict=True):
            if outcome.error:
                self._scores.pop(entry, None)
            elif entry in self._scores:
                self._scores[entry].append((outcome.curve[-1], outcome.validation_loss[-1]))
        return [entry for entry in entries if entry in self._scores]

    def _ranked(self) -> list[Entry]:
        """Those that got furthest first, and then by merit."""

        def place(entry: Entry) -> tuple[float, float]:
            return -len(self._scores[entry]), -float(np.mean(self._merits(entry)))

        return sorted(self._scores, key=place)

    def _standings(self, winner: Entry) -> list[Standing]:
        standings = []
        for entry in sorted(self._ranked(), key=lambda entry: entry != winner):
            (fitness, loss), count = np.mean(self._scores[entry], 0), len(self._scores[entry])
            standings.append(Standing(**entry._asdict(), folds=count, metric=fitness, loss=loss))
        return standings


def standard_error(merits: NDArray) -> float:
    """Of the difference between two rows' means, for (entries, folds). 0 if there is one fold.

    A fold that is hard for all, or an entry that is good on all, adds nothing to it.
    """
    entries, count = merits.shape
    if min(entries, count) < 2:
        return 0.0
    residuals = merits - merits.mean(0) - merits.mean(1, keepdims=True) + merits.mean()
    return math.sqrt(2 * (residuals**2).sum() / ((entries - 1) * (count - 1)) / count)


def folds(session: Session) -> list[tuple[Selection, Selection]]:
    """Each one's training and validation rows. After the first five, the rows are dealt anew."""
    setup, parts = session.setup, session.parts
    plan, rows = setup.plan, parts.train
    if plan.refine:  # any other fold would validate on rows that the proxy has trained on
        return [(parts.proxy_train, parts.proxy_validation)]
    deals = range(1, 1 + math.ceil(plan.most_folds / FOLDS))
    found = [fold for n in deals for fold in parts.splitter.folds(FOLDS, (setup.settings.seed, n))]
    return [
        (rows[fitted[: plan.finalist_rows]], rows[held[: plan.validation_rows]])
        for fitted, held in found[: plan.most_folds]
    ]


def most_epochs(plan: Plan) -> int:
    """All that a race can train, over its finalists and folds."""
    if not plan.finalists:
        return 0
    first, *longer = plan.finalist_epochs
    rivals, total, done = plan.finalists + plan.finalist_starts, 0, 0
    for count in (min(count, plan.most_folds) for count in ROUNDS):
        total += rivals * (count - done) * first
        rivals, done = max(rivals // 2, 2), count
    return total + (first + plan.shorter_epochs) * done + sum(longer) * min(done, LENGTH_FOLDS)
