"""A copy of the study in a SQL database. The search never waits for it, except at its end."""

import json
import logging
import random
import threading
import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql
from optuna.distributions import distribution_to_json
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial
from sqlalchemy.orm import Session

from photonas.errors import InputError, PhotonasError, missing_extra
from photonas.optuna_private import sql_tables
from photonas.runs.journal import open_study

OUTAGE_SECONDS = 30.0
"""How long a run that has ended waits for a database that does not answer."""
BATCH = 500
POSTGRES = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "20000"}
"""Without these, libpq waits for minutes on a host that has gone."""

models = sql_tables()
log = logging.getLogger("photonas")


def open_database(text: str) -> RDBStorage:
    url = _parse(text)
    # Runs that start together on an empty database race to create its tables.
    for tries_left in range(4, -1, -1):
        try:
            return RDBStorage(
                url.render_as_string(hide_password=False), engine_kwargs={"pool_pre_ping": True}
            )
        except Exception as error:
            if isinstance(error, ImportError) and url.drivername == "postgresql+psycopg":
                raise missing_extra("PostgreSQL", "postgres") from None
            cause = _cause(error)
            if not (tries_left and ("already exists" in cause or "duplicate key" in cause)):
                break
        time.sleep(random.uniform(0.1, 0.5))
    raise InputError(
        f"Cannot open the storage {url.set(query={})}: {cause}. "
        "Check the URL, and that its server is running."
    )


def _parse(text: str) -> sql.URL:
    try:
        url = sql.make_url(text)
    except sql.exc.ArgumentError, ValueError:
        raise InputError("--storage takes a database URL, such as sqlite:///studies.db.") from None
    # The rest of such a password would be taken for the host, and sent to the name server.
    if url.password is not None and text.count("@") > 1 + (url.username or "").count("@"):
        raise InputError("In --storage, write an @ as %40, except the one before the host.")
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if url.drivername.startswith("postgresql+psycopg"):
        url = url.set(query=POSTGRES | dict(url.query))
    return url


def _cause(error: BaseException) -> str:
    """The driver's own words, without SQLAlchemy's statement and parameters."""
    while error.__cause__:
        error = error.__cause__
    return str(error).strip().partition("\n")[0].rstrip(".")


class DatabaseMirror:
    """Follows a growing list of trials, in a thread that outlasts a restart of the database."""

    def __init__(self, database: RDBStorage, objectives: dict[str, str], name: str) -> None:
        self._database, self._name, self._objectives = database, name, objectives
        self._changed = threading.Condition()
        self._trials: Sequence[FrozenTrial] = ()
        self._copied = 0
        self._failure: str | None = None
        self._closed = False
        self.seconds = 0.0
        """The processor time that copying has taken."""
        threading.Thread(target=self._follow, daemon=True).start()

    def extend_to(self, trials: Sequence[FrozenTrial]) -> None:
        with self._changed:
            self._trials = tuple(trials)
            self._changed.notify_all()

    def wait(self) -> None:
        """Until the database has every trial, or has taken none for `OUTAGE_SECONDS`."""
        with self._changed:
            while (before := self._copied) < len(self._trials):
                if not self._changed.wait_for(lambda: self._copied > before, OUTAGE_SECONDS):
                    raise PhotonasError(
                        f"The storage does not take the trials: {self._failure or 'no answer'}. "
                        "The run's folder has them all. Repeat the command to copy them."
                    )

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _follow(self) -> None:
        study_id = None
        while self._await_work():
            try:
                if study_id is None:
                    open_study(self._database, self._name, self._objectives)
                    study_id = self._database.get_study_id_from_name(self._name)
                copied = _append(self._database.engine, study_id, self._trials)
            except Exception as error:
                if not self._failure:
                    log.warning("The storage failed, and the search goes on: %s.", _cause(error))
                study_id, self._failure = None, _cause(error)
                time.sleep(0.5)
            else:
                with self._changed:
                    self._copied, self._failure, self.seconds = copied, None, time.thread_time()
                    self._changed.notify_all()
        self._database.engine.dispose()

    def _await_work(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._copied < len(self._trials))
            return not self._closed


def _append(engine: sql.Engine, study_id: int, trials: Sequence[FrozenTrial]) -> int:
    """Add the next trials that the database lacks, and return how many it then has.

    It counts first, since a commit that seemed to fail may have held.
    """
    with Session(engine) as session, session.begin():
        models.StudyModel.find_or_raise_by_id(study_id, session, for_update=True)
        first = session.query(models.TrialModel).filter_by(study_id=study_id).count()
        new = trials[first : first + BATCH]
        heads = [
            models.TrialModel(
                study_id=study_id,
                number=trial.number,
                state=trial.state,
                datetime_start=trial.datetime_start,
                datetime_complete=trial.datetime_complete,
            )
            for trial in new
        ]
        session.add_all(heads)
        session.flush()
        tables: dict[Any, list[dict[str, Any]]] = {}
        for head, trial in zip(heads, new, strict=True):
            for model, rows in _rows(trial).items():
                tables.setdefault(model, []).extend(r | {"trial_id": head.trial_id} for r in rows)
        for model, rows in tables.items():
            if rows:
                session.execute(model.__table__.insert(), rows)
    return first + len(new)


def _rows(trial: FrozenTrial) -> dict[Any, list[dict[str, Any]]]:
    value = models.TrialValueModel.value_to_stored_repr
    step = models.TrialIntermediateValueModel.intermediate_value_to_stored_repr
    attributes = {
        models.TrialUserAttributeModel: trial.user_attrs,
        models.TrialSystemAttributeModel: trial.system_attrs,
    }
    return {
        models.TrialParamModel: [
            {
                "param_name": name,
                "param_value": distribution.to_internal_repr(trial.params[name]),
                "distribution_json": distribution_to_json(distribution),
            }
            for name, distribution in trial.distributions.items()
        ],
        models.TrialValueModel: [
            {"objective": number, "value": stored, "value_type": kind}
            for number, (stored, kind) in enumerate(map(value, trial.values or ()))
        ],
        models.TrialIntermediateValueModel: [
            {"step": epoch, "intermediate_value": stored, "intermediate_value_type": kind}
            for epoch, each in trial.intermediate_values.items()
            for stored, kind in [step(each)]
        ],
        **{
            model: [{"key": key, "value_json": json.dumps(each)} for key, each in values.items()]
            for model, values in attributes.items()
        },
    }
