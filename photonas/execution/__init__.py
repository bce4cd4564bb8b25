"""Where calls run: in this process, in worker processes or on a Dask cluster.

Nothing here imports torch or the data readers, so workers start before the coordinator has them.
"""

import logging
import multiprocessing
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import Any

import loky

from photonas.errors import InputError, missing_extra, unknown
from photonas.execution.gpus import visible_gpus
from photonas.execution.interface import Workers
from photonas.execution.local import InProcess, Processes
from photonas.options import DEVICES, MOST_WORKERS

EXPERIMENTAL = "--device cuda is experimental: it has never been run on a real GPU."


@contextmanager
def open_workers(
    count: int | None = None,
    engine: str = "cpu",
    scheduler: Any = None,
    *,
    single: bool = False,
    announce: bool = False,
) -> Iterator[Workers]:
    """A cluster's workers, or so many processes: by default one for each core or GPU.

    With 0, calls run in this process. `single`: there will be one call at a time. `announce`: tell
    the user when kernels are being compiled.
    """
    if engine not in DEVICES:
        raise unknown("device", engine, DEVICES)
    if count is not None and not 0 <= count <= MOST_WORKERS:
        raise InputError(f"Option 'workers' cannot be {count}. It is from 0 to {MOST_WORKERS:,}.")
    if engine == "cuda":
        logging.getLogger("photonas").warning(EXPERIMENTAL)
    if scheduler is not None:
        if count is not None:
            raise InputError("With --scheduler, all of its workers are used. Leave out --workers.")
        if not find_spec("distributed"):
            raise missing_extra("--scheduler", "dask")
        from photonas.execution.cluster import connect

        with connect(scheduler, engine) as cluster:
            yield cluster
        return
    # A process of a multiprocessing.Pool may have no children.
    if count == 0 or multiprocessing.current_process().daemon:
        if announce:
            from photonas.simd import announce_compilation

            announce_compilation()
        yield InProcess(engine)
        return
    gpus = visible_gpus() if engine == "cuda" else []
    cores = loky.cpu_count()
    size = count or len(gpus) or cores
    with closing(Processes(1 if single else size, min(size, cores), gpus, announce)) as processes:
        processes.start()
        yield processes
