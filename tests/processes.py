"""Real processes for the tests: searches, a Dask cluster and a PostgreSQL server, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from helpers import command, flags

PG_CTL = shutil.which("pg_ctl") or max(Path("/usr/lib").glob("postgresql/*/bin/pg_ctl"), default="")


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def start_search(out, popen=None, **options):
    arguments = command("search", "digits", "--no-report", *flags(out=out, **options))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return psutil.Popen(arguments, **pipes, start_new_session=True, **popen or {})


def workers_of(search):
    found = []
    with suppress(psutil.NoSuchProcess):
        for child in search.children():
            with suppress(psutil.NoSuchProcess):
                found += [child] * ("popen_loky" in " ".join(child.cmdline()))
    return found


def written_trials(out):
    """The whole lines of a run's journal that hold a trial."""
    journal = out / "study.log"
    lines = journal.read_bytes().split(b"\n")[:-1] if journal.exists() else []
    return [line for line in lines if line.startswith(b'{"op_code":4,')]


class DaskCluster:
    """`dask scheduler` and `dask worker`, each in a folder of its own."""

    def __init__(self):
        self.folder, self.processes = Path(tempfile.mkdtemp()), []
        file = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port=0", f"--scheduler-file={file}")
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self, name, *options, **environment):
        options = "--nthreads=1", f"--name={name}", *options
        return self._start("worker", self.address, *options, **environment)

    def _start(self, *arguments, **environment):
        loopback = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
        process = psutil.Popen(
            [sys.executable, "-m", "dask", *arguments, *loopback],
            cwd=tempfile.mkdtemp(dir=self.folder),
            env=os.environ | environment,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.processes.append(process)
        return process

    def close(self):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)
            process.wait()
        shutil.rmtree(self.folder)


class Postgres:
    """A new server that asks for a password. PostgreSQL refuses to run as root."""

    PASSWORD = "s3cr{et} w@rd"

    def __init__(self, fsync="off"):
        self._fsync = fsync
        self._bin = Path(PG_CTL).parent
        self._user = {"user": "postgres"} if os.geteuid() == 0 else {}
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        (self.folder / "password").write_text(self.PASSWORD)
        if self._user:
            shutil.chown(self.folder, "postgres")
        self._run("initdb", "-U", "lab", "--auth=scram-sha-256", "--pwfile=password", "--no-sync")
        self.start()

    def url(self, database="postgres", password="s3cr{et}%20w%40rd"):
        return f"postgresql://lab:{password}@127.0.0.1:{self.port}/{database}"

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def close(self):
        with suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        call = [self._bin / program, "-D", "data", *arguments]
        subprocess.run(call, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._user)
