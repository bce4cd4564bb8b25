"""optuna-dashboard on one run."""

from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import optuna_dashboard

from photonas.errors import InputError
from photonas.study.run import Run
from photonas.study.storage import open_journal


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


def open_server(run: Run, port: int) -> WSGIServer:
    """The dashboard has no login, so it listens on loopback alone."""
    app = optuna_dashboard.wsgi(open_journal(run.folder.journal))
    try:
        return make_server("127.0.0.1", port, app, _Server, _QuietHandler)
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from error
