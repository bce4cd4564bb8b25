"""Every use of what Optuna keeps private. Each has no public way, or one that is too slow.

pyproject.toml pins the versions that these were tested on.
"""

from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.storages import JournalStorage
from optuna.trial import FrozenTrial


def set_user_attr(study: Study, trial: FrozenTrial, name: str, value: Any) -> None:
    """A sampler is given a copy of the trial, and no way to label the stored one."""
    study._storage.set_trial_user_attr(trial._trial_id, name, value)


def contains(distribution: BaseDistribution, value: Any) -> bool:
    """The public way is to build a whole trial, and have that checked."""
    return distribution._contains(distribution.to_internal_repr(value))


class AppendingJournal(JournalStorage):
    _reading = True

    def only_append(self) -> None:
        """Optuna would read each new trial back, and keep 9 kB for it. Their ids are now void."""
        self._reading = False
        self._replay_result._last_created_trial_id_by_this_process = -1

    def _sync_with_backend(self) -> None:
        if self._reading:
            super()._sync_with_backend()


def sql_tables() -> Any:
    """`Study.add_trial` takes two statements for each gene. These allow a few for many trials."""
    from optuna.storages._rdb import models

    return models
