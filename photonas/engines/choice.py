"""Which engine trains a network, and with which others in its stack.

An engine's name is the user's `--device`, "cpu" or "cuda". Each accelerates the networks that it
can, and leaves the rest to plain torch. "torch" is plain torch for all, on the CPU.
"""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from photonas.data.samples import Shape
from photonas.engines.fused.stack import FusedStack, layout
from photonas.engines.plain import PlainStack
from photonas.engines.stack import Stack, Trainee
from photonas.networks.network import StagedNetwork
from photonas.tasks.task import Task

_TORCH_SETTINGS = threading.RLock()


@contextmanager
def repeatable() -> Iterator[None]:
    """One thread, whatever the process had. It gets its settings back."""
    with _TORCH_SETTINGS, np.errstate(all="ignore"):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)  # decayed weights get that small, and slow some processors
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)


@contextmanager
def open_engine(name: str, spare_core: bool = False) -> Iterator[Engine]:
    with repeatable(), ExitStack() as exits:
        helper = None
        if name == "cuda":
            flags = {"enabled": True, "deterministic": True, "allow_tf32": False}
            exits.enter_context(torch.backends.cudnn.flags(**flags))
        elif spare_core:
            # Each thread has its own setting for denormals.
            helper = ThreadPoolExecutor(1, "helper", torch.set_flush_denormal, (True,))
            exits.enter_context(helper)
        yield Engine(name, helper)


@dataclass(frozen=True)
class Engine:
    name: str
    helper: Executor | None = None

    def kind(self, network: nn.Module, task: Task) -> object:
        """Networks of one kind can share a stack. One with a plain stage is a kind of its own."""
        if self._accelerates(network, task) and all(piece for _, piece in layout(network)):
            return layout(network)
        return network

    def stack(self, trainees: Sequence[Trainee], task: Task, shape: Shape, rows: int) -> Stack:
        """For trainees of one kind, and batches of up to so many rows."""
        accelerated = self._accelerates(trainees[0].network, task)
        if self.name == "cuda":
            from photonas.engines.cuda.stack import DEVICE, CudaStack

            if accelerated:
                return CudaStack(trainees, task, shape, rows)
            return PlainStack(trainees[0], task, shape, DEVICE)
        if accelerated:
            return FusedStack(trainees, task, shape, rows, self.helper)
        return PlainStack(trainees[0], task, shape, torch.device("cpu"))

    def _accelerates(self, network: nn.Module, task: Task) -> bool:
        """The accelerators hold all weights in one vector of float32, each weight once."""
        if self.name == "torch" or type(network) is not StagedNetwork or not task.loss_kernel():
            return False
        weights = [each for _, each in network.named_parameters(remove_duplicate=False)]
        return len(set(weights)) == len(weights) and all(w.dtype == torch.float32 for w in weights)
