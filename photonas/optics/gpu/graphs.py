"""CUDA graphs: a run of launches, captured once and replayed on the same memory."""

from collections.abc import Callable, Iterable

import torch


def has_graphs(device: torch.device) -> bool:
    """Triton's interpreter has none, and a capture cannot hold another."""
    return device.type == "cuda" and not torch.cuda.is_current_stream_capturing()


def capture[Result](
    function: Callable[[], Result],
    generators: Iterable[torch.Generator] = (),
    after: torch.cuda.CUDAGraph | None = None,
) -> tuple[torch.cuda.CUDAGraph, Result]:
    """The graph, and the tensors that it writes. It shares memory with the one it runs `after`."""
    graph, failure = torch.cuda.CUDAGraph(), None
    for generator in generators:
        graph.register_generator_state(generator)
    pool = after.pool() if after else None
    try:
        with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
            try:
                result = function()
            except Exception as error:
                failure = error
    finally:
        if failure:  # rather than the complaint of a capture that was cut short
            raise failure
    return graph, result
