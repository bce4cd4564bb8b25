"""Random draws and local steps, for each kind of Optuna distribution."""

import math
from random import Random
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from photonas.optuna_private import contains

LOCAL_STEP = 0.1
"""A numeric step's standard deviation, as a share of the parameter's range."""

Numeric = FloatDistribution | IntDistribution


def draw(distribution: BaseDistribution, rng: Random) -> Any:
    """Any value, uniformly (in the logarithm, where the distribution says so)."""
    if isinstance(distribution, CategoricalDistribution):
        return rng.choice(distribution.choices)
    assert isinstance(distribution, Numeric)
    return _nearest(distribution, rng.uniform(*_span(distribution)))


def step(distribution: BaseDistribution, value: Any, rng: Random) -> Any:
    """A neighbour of `value`, clamped at the ends of its list or range."""
    direction = rng.choice((-1, 1))
    if isinstance(distribution, CategoricalDistribution):
        position = distribution.choices.index(value) + direction
        return distribution.choices[min(max(position, 0), len(distribution.choices) - 1)]
    assert isinstance(distribution, Numeric)
    low, high = _span(distribution)
    move = direction * abs(rng.gauss(0, LOCAL_STEP * (high - low)))
    moved = _nearest(distribution, _scaled(distribution, value) + move)
    if moved == value and distribution.step:
        neighbour = max(value + direction * distribution.step, distribution.low)
        return _nearest(distribution, _scaled(distribution, neighbour))
    return moved


def allows(distribution: BaseDistribution, value: Any) -> bool:
    """Whether a parent's value is still a valid one: ranges may change from trial to trial."""
    try:
        return contains(distribution, value)
    except ValueError:
        return False


def place(distribution: BaseDistribution, value: Any) -> float:
    """How far along its list or range a value lies, from 0 to 1. One outside gets 0.5."""
    if isinstance(distribution, CategoricalDistribution):
        choices = distribution.choices
        return choices.index(value) / max(len(choices) - 1, 1) if value in choices else 0.5
    assert isinstance(distribution, Numeric)
    if value is None or distribution.single() or not allows(distribution, value):
        return 0.5
    low, high = _span(distribution)
    return (_scaled(distribution, value) - low) / (high - low)


def _scaled(distribution: Numeric, value: float) -> float:
    return math.log(value) if distribution.log else value


def _span(distribution: Numeric) -> tuple[float, float]:
    margin = (distribution.step or 0) / 2  # so that the two end values are as likely as the rest
    return (
        _scaled(distribution, distribution.low - margin),
        _scaled(distribution, distribution.high + margin),
    )


def _nearest(distribution: Numeric, scaled: float) -> float:
    value = math.exp(scaled) if distribution.log else scaled
    if distribution.step:
        steps = round((value - distribution.low) / distribution.step)
        value = distribution.low + steps * distribution.step
    return min(max(value, distribution.low), distribution.high)
