"""Stand-ins for Quandela's cloud and for Scaleway on loopback, from their clients in Perceval 1.3.

They keep their own bills. A job takes no real time: its duration is added up, and reported.
"""

import json
import math
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random
from urllib.parse import parse_qs, unquote, urlsplit

import perceval as pcvl
from perceval.runtime.platform_specs import serialize_specs_backward_compatibility
from perceval.serialization import deserialize, serialize

TOKEN = "_T_stand-in-secret"
JOB_SECONDS = 300
LIMITS = "max_samples", "max_shots"
MESSAGE = "The source is off"
SETTING_SECONDS = {1: (7, 10), 2: (13, 15), 3: (21, 31)}
"""By photons, as logged on Belenos."""


@dataclass
class Job:
    """`results` has an entry for each iteration, which is None if it was not begun."""

    iterations: list[dict]
    results: list[dict | None]
    finished: int
    seconds: float
    status: str
    polls: int
    session: str | None = None


class StandIn(HTTPServer):
    """
    Attributes:
        fates: For some jobs' numbers, "cut", "canceled", "error", "empty", "slow" or "unreachable".
        mishap: From a request's method and path to None, to a status that is answered in its place,
            or to a connection that breaks "before" or "after" the request is served.
        watch: Called before a request is served, and after.
        payload_version: Workers of version 2 take a whole `Computation`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.jobs, self.fates, self.bill, self.random = [], {}, 0.0, Random(0)
        self.modes, self.state, self.type, self.payload_version = 12, "available", "qpu", 1
        self.perfs = {"Transmittance (%)": 6, "HOM (%)": 100, "g2 (%)": 0, "Clock (MHz)": 4}
        self.mishap, self.watch = lambda *_: None, lambda: None

    @property
    def sent(self):
        return sum(len(job.iterations) for job in self.jobs)

    @property
    def finished(self):
        return sum(job.finished for job in self.jobs)

    def specs(self):
        specs = pcvl.PlatformSpecs(
            architecture=pcvl.Experiment(self.modes),
            available_commands=["sample_count", "samples"],
            constraints={"max_mode_count": self.modes, "max_photon_count": 6},
        )
        if self.payload_version == 2:
            specs.commands = [pcvl.CommandFactory.sample_count]
        return serialize_specs_backward_compatibility(specs)

    def run(self, payload):
        """Run a job to its end, and return it."""
        payload, fate = deserialize(payload), self.fates.get(len(self.jobs))
        if self.payload_version == 2:
            computation = payload["computation"]
            payload |= {"experiment": computation.experiment, "iterator": computation.iterations}
        experiment, common = payload["experiment"], {k: payload[k] for k in LIMITS}
        iterations = [common | each for each in payload.get("iterator", [{}])]
        results, seconds, status = [None] * len(iterations), 0, "completed"
        for number, iteration in enumerate(iterations):
            taken = self.random.uniform(*SETTING_SECONDS[experiment.input_state.n])
            seconds += 2 * taken if fate == "cut" else taken
            if seconds > JOB_SECONDS or fate == "error":
                seconds, status = min(seconds, JOB_SECONDS), "error"
                break
            if fate == "canceled" and number == len(iterations) // 2:
                results[number] = self.measure(experiment, iteration | {"max_samples": 7})
                status = "canceled"
                break
            results[number] = self.measure(experiment, iteration)
        else:
            number += 1
        if fate == "empty":
            results[1]["results"] = pcvl.BSCount()
        job = Job(iterations, results, number, seconds, status, polls=3 * (fate == "slow"))
        self.jobs.append(job)
        return job

    def measure(self, experiment, iteration):
        parameters = experiment.get_circuit_parameters()
        for name, value in iteration.get("circuit_params", {}).items():
            parameters[name].set_value(value)
        computer = pcvl.SimulatedComputer("CliffordClifford2017")
        computer.noise = pcvl.NoiseModel(transmittance=self.perfs["Transmittance (%)"] / 100)
        found = computer.sample_count(experiment, *(iteration[name] for name in LIMITS))
        return {"results": found["results"], "iteration": iteration}

    def status(self, job):
        job.polls -= 1
        return "running" if job.polls >= 0 else job.status

    def result(self, job):
        """As text, or None."""
        if not any(job.results):
            return None
        alone = "circuit_params" not in job.iterations[0]
        return json.dumps(serialize(job.results[0] if alone else {"results_list": job.results}))

    def is_reachable(self, number):
        return self.fates.get(int(number)) != "unreachable"


class Quandela(StandIn):
    """It bills credits."""

    processor = "qpu:stand-in"

    def serve(self, method, path, query, headers, body):
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"detail": f"Unknown token {headers['Authorization']}"}
        match method, *path:
            case "GET", "api", "platforms", self.processor, "processor":
                state = {"status": self.state, "type": self.type, "perfs": self.perfs}
                return 200, state | {"specs": self.specs()}
            case "POST", "api", "job":
                largest = max(each["max_shots"] for each in self.run(body["payload"]).iterations)
                self.bill += 1 + 1e-6 * largest * (self.type == "qpu")
                return 200, {"job_id": str(len(self.jobs) - 1)}
            case "GET", "api", "job", "status", number:
                job = self.jobs[int(number)]
                times = {"creation_datetime": 1.0, "start_time": 2.0, "duration": job.seconds}
                progress = {"progress": 0.5, "progress_message": "", "status_message": MESSAGE}
                return 200, {"status": self.status(job), **times, **progress}
            case "GET", "api", "job", "result", number if self.is_reachable(number):
                return 200, {"results": self.result(self.jobs[int(number)])}
        return 404, {"detail": "Not found"}


class Scaleway(StandIn):
    """It bills euros: a device for each iteration and its shots, and a simulator by the hour.

    Attributes:
        sessions: By id, each as it was asked for, and whether it is `open`.
    """

    processor = "scaleway:QPU-STAND-IN"
    project = "stand-in-project"

    def __init__(self):
        super().__init__()
        self.sessions, self.lists_prices = {}, True

    @property
    def open_sessions(self):
        return sum(session["open"] for session in self.sessions.values())

    def platform(self):
        prices = {"price_per_hour": {"currency_code": "EUR", "units": 6, "nanos": 0}}
        if self.type == "qpu":
            prices["price_per_circuit"] = {"currency_code": "EUR", "units": 0, "nanos": 300_000_000}
            prices["price_per_shot"] = {"currency_code": "EUR", "units": 0, "nanos": 1000}
        state = {"id": "platform", "type": self.type, "availability": self.state}
        return (
            state | {"metadata": json.dumps(self.specs())} | (prices if self.lists_prices else {})
        )

    def serve(self, method, path, query, headers, body):
        if headers["X-Auth-Token"] != TOKEN:
            return 401, {"message": f"Unknown key {headers['X-Auth-Token']}"}
        if body and body["project_id"] != self.project:
            return 403, {"message": "No such project"}
        match method, *path[2:]:
            case "GET", "platforms":
                known = query["name"] == [self.processor.partition(":")[2]]
                return 200, {"platforms": [self.platform()] * known}
            case "POST", "sessions":
                name = body["deduplication_id"] or str(len(self.sessions))
                self.sessions.setdefault(name, body | {"open": True})
                return 200, {"id": name}
            case "POST", "sessions", name, "terminate":
                self.terminate(name)
                return 200, {}
            case "POST", "jobs" if self.sessions[body["session_id"]]["open"]:
                job = self.run(json.loads(body["circuit"]["percevalCircuit"]))
                job.session = body["session_id"]
                if self.type == "qpu":
                    self.bill += sum(0.30 + 1e-6 * each["max_shots"] for each in job.iterations)
                return 200, {"id": str(len(self.jobs) - 1)}
            case "GET", "jobs", number:
                job = self.jobs[int(number)]
                started = (datetime.now() - timedelta(seconds=job.seconds)).isoformat()
                times = {"created_at": started, "started_at": started, "progress_message": MESSAGE}
                return 200, times | {"status": self.status(job).replace("canceled", "cancelled")}
            case "GET", "jobs", number, "results" if self.is_reachable(number):
                result = self.result(self.jobs[int(number)])
                return 200, {"job_results": [{"result": result}] if result else []}
        return 404, {"message": "Not found"}

    def terminate(self, name):
        """That cancels a job that still runs, half way."""
        jobs = [job for job in self.jobs if job.session == name]
        for job in jobs:
            if job.polls > 0:
                job.status, job.polls, job.finished = "canceled", 0, job.finished // 2
                job.results[job.finished :] = [None] * (len(job.results) - job.finished)
        if self.type == "simulator" and self.sessions[name]["open"]:
            self.bill += 6 * math.ceil(sum(job.seconds for job in jobs) / 60) / 60
        self.sessions[name]["open"] = False


class Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        server, url = self.server, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        path, mishap = (
            unquote(url.path).strip("/").split("/"),
            server.mishap(self.command, url.path),
        )
        if mishap == "before":
            return
        if isinstance(mishap, int):
            sender = self.headers["Authorization"] or self.headers["X-Auth-Token"]
            code, answer = mishap, {"detail": f"Not now, {sender}"}
        else:
            server.watch()
            code, answer = server.serve(self.command, path, parse_qs(url.query), self.headers, body)
            server.watch()
        if mishap != "after":
            with suppress(ConnectionError):  # the client may have been killed
                self.send_response(code)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = handle_request

    def log_message(self, *_):
        pass


def is_new_job(method, path):
    return method == "POST" and path.endswith(("/job", "/jobs"))


def environment():
    tokens = dict.fromkeys(("PCVL_CLOUD_TOKEN", "SCALEWAY_CLOUD_TOKEN"), TOKEN)
    return tokens | {"SCW_DEFAULT_PROJECT_ID": Scaleway.project, "no_proxy": "127.0.0.1"}


@contextmanager
def serving(kind):
    with kind() as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.005])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
