"""Where tasks run: in this process, in worker processes or on a Dask cluster.

Nothing here imports torch or the data readers, so workers start before the coordinator has them.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import Any

import loky

from photonas.errors import InputError, missing_extra, unknown
from photonas.execution.gpus import visible_gpus
from photonas.execution.interface import DEVICES, Workers
from photonas.execution.local import InProcess, Processes


@contextmanager
def open_workers(
    count: int | None = None,
    device: str = "cpu",
    scheduler: Any = None,
    *,
    single: bool = False,
    announce: bool = False,
) -> Iterator[Workers]:
    """A cluster's workers, or so many processes: by default one for each core or GPU.

    With 0, tasks run in this process. `single`: there will be one task at a time. `announce`: tell
    the user when kernels are being compiled.
    """
    if device not in DEVICES:
        raise unknown("device", device, DEVICES)
    if scheduler is not None:
        if count is not None:
            raise InputError("With --scheduler, all of its workers are used. Leave out --workers.")
        if not find_spec("distributed"):
            raise missing_extra("--scheduler", "dask")
        from photonas.execution.cluster import connect

        with connect(scheduler, device) as cluster:
            yield cluster
        return
    if count == 0:
        if announce:
            from photonas.simd import announce_compilation

            announce_compilation()
        yield InProcess(device)
        return
    gpus = visible_gpus() if device == "cuda" else []
    cores = loky.cpu_count()
    size = count or len(gpus) or cores
    with closing(Processes(1 if single else size, min(size, cores), gpus, announce)) as processes:
        processes.start()
        yield processes
