"""Which analyses are still to do, and doing them on one set of workers."""

import shutil
from contextlib import suppress
from typing import Any

from photonas.errors import InputError, unknown
from photonas.evaluation import NAMES, SEEDS, baseline, contribution, ladder, proxy, store
from photonas.evaluation.bench import Bench
from photonas.progress import Progress
from photonas.runs.run import Run

ANALYSES = {
    "proxy": proxy.analyse,
    "contribution": contribution.analyse,
    "baseline": baseline.analyse,
    "ladder": ladder.analyse,
}
NEED_TEST_ROWS = ("baseline", "ladder")
MOST_SEEDS = 100


def run_analyses(
    run: Run, names: list[str], seeds: int | None, progress: Progress, **reopening: Any
) -> dict[str, dict[str, Any]]:
    for name in names:
        if name not in NAMES:
            raise unknown("analysis", name, NAMES)
    if seeds is not None and (type(seeds) is not int or not SEEDS <= seeds <= MOST_SEEDS):
        raise InputError(f"Option 'seeds' is from {SEEDS} to {MOST_SEEDS}, not {seeds!r}.")
    wanted = [name for name in NAMES if name in names or not names]
    if not run.finished()["test_size"]:
        problem = f"{run.path} has no test rows, which `baseline` and `ladder` compare models on."
        if set(names) & set(NEED_TEST_ROWS):
            raise InputError(problem)
        if not names:
            progress.say(f"{problem} They are left out.")
        wanted = [name for name in wanted if name not in NEED_TEST_ROWS]

    results = {name: done for name in wanted if (done := _done(run, name, seeds))}
    if missing := [name for name in wanted if name not in results]:
        run.outcome  # noqa: B018  (a damaged model is refused before any training)
        with run.reopen(**reopening) as experiment:
            for name in missing:
                # Not under the run's own work folder, which any command that ends well removes.
                work = experiment.service.folder = store.folder(run) / f".{name}"
                bench = Bench(run, experiment, work, seeds or SEEDS, progress)
                results[name] = ANALYSES[name](bench)
                store.save(run, name, results[name])
                shutil.rmtree(work, ignore_errors=True)
    return {name: results[name] for name in wanted}


def _done(run: Run, name: str, seeds: int | None) -> dict[str, Any] | None:
    with suppress(InputError):  # a damaged result is computed again
        result = store.current(run, name)
        if result and (name != "baseline" or seeds in (None, len(result["seeds"]))):
            return result
    return None
