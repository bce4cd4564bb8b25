"""Random draws that follow our seeds. torch's global generator is the calling program's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

DRAWS = {
    *("rand", "randn", "randint", "randperm", "normal", "bernoulli", "multinomial", "poisson"),
    *("uniform_", "normal_", "bernoulli_", "exponential_", "random_", "log_normal_", "cauchy_"),
    *("geometric_", "kaiming_uniform_", "_standard_gamma", "_sample_dirichlet", "binomial"),
}
"""torch's functions that take a generator. Its other initialisers call these."""
LIKE = {"rand_like": "uniform_", "randn_like": "normal_"}

_GLOBAL_GENERATOR = threading.RLock()


class own_draws(TorchFunctionMode):
    """Within it, this thread's draws on the CPU come from a new generator with that seed."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if (name not in DRAWS and name not in LIKE) or not _is_ours(args, kwargs):
            return func(*args, **kwargs)
        if name in LIKE:
            return getattr(torch.empty_like(*args, **kwargs), LIKE[name])(generator=self._generator)
        return func(*args, **kwargs | {"generator": self._generator})


def _is_ours(args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether a draw is on the CPU, and names no generator."""
    devices = [each.device for each in (*args, *kwargs.values()) if torch.is_tensor(each)]
    devices.append(torch.device(kwargs.get("device") or "cpu"))
    return kwargs.get("generator") is None and all(device.type == "cpu" for device in devices)


@contextmanager
def global_draws(seed: int) -> Iterator[None]:
    """For training a plugin's module: torch's dropout draws from the global generator alone.

    The program gets the generator back as it was.
    """
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with _GLOBAL_GENERATOR, torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield
