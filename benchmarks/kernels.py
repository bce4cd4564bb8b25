"""Where a training step's time goes, and how near each kernel comes to the core's peak rate.

The peak is measured: independent fused multiply-adds on registers alone.
"""

import json
import math
import os
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numba
import numpy as np

from photonas import Hybrid, PhaseEncoder, Problem
from photonas.data.samples import Samples, Shape
from photonas.engines.fused import conv_kernels, dense_kernels, step_kernels
from photonas.execution.local import ENVIRONMENT
from photonas.families import fitting
from photonas.families.job import Job, Outcome
from photonas.optics.cpu import kernels as circuit_kernels
from photonas.simd.vector import LANES, fma, vectors
from photonas.tasks import kernels as loss_kernels
from photonas.tasks.classification import Classification

GENOMES = Path(__file__).parents[1] / "examples" / "genomes"
KERNELS = {
    "convolutions": (conv_kernels, "forward", "backward"),
    "circuit": (circuit_kernels, "forward", "backward"),
    "dense": (dense_kernels, "forward", "backward"),
    "loss": (loss_kernels, "cross_entropy"),
    "Adam": (step_kernels, "adam"),
}


@numba.njit
def spin(memory, count):
    v = vectors(memory)
    x, a, b, c, d, e, f, g, h, i, j = (
        v[0],
        v[1],
        v[2],
        v[3],
        v[4],
        v[5],
        v[6],
        v[7],
        v[8],
        v[9],
        v[10],
    )
    for _ in range(count):
        a, b, c, d, e = fma(x, x, a), fma(x, x, b), fma(x, x, c), fma(x, x, d), fma(x, x, e)
        f, g, h, i, j = fma(x, x, f), fma(x, x, g), fma(x, x, h), fma(x, x, i), fma(x, x, j)
    v[0] = a + b + c + d + e + f + g + h + i + j


def peak_rate():
    spin(np.zeros(11 * LANES, np.float32), 1)
    started = time.perf_counter()
    spin(np.zeros(11 * LANES, np.float32), 10**8)
    return 10**9 * LANES / (time.perf_counter() - started)


def clocked(function, name, clock):
    def call(*arguments):
        started = time.perf_counter()
        function(*arguments)
        clock[name] += time.perf_counter() - started

    return call


def profile(name, side, inputs, stack, steps, clock, peak, **changes):
    genome = json.loads((GENOMES / f"paper-{name}.json").read_text()) | {"inputs": inputs} | changes
    shape, rng = Shape((side, side, 1), inputs), np.random.default_rng(0)
    task, count = Classification(range(10)), genome["batch_size"] * steps
    arrays = (rng.standard_normal((count, *size), np.float32) for size in (shape.sample, [inputs]))
    rows = Samples("train", shape, *arrays, rng.integers(10, size=count)).rows
    encoders = {
        squash: partial(PhaseEncoder, squash=squash) for squash in ("sigmoid", "tanh", "clamp")
    }
    model = Hybrid(genome, Problem(task, shape, count, inputs, encoders, None, "paper", None))
    for size in (32, count):
        clock.clear()
        started = time.perf_counter()
        fitting.fit(
            [Job(model, rows[:size], rows[:2], 1, 0, task.metrics["accuracy"])] * stack,
            [Outcome() for _ in range(stack)],
        )
    total, c = time.perf_counter() - started, model.genes.conv_channels
    m, n = inputs + 1, inputs // 2 + 1
    work = {  # real multiply-adds a sample, forward and back
        "convolutions": 9 * side**2 * (2 * c + 3 * c * c // 2),
        "circuit": 12 * sum(k * math.comb(m, k) for k in range(1, n + 1)),
    }
    print(f"{name}, stack of {stack}: {1e6 * total / steps / stack:.0f} µs a step and candidate")
    for part, seconds in [*clock.items(), ("torch and Python", total - clock.total())]:
        rate = (
            f", {work[part] * count * stack / seconds / peak:.0%} of peak" if part in work else ""
        )
        print(f"  {part:18}{1e6 * seconds / steps / stack:7.0f} µs{rate}")


def main():
    if not ENVIRONMENT.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | ENVIRONMENT)
    clock, peak = Counter(), peak_rate()
    print(f"peak: {peak / 1e9:.0f} billion float32 multiply-adds a second")
    for part, (module, *functions) in KERNELS.items():
        for function in functions:
            setattr(module, function, clocked(getattr(module, function), part, clock))
    profile("digits", 8, 8, 1, 2000, clock, peak)
    profile("digits", 8, 8, 8, 500, clock, peak)
    profile("mnist", 28, 16, 1, 300, clock, peak)


if __name__ == "__main__":
    main()
