"""A stand-in for a CUDA graph, where there is no GPU.

As the real one, it repeats the captured operations on the same memory, without the Python around
them, and refuses what would pass between the host and the device.
"""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.utils import _python_dispatch as dispatch
from torch.utils._pytree import tree_leaves
from triton.runtime.interpreter import GridExecutor

HOST = {"_local_scalar_dense", "lift_fresh", "nonzero", "equal", "is_nonzero"}


class RecordedGraph(dispatch.TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self.operations, self.generators, self.fresh = [], [], True

    def register_generator_state(self, generator):
        self.generators.append(generator)

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert function.overloadpacket.__name__ not in HOST, function
        if torch.Tag.nondeterministic_seeded in function.tags:
            given = [x for x in [*args, *kwargs.values()] if isinstance(x, torch.Generator)]
            assert any(x._cdata == known._cdata for x in given for known in self.generators)
        result = function(*args, **kwargs)
        if not any(
            each.alias_info and not each.alias_info.is_write for each in function._schema.returns
        ):
            self.operations.append((function, args, kwargs, result))
        return result

    @contextmanager
    def capture(self, **options):
        launch = GridExecutor.__call__

        def record(*args, **kwargs):
            self.operations.append((launch, args, kwargs, None))
            with dispatch._disable_current_modes():
                launch(*args, **kwargs)

        with self, mock.patch.object(GridExecutor, "__call__", record):
            yield

    @torch.no_grad()
    def replay(self):
        if self.fresh:  # unlike a real capture, ours has taken the step already
            self.fresh = False
            return
        RecordedGraph.replays += 1
        for function, args, kwargs, places in self.operations:
            results = function(*args, **kwargs)
            for place, result in zip(tree_leaves(places), tree_leaves(results), strict=True):
                if isinstance(place, torch.Tensor) and place is not result:
                    place.data.copy_(result)
