"""optuna-dashboard on one run, with its convergence plot and its report."""

import io
import json
import re
import threading
import uuid
from collections.abc import Iterable
from contextlib import suppress
from socketserver import ThreadingMixIn
from typing import Any
from urllib.parse import parse_qs
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import optuna_dashboard
from optuna.storages import JournalStorage
from optuna.trial import FrozenTrial

from photonas.errors import InputError, PhotonasError
from photonas.evaluation.importance import gene_importance
from photonas.report import standings
from photonas.report.history import generations
from photonas.runs.journal import backend, open_journal
from photonas.runs.run import Run, snapshot
from photonas.wording import counted

HOSTS = ("127.0.0.1", "localhost")
STUDY = re.compile(r"(/api/studies|/dashboard/studies|/artifacts|/csv)/(\d+)(.*)")
REMADE = "This run was deleted and made again. Reload the page."


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


def open_server(run: Run, port: int) -> WSGIServer:
    """The dashboard has no login, so it listens on loopback alone."""
    application = _Application(run)
    try:
        return make_server("127.0.0.1", port, application, _Server, _QuietHandler)
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
        ) from error


class _Application:
    """The dashboard, less what would change the run: renaming or deleting its study loses it.

    A page keeps the trials that it has seen, by the study's number. So a run that is made again in
    the same folder gets the next number, though its journal calls it study 0 too.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._lock = run, threading.Lock()
        self._served = _Served(run, 0)

    def __call__(self, environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"].rstrip("/")

        def answer(status: str, kind: str, body: str, *headers: tuple[str, str]) -> list[bytes]:
            respond(status, [("Content-Type", f"{kind}; charset=utf-8"), *headers])
            return [body.encode()]

        def refuse(reason: str, status: str = "403 Forbidden") -> list[bytes]:
            return answer(status, "application/json", json.dumps({"reason": reason}))

        # A web page can point a name of its own at loopback.
        if environ.get("HTTP_HOST", "").split(":")[0] not in HOSTS:
            return refuse(f"This dashboard answers only as {' or '.join(HOSTS)}.")
        if method not in ("GET", "HEAD") and not (method == "PUT" and path.endswith("/note")):
            return refuse("photonas keeps this study. Only its notes can be changed here.")
        try:
            served = self._current()
        except PhotonasError as error:
            return refuse(str(error), "404 Not Found")
        if path == "/report":
            return answer("200 OK", "text/html", _report(self._run))

        found = STUDY.fullmatch(path)
        stale = bool(found and int(found[2]) < served.number)
        if (not path and served.storage.get_all_studies()) or (stale and "/dashboard/" in path):
            home = "Location", f"/dashboard/studies/{served.number}"
            return answer("302 Found", "text/plain", "", home)
        has_trials = parse_qs(environ.get("QUERY_STRING", "")).get("after", ["0"]) != ["0"]
        if stale and (has_trials or method == "PUT"):
            return refuse(REMADE, "410 Gone")
        if found and int(found[2]) <= served.number:
            environ["PATH_INFO"] = f"{found[1]}/0{found[3]}"
        if path.endswith("/param_importances") and (studies := served.storage.get_all_studies()):
            return answer("200 OK", "application/json", served.importances(studies[0]))
        if not path.startswith("/api/"):
            return served.dashboard(environ, respond)
        status, body = served.ask(environ)
        return answer(status, "application/json", body)

    def _current(self) -> _Served:
        with self._lock:
            folder = snapshot(self._run).folder
            if not folder.manifest.exists():
                raise InputError(f"{folder.name} has been deleted or moved.")
            if snapshot(self._run).manifest.study != self._served.study:
                self._served = _Served(self._run, self._served.number + 1)
            return self._served


class _Served:
    """optuna-dashboard on one journal. `number` is what pages call its study."""

    def __init__(self, run: Run, number: int) -> None:
        self.number, self.study = number, snapshot(run).manifest.study
        # The dashboard lets any web page read an artifact, so its address is not to be guessed.
        self.storage = _WithAttachments(run, report_id=str(uuid.uuid4()))
        self.dashboard = optuna_dashboard.wsgi(self.storage, _Report(run))

    def ask(self, environ: WSGIEnvironment) -> tuple[str, str]:
        """The status and the JSON of the dashboard's reply."""
        statuses: list[str] = []
        respond: Any = lambda status, *_: statuses.append(status)  # noqa: E731
        body = b"".join(self.dashboard(environ, respond)).decode()
        if statuses[0].startswith("204"):  # its page reads JSON from every reply, even an empty one
            return "200 OK", "{}"
        return statuses[0], body.replace('"study_id": 0', f'"study_id": {self.number}')

    def importances(self, study: Any) -> str:
        """The report's. The dashboard's own credit the idle genes that good genomes carry along."""
        trials = self.storage.trials_of(study)
        bars = [
            [
                {
                    "name": name,
                    "importance": effect.share,
                    "distribution": "CategoricalDistribution",
                }
                for name, effect in (gene_importance(trials, objective) or {}).items()
            ]
            for objective in range(len(study.directions))
        ]
        return json.dumps({"param_importances": bars})


