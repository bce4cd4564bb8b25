"""Through the stand-in providers: jobs, bills, scores, our own time, and real kills.

    python benchmarks/providers.py OUT [KILLS]

The stand-ins answer at once and in this process. Their time is left out of ours.
"""

import os
import shutil
import subprocess
import sys
import time
from itertools import count
from pathlib import Path
from random import Random

import numpy as np
import perceval as pcvl
import requests
from sklearn.datasets import load_digits

import photonas
from photonas.devices.local import simulator

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from cloud import Quandela, Scaleway, environment, serving
from helpers import DIGITS_GENOME, QUIET, command

GENOME = DIGITS_GENOME | {"modes": 12, "photons": 2, "shots": 300}


def compare(run, X, y):
    """The stand-ins' photons are lost, and are otherwise perfect. So are the local ones here."""
    lossy = simulator("CliffordClifford2017", pcvl.NoiseModel(transmittance=0.06))
    started = time.process_time()
    score = np.mean(photonas.ProcessorPredictor(run, lossy).predict(X) == y)
    print(
        f"{len(y)} samples, local: {score:.3f}, {time.process_time() - started:.2f} s", flush=True
    )
    for kind in Quandela, Scaleway:
        with serving(kind) as cloud:
            marks = []
            cloud.watch = lambda marks=marks: marks.append(time.process_time())
            started = time.process_time()
            predictor = photonas.ProcessorPredictor(run, cloud.processor, url=cloud.url, spend=1e3)
            quote = predictor.quote(X)
            score = np.mean(predictor.predict(X) == y)
            ours = time.process_time() - started - sum(marks[1::2]) + sum(marks[::2])
            print(
                f"{len(y)} samples, {kind.__name__}: {score:.3f}, {ours:.2f} s, {len(cloud.jobs)} "
                f"jobs, quoted {quote.amount:.2f} and billed {cloud.bill:.2f} {quote.unit}",
                flush=True,
            )


def kills(run, data, most):
    """The command is killed at a seeded request: before the provider serves it, or after."""
    draws = Random(0)
    for kind in Quandela, Scaleway:
        with serving(kind) as cloud:
            where = "--processor", cloud.processor, "--url", cloud.url, "--spend", 1e3
            without_id = killed = 0
            while True:
                stored, paid = len(list(run.path.glob("jobs/*.json"))), len(cloud.jobs)
                process = subprocess.Popen(
                    command("predict", run.path, data, *where),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                left = count(draws.randrange(4, 16) if killed < most else -1, -1)
                cloud.watch = lambda left=left, process=process: next(left) or process.kill()
                if process.wait() == 0:
                    break
                assert process.returncode == -9
                requests.get(cloud.url)  # it serves in turn, so it is then done with the last one
                killed += 1
                lost = len(cloud.jobs) - paid - (len(list(run.path.glob("jobs/*.json"))) - stored)
                assert lost <= 1
                without_id += len(cloud.jobs[-1].iterations) if lost else 0
            print(
                f"{kind.__name__}: {killed} kills, {cloud.sent} circuits sent for 150 samples, "
                f"{without_id} of them in jobs that had no id",
                flush=True,
            )


def main(out, most_kills):
    os.environ |= environment()
    pcvl.random_seed(0)
    digits = load_digits()
    X, y = digits.images, digits.target
    data = photonas.Dataset(X[1000:], y[1000:])
    run = photonas.train(data, genome=GENOME, qpu="ascella", out=out / "run", **QUIET)
    shutil.rmtree(run.path / "jobs", ignore_errors=True)
    photonas.ProcessorPredictor(run).predict(X[:1])  # it loads the kernels
    for size in 10, 1000:
        compare(run, X[:size], y[:size])
    np.savez(out / "new.npz", X=X[:150], y=y[:150])
    kills(run, out / "new.npz", most_kills)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 5)
