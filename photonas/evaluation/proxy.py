"""How many epochs it takes to rank candidates: the paper's Figure 11."""

import random
from contextlib import suppress
from typing import Any

import numpy as np

from photonas.devices.qpu import describe
from photonas.errors import InputError
from photonas.evaluation.bench import Bench
from photonas.evaluation.statistics import correlations
from photonas.networks.blueprint import Blueprint
from photonas.space import PAPER_SPACE

GENOMES, EPOCHS, THRESHOLD = 24, 20, 0.8
DRAWS = 5000
"""A small space, or one that the device mostly rejects, may hold fewer than `GENOMES` models."""


def analyse(bench: Bench) -> dict[str, Any]:
    e, genomes = bench.experiment, _random_genomes(bench)
    # The yardstick must outlast the run's own proxy, which is long on small data.
    epochs = max(EPOCHS, 2 * e.plan.proxy_epochs)
    jobs = [e.job(blueprint, e.proxy_train, e.proxy_validation, epochs) for blueprint in genomes]
    with bench.progress.stage(f"Proxy: {len(jobs)} random genomes for {epochs} epochs") as update:
        outcomes = e.service.run(jobs, watch=update)
    trained = [(g, o.curve) for g, o in zip(genomes.values(), outcomes, strict=True) if not o.error]
    curves = np.reshape([curve for _, curve in trained], (len(trained), epochs))
    pairs = [correlations(column, curves[:, -1]) for column in curves.T]
    budget = smallest_budget(pairs)
    return {
        "summary": _summary(pairs, len(trained), e.plan.proxy_epochs),
        "budget": budget,
        "setting": budget and f"--proxy-epochs {budget}",
        "threshold": THRESHOLD,
        "pearson": [pearson for pearson, _ in pairs],
        "spearman": [spearman for _, spearman in pairs],
        "train_rows": len(e.proxy_train),
        "validation_rows": len(e.proxy_validation),
        "failed": len(jobs) - len(trained),
        "genomes": [genome for genome, _ in trained],
        "curves": curves.tolist(),
    }


def smallest_budget(pairs: list[tuple[float | None, float | None]]) -> int | None:
    """The first epoch where both pass. The last is compared with itself, so it does not count."""
    for epoch, pair in enumerate(pairs[:-1], 1):
        if all(value is not None and value > THRESHOLD for value in pair):
            return epoch
    return None


def _random_genomes(bench: Bench) -> dict[Blueprint, dict[str, Any]]:
    """Distinct models that the search could have trained. A `train` run has no space of its own."""
    run, e = bench.run, bench.experiment
    searched = run.manifest["command"] == "search"
    space, others = (run.plan.space, {}) if searched else (PAPER_SPACE, run.finished()["genome"])
    rng = random.Random(f"proxy {run.settings.seed}")
    genomes: dict[Blueprint, dict[str, Any]] = {}
    for _ in range(DRAWS):
        genome = others | {name: rng.choice(gene.options) for name, gene in space.items()}
        with suppress(InputError):
            blueprint = e.blueprint(genome)
            if not (run.settings.qpu and e.recipe.device.objection(describe(blueprint.genes))):
                genomes.setdefault(blueprint, genome)
        if len(genomes) == GENOMES:
            break
    return genomes


def _summary(pairs: list[tuple[float | None, float | None]], genomes: int, used: int) -> str:
    budget, epochs = smallest_budget(pairs), len(pairs)
    if pairs[-1][0] is None:
        return f"The {genomes} models drawn are too few, or end too much alike, to be ranked."
    ranks = f"{genomes} random genomes as epoch {epochs} does (both correlations above {THRESHOLD})"
    if budget is None:
        return f"No earlier epoch ranks {ranks}. This run has {used}; try --proxy-epochs {epochs}."
    advice = "as this run does" if budget == used else f"where this run has {used}"
    return f"Epoch {budget} is the first to rank {ranks}: use --proxy-epochs {budget}, {advice}."
