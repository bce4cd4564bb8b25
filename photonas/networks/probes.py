"""A probe is the outputs of a user's code for fixed inputs. If the code changes, so does it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import nn

ROWS, MOST_NUMBERS = 8, 256


def pattern(*shape: int) -> NDArray[np.float32]:
    """Scattered over −1 to 1, and the same with any version of any library."""
    return np.sin(np.arange(1, math.prod(shape) + 1) ** 2).reshape(shape).astype(np.float32)


def probe_inputs(*sample: int) -> NDArray[np.float32]:
    """Rows from small values to large ones."""
    sizes = np.geomspace(0.3, 10, ROWS, dtype=np.float32)
    return (pattern(ROWS, *sample).T * sizes).T.copy()


def thinned(outputs: NDArray) -> list[float]:
    """The size of the outputs, and some of them."""
    flat = np.nan_to_num(np.ravel(outputs))
    return [len(flat), *flat[:: len(flat) // MOST_NUMBERS + 1].tolist()]


def module_probe(module: nn.Module, inputs: int) -> list[float]:
    """It sets the module's stored numbers, so its random first weights do not count."""
    import torch

    from photonas.draws import own_draws

    with torch.no_grad(), own_draws(0):
        for tensor in module.state_dict().values():
            if torch.is_tensor(tensor) and tensor.is_floating_point() and not tensor.is_sparse:
                tensor.copy_(torch.as_tensor(1 + pattern(*tensor.shape) / 2))
        outputs = module.eval()(torch.from_numpy(probe_inputs(inputs)))
        return thinned((torch.view_as_real(outputs) if outputs.is_complex() else outputs).numpy())


def same(first: Sequence[float], second: Sequence[float]) -> bool:
    """Within what another processor's rounding could change."""
    return len(first) == len(second) and np.allclose(first, second, rtol=1e-3, atol=1e-4)
