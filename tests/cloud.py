"""A stand-in for Quandela's cloud on loopback, written from the client in Perceval 1.3."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import perceval as pcvl
from perceval.serialization import deserialize, serialize

TOKEN = "_T_stand-in-secret"
PLATFORM = "qpu:stand-in"


class Cloud(HTTPServer):
    """
    Attributes:
        jobs: The payload of each job that was created, which is to say paid for.
        fates: For some jobs' numbers, "error", "canceled", "empty", "slow" or "unreachable".
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.jobs, self.fates, self.modes, self.refusing = [], {}, 12, False
        self.perfs = {"Transmittance (%)": 6, "HOM (%)": 100, "g2 (%)": 0, "Clock (MHz)": 4}
        self.on_job = lambda: None

    def details(self):
        specs = {
            "architecture": serialize(pcvl.Experiment(self.modes)),
            "available_commands": ["sample_count", "samples"],
            "constraints": {"max_mode_count": self.modes, "max_photon_count": 6},
        }
        return {"status": "available", "type": "qpu", "specs": specs, "perfs": self.perfs}

    def status(self, number):
        fate = self.fates.get(number)
        if fate == "slow":
            del self.fates[number]
        status = {"error": "error", "canceled": "canceled", "slow": "running"}.get(
            fate, "completed"
        )
        times = {"creation_datetime": 1.0, "start_time": 2.0, "duration": 1}
        progress = {"progress": 0.5, "progress_message": "", "status_message": "The source is off"}
        return {"status": status, **times, **progress}

    def result(self, number):
        fate, job = self.fates.get(number), self.jobs[number]
        if fate == "error":
            return {"results": None}
        counts = pcvl.BSCount()
        if fate != "empty":
            noise = pcvl.NoiseModel(transmittance=self.perfs["Transmittance (%)"] / 100)
            experiment = deserialize(job["experiment"])
            processor = pcvl.Processor("CliffordClifford2017", experiment, noise)
            events = 7 if fate == "canceled" else job["max_samples"]
            for state in processor.samples(events, job["max_shots"])["results"]:
                counts[state] += 1
        return {"results": json.dumps(serialize({"results": counts}))}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        *route, last = self.path.strip("/").split("/")
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.answer({"detail": "Unknown token"}, 401)
        elif self.path == "/api/platforms/qpu%3Astand-in/processor":
            self.answer(self.server.details())
        elif route == ["api", "job", "status"]:
            self.answer(self.server.status(int(last)))
        elif (
            route == ["api", "job", "result"] and self.server.fates.get(int(last)) != "unreachable"
        ):
            self.answer(self.server.result(int(last)))
        else:
            self.answer({"detail": "Not found"}, 404)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        sender = self.headers["Authorization"]
        if self.path != "/api/job" or self.server.refusing or sender != f"Bearer {TOKEN}":
            self.answer({"detail": f"No credit for {sender}"}, 403)
        else:
            self.server.jobs.append(body["payload"])
            self.server.on_job()
            self.answer({"job_id": str(len(self.server.jobs) - 1)})

    def answer(self, body, code=200):
        self.send_response(code)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Cloud() as cloud:
        thread = threading.Thread(target=cloud.serve_forever, args=[0.01])
        thread.start()
        try:
            yield cloud
        finally:
            cloud.shutdown()
            thread.join()
