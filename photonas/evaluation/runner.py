"""Which analyses are still to do, and doing them on one set of workers."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from photonas.errors import InputError, unknown
from photonas.evaluation import baseline, contribution, ladder, proxy, store
from photonas.evaluation.analysis import Analysis
from photonas.evaluation.names import NAMES, SEEDS, obstacle
from photonas.execution import open_workers
from photonas.execution.dispatcher import Dispatcher
from photonas.progress import Progress
from photonas.runs.snapshot import Snapshot
from photonas.searching.session import Session, open_parts, read_run_splits

ANALYSES = {
    "proxy": proxy.analyse,
    "contribution": contribution.analyse,
    "baseline": baseline.analyse,
    "ladder": ladder.analyse,
}
MOST_SEEDS = 100


def run_analyses(
    run: Snapshot, names: list[str], seeds: int | None, progress: Progress, **reopening: Any
) -> dict[str, dict[str, Any]]:
    for name in names:
        if name not in NAMES:
            raise unknown("analysis", name, NAMES)
    if seeds is not None and (type(seeds) is not int or not SEEDS <= seeds <= MOST_SEEDS):
        raise InputError(f"Option 'seeds' is from {SEEDS} to {MOST_SEEDS}, not {seeds!r}.")
    run.finished()
    asked = [name for name in NAMES if name in names or not names]
    obstacles = {name: f"`{name}` {why}." for name in asked if (why := obstacle(run, name))}
    if obstacles and (names or len(obstacles) == len(asked)):
        raise InputError(f"Cannot analyse {run.path}: {' '.join(obstacles.values())}")
    for sentence in obstacles.values():
        progress.say(f"{sentence} It is left out.")
    wanted = [name for name in asked if name not in obstacles]

    results = {name: done for name in wanted if (done := _done(run, name, seeds))}
    if missing := [name for name in wanted if name not in results]:
        run.saved  # noqa: B018  (a damaged model is refused before any training)
        with reopen(run, progress, **reopening) as session:
            for name in missing:
                # Not under the run's own work folder, which any command that ends well removes.
                work = run.folder.analysis / f".{name}"
                results[name] = ANALYSES[name](Analysis(run, session, work, seeds or SEEDS))
                store.save(run, name, results[name])
                shutil.rmtree(work, ignore_errors=True)
    return {name: results[name] for name in wanted}


@contextmanager
def reopen(
    run: Snapshot,
    progress: Progress,
    workers: int | None = None,
    device: str = "cpu",
    scheduler: Any = None,
    **moved: Any,
) -> Iterator[Session]:
    """Lock the run, read its data again and start workers, to train more on the same rows.

    `moved` may hold the options `data` and `data_dir`.
    """
    settings = run.settings.model_copy(update={k: v for k, v in moved.items() if v is not None})
    if settings.data is None:
        raise InputError(
            f"{run.path} was made from data in memory. From Python, pass that data again as `data`."
        )
    with run.folder.lock(), open_workers(workers, device, scheduler) as pool:
        splits = read_run_splits(settings, run.registry, run.manifest, run.folder)
        if splits.fingerprint != run.manifest.data.fingerprint:
            raise InputError(f"The data has changed since {run.path} was made from it.")
        dispatcher = Dispatcher(pool, failure=run.folder.failure)
        run.check_code(dispatcher.call)
        with open_parts(run.setup, splits, run.manifest, run.folder, pool) as parts:
            yield Session(run.setup, parts, dispatcher, progress)
        run.folder.clean()


def _done(run: Snapshot, name: str, seeds: int | None) -> dict[str, Any] | None:
    with suppress(InputError):  # a damaged result is computed again
        result = store.current(run, name)
        if result and (name != "baseline" or seeds in (None, len(result["seeds"]))):
            return result
    return None
