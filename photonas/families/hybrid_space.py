"""The space in which the paper's model is searched, and the genomes that the search starts from."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from photonas.contracts import CircuitDescription
from photonas.families import table_space
from photonas.families.family import Problem
from photonas.families.hybrid_genes import GROUPS_BEYOND_THE_PAPER
from photonas.families.photonic import SHOTS
from photonas.space import PAPER_SPACE, Gene, SearchSpace

GROUPS = {name: gene.group for name, gene in PAPER_SPACE.items()} | {
    name: group for group, names in GROUPS_BEYOND_THE_PAPER.items() for name in names
}
START = {
    "pre_depth": 0,
    "pre_width": 64,
    "pre_activation": "silu",
    "pre_bn": False,
    "pre_dropout": 0.0,
    "phase_activation": "sigmoid",
    "phase_scale_init": 0.5,
    "phase_bias": True,
    "q_output_size": 64,
    "q_bn": True,
    "clf_depth": 2,
    "clf_width": 64,
    "clf_activation": "silu",
    "clf_bn": False,
    "clf_dropout": 0.1,
    "lr": 5e-3,
    "lr_schedule": "onecycle",
    "weight_decay": 1e-4,
    "grad_clip": 1.0,
}
"""A genome that does well on most data. The starts say where they differ from it."""
CIRCUIT_OPTIONS: dict[str, Sequence[Any]] = {
    "modes": (6, 8, 10, 12, 16, 20, 24),
    "photons": (2, 3, 4, 5, 6),  # one photon would be classical optics
    "mesh_depth": (1, 2),
    "uploads": (1, 2, 3),
    "grouping": ("mod", "lex"),
    "shots": SHOTS,
}
"""What a search for a device adds."""
SIZES = "modes", "photons", "shots"
MANY_PIXELS = 2_500_000
"""In all training images. With more, convolutions that are both deep and wide take too long."""


def default_space(problem: Problem) -> SearchSpace:
    options: dict[str, Sequence[Any]] = {name: [value] for name, value in START.items()}
    options |= _image_options(problem) if problem.shape.images else table_space.options(problem)
    if not problem.qpu.ideal:
        del options["inputs"]
        usable = _usable_circuits(problem)
        options |= CIRCUIT_OPTIONS
        options |= {name: sorted({getattr(each, name) for each in usable}) for name in SIZES}
    return PAPER_SPACE.with_genes(*(Gene(n, GROUPS[n], values) for n, values in options.items()))


def default_starts(problem: Problem) -> list[dict[str, Any]]:
    own = _image_starts(problem) if problem.shape.images else table_space.starts(problem)
    starts = [START | genome for genome in own]
    if problem.qpu.ideal:
        return starts
    return [genome | _first_circuit(problem) for genome in starts]


def _image_options(problem: Problem) -> dict[str, Sequence[Any]]:
    side, batch = min(problem.shape.sample[:2]), 16 if problem.rows < 3000 else 64
    large = problem.rows * math.prod(problem.shape.sample[:2]) > MANY_PIXELS
    return {
        "batch_size": [batch, 2 * batch],
        "conv_blocks": [2, 3] if side >= 16 else [2],
        "conv_depth": [2] if large else [1, 2],
        "conv_channels": [16] if large else [16, 32],
        "pool_size": sorted({2, max(min(side // 4, 4), 2)}),
        "pca": [True, False],
        "inputs": [8, 11],
        "photons": [2, 3],
        "phase_activation": list(problem.encoders),
        "phase_scale_init": [0.3, 0.5, 1.0],
        "q_output_size": [32, 64, 128],
        "clf_depth": [1, 2],
        "clf_dropout": [0.0, 0.1, 0.2],
        "lr": [1e-3, 2e-3, 3e-3, 5e-3, 8e-3, 1e-2],
        "weight_decay": [0.0, 1e-4, 1e-3],
        "augment": [0.0, 1.0],
        "label_smoothing": [0.1],
    }


def _image_starts(problem: Problem) -> list[dict[str, Any]]:
    options = _image_options(problem)
    largest = "conv_blocks", "conv_channels", "pool_size", "inputs", "augment", "label_smoothing"
    start = {name: options[name][-1] for name in largest}
    start |= {"batch_size": options["batch_size"][0], "photons": 2}
    depths = options["conv_depth"]
    return [
        start | {"conv_depth": depths[0], "pca": False, "q_output_size": 128},
        start | {"conv_depth": depths[-1], "pca": True},
    ]


def _usable_circuits(problem: Problem) -> list[CircuitDescription]:
    """The sizes that could keep the device's limits or, if none could, all of them."""
    sizes = [*product(CIRCUIT_OPTIONS["modes"], CIRCUIT_OPTIONS["photons"])]
    if problem.circuit:
        sizes = [(own.modes, own.photons) for own in problem.circuit.usable]
    circuits = [CircuitDescription(m - 1, m, n, shots) for m, n in sizes for shots in SHOTS]
    return [each for each in circuits if not problem.qpu.refusal(each)] or circuits


def _first_circuit(problem: Problem) -> dict[str, Any]:
    """The fewest photons, which buy the most shots, with room for post-selection."""
    usable, qpu = _usable_circuits(problem), problem.qpu
    roomy = [each for each in usable if not qpu.refusal(replace(each, survival=0.6))]
    start = min(roomy or usable, key=lambda c: (c.photons, abs(c.modes - 12), -c.shots))
    first = {name: values[0] for name, values in CIRCUIT_OPTIONS.items()}
    return first | {name: getattr(start, name) for name in SIZES}
