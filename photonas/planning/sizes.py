"""Finding genomes that can be built, and that keep `--max-parameters`."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from random import Random
from typing import Any

from photonas.errors import InputError, Mismatch
from photonas.planning.setup import Setup
from photonas.space import Genome

DRAWS, DESCENTS = 2000, 4


def valid_genome(setup: Setup) -> dict[str, Any]:
    """The space's first genome or, if its genes do not go together, a random one whose do."""
    return next(_valid_genomes(setup))


def within_the_limit(setup: Setup) -> Setup:
    """Its starts keep the limit, so the search has a winner. A limit too low is refused."""
    limit, roomy = setup.problem.max_parameters, with_room_for_one(setup)
    if roomy.problem.max_parameters != limit:
        raise InputError(
            f"No genome of the family {setup.settings.family!r} has at most {limit:,} parameters. "
            f"The smallest has {roomy.problem.max_parameters:,}. Raise --max-parameters, or change "
            "the space or the family."
        )
    return roomy


def with_room_for_one(setup: Setup) -> Setup:
    """With a start that keeps the limit. If none can, the limit rises to the smallest genome's."""
    plan, limit, base = setup.plan, setup.problem.max_parameters or 0, valid_genome(setup)
    if starts := [start for start in plan.initial if 0 < _size(setup, base | start) <= limit]:
        return replace(setup, plan=replace(plan, initial=starts))
    if not _size(setup, base):  # only a fit can tell
        return setup
    smallest = base
    for genome in islice(_valid_genomes(setup), DESCENTS):
        if _size(setup, smallest) > limit:
            smallest = min(smallest, _descend(setup, genome), key=lambda each: _size(setup, each))
    problem = replace(setup.problem, max_parameters=max(limit, int(_size(setup, smallest))))
    return replace(setup, plan=replace(plan, initial=[smallest]), problem=problem)


def _valid_genomes(setup: Setup) -> Iterator[dict[str, Any]]:
    genome, rng, found = setup.plan.first_genome, Random(0), False
    for _ in range(DRAWS):
        with suppress(Mismatch):
            setup.candidate(genome)
            found = True
            yield genome
        genome = {name: rng.choice(gene.options) for name, gene in setup.plan.space.items()}
    if not found:
        setup.candidate(setup.plan.first_genome)  # it says why


def _descend(setup: Setup, genome: dict[str, Any]) -> dict[str, Any]:
    """Give each gene in turn its smallest option, until none shrinks the model."""
    size, before = _size(setup, genome), math.inf
    while size < before:
        before = size
        for name, gene in setup.plan.space.items():
            for option in gene.options:
                if (found := _size(setup, genome | {name: option})) < size:
                    genome, size = genome | {name: option}, found
    return genome


def _size(setup: Setup, genome: Genome) -> float:
    try:
        return setup.candidate(genome).parameters() or 0
    except Mismatch:
        return math.inf
