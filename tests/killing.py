"""Searches that are killed at seeded moments. `benchmarks/kills.py` runs many more than CI does."""

import time
from contextlib import suppress

import psutil
from processes import alive, start_search, wait_for, workers_of, written_trials

import photonas


def killed_search(out, budget, rng, longest):
    """Kill a worker or the coordinator, again and again, until the search ends. Yield each victim.

    A kill comes up to `longest` seconds after the last, counted from when the data has been read.
    """
    while True:
        search = start_search(out, workers=rng.choice([1, 2]), **budget)
        assert "sealed for the test" in search.stderr.readline()
        victim = "worker"
        while victim == "worker":
            time.sleep(rng.uniform(0, longest))
            if (out / "result.json").exists() or search.poll() is not None:
                _, errors = search.communicate()
                assert search.returncode == 0, errors
                return
            victim = rng.choice(["worker", "coordinator"])
            if victim == "coordinator":
                _kill_coordinator(search, out)
                yield victim
            elif workers := workers_of(search):
                with suppress(psutil.NoSuchProcess):
                    rng.choice(workers).kill()
                    yield victim


def _kill_coordinator(search, out):
    children, before = search.children(recursive=True), written_trials(out)
    search.kill()
    wait_for(lambda: not any(map(alive, children)), 20)
    search.communicate()
    assert written_trials(out)[: len(before)] == before
    if (out / "run.json").exists():
        assert len(photonas.load(out).study.trials) >= len(before)
