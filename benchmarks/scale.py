"""A search on a Dask cluster, on PostgreSQL and with thousands of trials. All on loopback.

python benchmarks/scale.py dask [--data mnist --data-dir DIR --generations 2]
python benchmarks/scale.py sleepers [--seconds 1] [--postgres]
python benchmarks/scale.py postgres
python benchmarks/scale.py memory
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest import mock

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import numpy as np
import psutil
from distributed import Client
from helpers import assert_same_run
from processes import DaskCluster, Postgres, start_search, workers_of

import photonas
from photonas.execution import calls
from photonas.families.job import Outcome
from photonas.searching.coordinator import Coordinator

PAPER = {"preset": "paper", "final_epochs": 1, "report": False, "progress": False}


@contextmanager
def cluster_of(size, *options):
    with closing(DaskCluster()) as cluster, Client(cluster.address) as client:
        for number in range(size):
            cluster.add_worker(f"worker-{number}", *options)
        client.wait_for_workers(size, timeout=600)
        yield client


def timed_search(out, data="digits", **options):
    """The run, and the seconds of its generations after the first, which waits for the imports."""
    ends, generation = [], Coordinator._generation

    def noting(self, number):
        generation(self, number)
        ends.append(time.perf_counter())

    with mock.patch.object(Coordinator, "_generation", noting):
        return photonas.search(data, out=out, **PAPER | options), ends[-1] - ends[0]


def dask(folder, options):
    """Two `dask worker` processes against two local ones, taking turns."""
    study = {"data": options.data, "data_dir": options.data_dir, "generations": options.generations}
    shares = []
    with cluster_of(2) as client:
        for turn in range(options.turns):
            local, near = timed_search(folder / f"local-{turn}", workers=2, **study)
            remote, far = timed_search(folder / f"dask-{turn}", scheduler=client, **study)
            assert_same_run(remote, local)
            shares.append(near / far)
            print(f"local {near:.1f} s, Dask {far:.1f} s: {shares[-1]:.0%}", flush=True)
    print(f"median {statistics.median(shares):.0%} of local throughput, with the same results")


def asleep(seconds):
    """Every candidate sleeps, in place of its training. The winner's full training is real."""

    def train(jobs, starts, *rest):
        from photonas.families import fitting

        if jobs[0].keep:
            return fitting.fit(jobs, starts, *rest)
        time.sleep(seconds * len(jobs))
        curves = [[job.weights_seed % 1000 / 1000] * job.until for job in jobs]
        return [Outcome(curve, curve, curve, parameters=1) for curve in curves]

    return mock.patch.object(calls, "fit", train)


def sleepers(folder, options):
    """The share of their time that 32 workers spend on candidates."""
    with ExitStack() as stack:
        client = stack.enter_context(cluster_of(32, "--no-nanny", "--memory-limit=0"))
        client.run(exec, "import photonas.families.fitting")
        url = stack.enter_context(closing(Postgres("on"))).url() if options.postgres else None
        study = {"scheduler": client, "storage": url, "population": 500, "generations": 4}
        for seconds in options.seconds:
            with asleep(seconds):
                run, wall = timed_search(folder / str(seconds), **study)
            slept = sum("repeat_of" not in t.user_attrs for t in run.study.trials[500:]) * seconds
            print(f"{seconds} s a candidate: {slept / (32 * wall):.1%} busy over {wall:.1f} s")


def postgres(folder, options):
    """Candidates take no time, so all the time is the coordinator's."""
    with closing(Postgres("on")) as server, asleep(0):
        for name, url, generations in [
            ("journal", None, 20),
            ("PostgreSQL", server.url(), 2),
            ("PostgreSQL", server.url(), 20),
        ]:
            started, trials = time.perf_counter(), 500 * generations
            study = {"population": 500, "generations": generations, "workers": 0, "storage": url}
            run, _ = timed_search(folder / f"{name}-{trials}", **study)
            wall, parts = time.perf_counter() - started, run.result["seconds"]
            print(
                f"{name}, {trials:,} trials: {1e3 * wall / trials:.2f} ms a trial in all, "
                f"{1e3 * parts['storage'] / trials:.2f} ms of processor time for storing"
            )


def memory(folder, options):
    """Resident megabytes through a real study of 6,000 trials."""
    search = start_search(folder / "run", preset="paper", generations=300, workers=1)
    sizes = []
    for line in search.stderr:
        if line.startswith("Search: generation"):
            processes = psutil.Process(search.pid), *workers_of(search)
            sizes.append([process.memory_info().rss / 1e6 for process in processes])
    assert search.wait() == 0
    for generation in 30, 75, 150, 225, 300:
        coordinator, worker = np.round(sizes[generation - 1])
        print(f"{20 * generation:5} trials: coordinator {coordinator:.0f}, worker {worker:.0f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (dask, sleepers, postgres, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", default="digits")
    parser.add_argument("--data-dir")
    parser.add_argument("--generations", type=int, default=30)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--seconds", type=float, nargs="+", default=[1])
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](Path(folder), options)
