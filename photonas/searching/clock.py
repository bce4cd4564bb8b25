"""Keeping to `--time-limit`. How long work will take is foreseen from the work done so far."""

import math
import time

from photonas.planning.plan import FOLDS, Plan
from photonas.searching.finalists import most_epochs
from photonas.searching.session import Session

ALONE = 1.5
"""A candidate that trains alone takes so many times as long as its share of a stack."""
SPARE = 0.05
"""The share of the limit that is left for testing and saving the model."""


class Clock:
    """`started` is by `time.perf_counter`. Without a limit there is time for everything."""

    def __init__(self, session: Session, started: float) -> None:
        self._session, self._dispatcher = session, session.dispatcher
        self._end = started + (1 - SPARE) * (session.setup.settings.time_limit or math.inf)
        self._before = self._dispatcher.rows, self._dispatcher.busy

    def has_time_for_a_generation(self, last_seconds: float) -> bool:
        return last_seconds + self._ending(self._session.setup.plan) <= self._left

    def cuts(self) -> dict[str, int]:
        """The budgets to lower, so that the rest ends in time. The least useful work goes first."""
        plan = self._session.setup.plan
        one_length = {"final_epochs": plan.final_epochs}
        for cuts in ({}, one_length, one_length | {"finalists": 0}):
            if (seconds := self._ending(plan.with_budgets(cuts))) <= self._left:
                return cuts
        share = max(self._left, 0) / seconds if seconds else 1
        return {"finalists": 0, "final_epochs": max(int(share * plan.final_epochs), 1)}

    @property
    def _left(self) -> float:
        return self._end - time.perf_counter()

    def _ending(self, plan: Plan) -> float:
        """The seconds that the finalists and the full training take at most."""
        dispatcher, rows = self._dispatcher, len(self._session.parts.train)
        trained, busy = dispatcher.rows - self._before[0], dispatcher.busy - self._before[1]
        for_a_row = busy / max(trained, 1)
        chooses = plan.finalists and plan.choose_epochs
        full = ALONE * rows * (max(plan.finalist_epochs) if chooses else plan.final_epochs)
        race = most_epochs(plan) * min(rows - rows / FOLDS, plan.finalist_rows)
        return for_a_row * (full + race / min(dispatcher.workers.size, 4))
