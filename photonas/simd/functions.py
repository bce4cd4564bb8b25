"""Elementary functions on whole vectors. libm would take the lanes one by one."""

import math
from typing import Any

import numpy as np

from photonas.simd import inline
from photonas.simd.vector import (
    absolute,
    complex_of,
    fma,
    if_greater,
    nearest_integer,
    power_of_two,
    zero_like,
)

# What kernels' annotations mean. numba infers the real types, and mypy cannot know them.
type Vec = Any
type Ptr = Any
type Record = Any

# Taylor coefficients, highest first. The trigonometric ones reach float64's precision.
_EXP = np.array([1 / math.factorial(k) for k in range(7)][::-1])
_COS = np.array([(-1) ** k / math.factorial(2 * k) for k in range(11)][::-1])
_SIN = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in range(11)][::-1])
# Abramowitz and Stegun, 7.1.26: erfc within 1.5e-7.
_ERFC = np.array([1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0.0])


@inline
def _polynomial(coefficients: Any, x: Vec) -> Vec:
    value = zero_like(x) + coefficients[0]
    for position in range(1, len(coefficients)):
        value = fma(value, x, coefficients[position])
    return value


@inline
def clamp(x: Vec, low: float, high: float) -> Vec:
    """NaN stays NaN, as in torch."""
    return if_greater(x, high, high, if_greater(low, x, low, x))


@inline
def exp(x: Vec) -> Vec:
    """For float32. Arguments are kept within ±60, so that no result is infinite or denormal."""
    x = clamp(x, -60.0, 60.0)
    doublings = nearest_integer(x * (1 / math.log(2)))
    return _polynomial(_EXP, fma(doublings, -math.log(2), x)) * power_of_two(doublings)


@inline
def sigmoid(x: Vec) -> Vec:
    return 1.0 / (1.0 + exp(0.0 - x))


@inline
def normal(x: Vec) -> tuple[Vec, Vec]:
    """The standard normal distribution function and density."""
    bell = exp(x * x * -0.5)
    t = 1.0 / fma(absolute(x), 0.3275911 / math.sqrt(2), 1.0)
    tail = _polynomial(_ERFC, t) * bell * 0.5
    return if_greater(x, 0.0, 1.0 - tail, tail), bell * (1 / math.sqrt(2 * math.pi))


@inline
def cis(angle: Vec) -> Vec:
    """exp(i·angle)."""
    turns = nearest_integer(angle * (1 / math.pi))
    # π in three pieces, the first two of which multiply without rounding.
    x = fma(turns, -3.140625, angle)
    x = fma(turns, -9.67502593994140625e-4, x)
    x = fma(turns, -1.509957990978376432e-7, x)
    odd = absolute(fma(nearest_integer(turns * 0.5), -2.0, turns))
    square = x * x
    return complex_of(_polynomial(_COS, square), _polynomial(_SIN, square) * x) * fma(
        odd, -2.0, 1.0
    )


@inline
def mix(key: int, salt: int) -> int:
    """A new random key from an old one and a number (the SplitMix64 finaliser)."""
    h = np.uint64(key) + np.uint64(salt + 1) * np.uint64(0x9E3779B97F4A7C15)
    h = (h ^ (h >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    h = (h ^ (h >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(h ^ (h >> np.uint64(31)))  # type: ignore[return-value]
