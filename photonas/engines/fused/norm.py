"""What BatchNorm keeps between batches, as torch's defaults have it."""

from photonas.simd import inline
from photonas.simd.functions import Record, Vec
from photonas.simd.vector import fma, sqrt, vectors

MOMENTUM = 0.1
EPSILON = 1e-5
NORM = ["gamma", "beta", "running_mean", "running_var", "inverse_std"]
"""The addresses that a record needs to be normalised."""


@inline
def track(layer: Record, part: int, mean: Vec, variance: Vec, count: int) -> None:
    means, variances = vectors(layer.running_mean), vectors(layer.running_var)
    means[part] = fma(mean - means[part], MOMENTUM, means[part])
    unbiased = variance * (count / (count - 1))
    variances[part] = fma(unbiased - variances[part], MOMENTUM, variances[part])


@inline
def inverse_std(layer: Record, part: int, variance: Vec) -> Vec:
    """Also kept, for the backward pass."""
    vectors(layer.inverse_std)[part] = 1.0 / sqrt(variance + EPSILON)
    return vectors(layer.inverse_std)[part]
