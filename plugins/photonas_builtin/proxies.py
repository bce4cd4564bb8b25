"""Ways to score a generation cheaply."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

import photonas
from photonas import Genome, Rows, Score, Trainer


class ShortTraining:
    """The paper's proxy: the validation metric after a few epochs on some of the rows."""

    def score(
        self, candidates: Sequence[Genome], train: Rows, validation: Rows, trainer: Trainer
    ) -> list[Score]:
        return trainer.fit(candidates, train, validation)


class WholeTraining:
    """The same without a learning curve, which would need a scoring after each of many epochs."""

    def score(
        self, candidates: Sequence[Genome], train: Rows, validation: Rows, trainer: Trainer
    ) -> list[Score]:
        return trainer.fit(candidates, train, validation, curve=False)


class Rungs:
    """Short training that stops the worse half after a fifth of the epochs, and again halfway.

    A whole generation passes each rung together, so the order of arrival decides nothing.
    """

    def score(
        self, candidates: Sequence[Genome], train: Rows, validation: Rows, trainer: Trainer
    ) -> list[Score]:
        scores: dict[int, Score] = {}
        alive = list(range(len(candidates)))
        for stop in sorted({math.ceil(trainer.epochs * share) for share in (0.2, 0.5, 1)}):
            fitted = trainer.fit([candidates[n] for n in alive], train, validation, stop=stop)
            for number, score in zip(alive, fitted, strict=True):
                scores[number] = replace(score, pruned=stop < trainer.epochs)
            # This early, the loss tells candidates apart better than the metric's coarse steps.
            losses = {n: loss for n in alive if (loss := scores[n].loss) is not None}
            alive = sorted(losses, key=losses.__getitem__)[: math.ceil(len(losses) / 2)]
        return [scores[number] for number in range(len(candidates))]


class CurveExtrapolation:
    """Train for half the epochs, and extend the error's power law to the last one."""

    def score(
        self, candidates: Sequence[Genome], train: Rows, validation: Rows, trainer: Trainer
    ) -> list[Score]:
        scores = trainer.fit(
            candidates, train, validation, stop=max(math.ceil(trainer.epochs / 2), 2)
        )
        floor = 0.5 / len(validation)  # half a row: the logarithm of no errors must be finite
        return [
            s if s.error else replace(s, value=extrapolate(s.curve, trainer.epochs, floor))
            for s in scores
        ]


def extrapolate(curve: Sequence[float], epoch: int, floor: float) -> float:
    """The metric at `epoch`, if the error goes on falling as a power of time, at most as 1/t."""
    if len(curve) >= epoch:
        return curve[-1]
    errors = np.maximum(1 - np.array(curve), floor)
    power = np.polyfit(np.log(np.arange(1, len(curve) + 1)), np.log(errors), 1)[0]
    return float(1 - errors[-1] * (epoch / len(curve)) ** np.clip(power, -1, 0))


@photonas.hookimpl
def photonas_fitness_proxies() -> Mapping[str, object]:
    return {
        "short-training": ShortTraining(),
        "whole-training": WholeTraining(),
        "rungs": Rungs(),
        "curve-extrapolation": CurveExtrapolation(),
    }