class _WithAttachments(JournalStorage):
    """The journal, with a plot and a report that are made when asked for.

    So they follow a live search, and the journal does not grow by a copy each time.
    """

    def __init__(self, run: Run, report_id: str) -> None:
        state = snapshot(run)
        open_journal(state.folder.journal)  # it names a damaged one
        super().__init__(backend(state.folder.journal))
        self._run = run
        self._metric = next(iter(state.objectives))
        meta = {
            "artifact_id": report_id,
            "filename": "report.html",
            "mimetype": "text/html",
            "encoding": None,
        }
        self._artifact = {f"artifacts:{report_id}": json.dumps(meta)}

    def trials_of(self, study: Any) -> list[FrozenTrial]:
        return self.get_all_trials(self.get_study_id_from_name(study.study_name), deepcopy=False)

    def get_best_trial(self, study_id: int) -> FrozenTrial:
        """That of the saved model. The finalists may have chosen another than the fittest."""
        with suppress(PhotonasError, KeyError):
            if (result := snapshot(self._run).result) and result.trial is not None:
                number = self.get_trial_id_from_study_id_trial_number(study_id, result.trial)
                return self.get_trial(number)
        return super().get_best_trial(study_id)

    def get_study_system_attrs(self, study_id: int) -> dict[str, Any]:
        return super().get_study_system_attrs(study_id) | self._artifact

    def get_all_studies(self) -> list[Any]:
        studies = super().get_all_studies()
        for study in studies:
            plot = _convergence(self.trials_of(study), self._metric)
            study.system_attrs |= self._artifact | {"dashboard:plot_data:convergence:0": plot}
            study.user_attrs = _headlines(self._run) | study.user_attrs
        return studies


class _Report:
    """An Optuna artifact store that holds the report alone."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def open_reader(self, artifact_id: str) -> io.BytesIO:
        return io.BytesIO(_report(self._run).encode())

    def write(self, artifact_id: str, content_body: object) -> None:
        raise PermissionError("The dashboard stores no files.")

    def remove(self, artifact_id: str) -> None:
        raise PermissionError("The dashboard removes no files.")


def _report(run: Run) -> str:
    from photonas.report.page import render, render_error

    try:
        return render(snapshot(run)).html
    except InputError as error:
        return render_error(error)


def _headlines(run: Run) -> dict[str, str]:
    lines = {}
    with suppress(InputError):
        state = snapshot(run)
        lines["data"], result = state.manifest.data.description, state.result
        if result and result.trial is not None:
            lines["winner"] = f"trial {result.trial}"
            lines["winner's rule"] = standings.rule(state)
            for place, row in enumerate(standings.rows(state), 1):
                lines[f"finalist {place:02}"] = (
                    f"trial {row['trial']}, {counted(row['epochs'], 'epoch')}: "
                    f"{state.metric.label} {state.metric.plain(row['score'])}, "
                    f"loss {row['loss']:.4f}, merit {row['merit']:.4f}"
                )
        if result and result.test_score is not None and result.constant_score is not None:
            lines[f"test {state.metric.label}"] = state.metric.plain(result.test_score)
            lines["constant answer"] = state.metric.plain(result.constant_score)
    return lines


def _convergence(trials: list[FrozenTrial], metric: str) -> str:
    """A Plotly figure, as JSON."""
    history = generations(trials)
    lines = {
        "Best": ([each.top[0] for each in history], "#7a62e8"),
        "Mean": ([each.mean for each in history], "#dd7311"),
        "Worst": ([each.worst for each in history], "#8b93a5"),
    }
    x = [each.number for each in history]
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers",
            "name": name,
            "x": x,
            "y": y,
            "line": {"color": color},
        }
        for name, (y, color) in lines.items()
    ]
    layout = {
        "title": {"text": 'Convergence (<a href="/report">open the report</a>)'},
        "xaxis": {"title": {"text": "generation"}, "zeroline": False, "dtick": max(len(x) // 6, 1)},
        "yaxis": {"title": {"text": metric}},
    }
    return json.dumps({"data": traces, "layout": layout})
