"""Learning-rate schedules in closed form. Each equals torch's scheduler at its defaults."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from photonas.engines.genes import TrainingGenes


def rates(genes: TrainingGenes, losses: Sequence[float], epochs: int, steps: int) -> NDArray:
    """(steps, 2): the learning rate and Adam's β₁ through the epoch that follows these losses."""
    epoch = len(losses)
    table = np.tile([genes.lr, 0.9], (steps, 1))
    if genes.lr_schedule == "cosine":
        table[:, 0] *= _falling(epoch / epochs)
    elif genes.lr_schedule == "plateau":
        table[:, 0] = _after_plateaus(genes.lr, losses)
    elif genes.lr_schedule == "onecycle":
        step = np.arange(epoch * steps, (epoch + 1) * steps)
        peak, last = 0.3 * epochs * steps - 1, epochs * steps - 1
        rising = step <= peak
        height = np.where(
            rising, 1 - _falling(step / (peak or 1)), _falling((step - peak) / (last - peak))
        )
        floor = np.where(rising, 1 / 25, 1 / 25e4)
        table[:, 0] *= floor + (1 - floor) * height
        table[:, 1] = 0.95 - 0.1 * height
    return table


def _falling(progress: NDArray | float) -> NDArray:
    return (1 + np.cos(np.pi * progress)) / 2


def _after_plateaus(lr: float, losses: Sequence[float]) -> float:
    """A tenth of the rate whenever the training loss has not improved for more than ten epochs."""
    best, waited = np.inf, 0
    for loss in losses:
        best, waited = (loss, 0) if loss < best * (1 - 1e-4) else (best, waited + 1)
        if waited > 10:
            lr, waited = lr / 10 if 0.9 * lr > 1e-8 else lr, 0
    return lr
