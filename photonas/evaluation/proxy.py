"""How many epochs it takes to rank candidates: the paper's Figure 11."""

import random
from dataclasses import replace
from typing import Any

import numpy as np

from photonas.evaluation.analysis import Analysis
from photonas.evaluation.statistics import correlations
from photonas.families.family import Candidate
from photonas.searching.generation import admit

GENOMES, EPOCHS, THRESHOLD = 24, 20, 0.8
DRAWS = 5000
"""A small space, or one that the device mostly rejects, may hold fewer than `GENOMES` models."""


def analyse(analysis: Analysis) -> dict[str, Any]:
    session, drawn = analysis.session, _random_genomes(analysis)
    plan, rows = session.setup.plan, (session.parts.proxy_train, session.parts.proxy_validation)
    # The yardstick must outlast the run's own proxy, which is long on small data.
    epochs = max(EPOCHS, 2 * plan.proxy_epochs)
    jobs = [session.job(candidate, *rows, epochs) for candidate, _ in drawn]
    with session.progress.stage(f"Proxy: {len(jobs)} random genomes for {epochs} epochs") as watch:
        outcomes = session.dispatcher.run(jobs, analysis.work, watch=watch)
    trained = [(g, o.curve) for (_, g), o in zip(drawn, outcomes, strict=True) if not o.error]
    curves = np.reshape([curve for _, curve in trained], (len(trained), epochs))
    pairs = [correlations(column, curves[:, -1]) for column in curves.T]
    budget = smallest_budget(pairs)
    return {
        "summary": _summary(pairs, len(trained), plan.proxy_epochs),
        "budget": budget,
        "setting": budget and f"--proxy-epochs {budget}",
        "threshold": THRESHOLD,
        "pearson": [pearson for pearson, _ in pairs],
        "spearman": [spearman for _, spearman in pairs],
        "train_rows": len(rows[0]),
        "validation_rows": len(rows[1]),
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


def _random_genomes(analysis: Analysis) -> list[tuple[Candidate, dict[str, Any]]]:
    """Distinct models that the search could have trained. A `train` run has no space of its own."""
    run, setup = analysis.run, analysis.session.setup
    space, others = run.plan.space, {}
    if not run.searched:
        space = setup.family.space(replace(setup.problem, preset="paper"))
        others = run.finished().genome
    rng = random.Random(f"proxy {run.settings.seed}")
    drawn: dict[str, tuple[Candidate, dict[str, Any]]] = {}
    for _ in range(DRAWS):
        genome = others | {name: rng.choice(gene.options) for name, gene in space.items()}
        if isinstance(candidate := admit(setup, genome), Candidate):
            drawn.setdefault(candidate.key, (candidate, genome))
        if len(drawn) == GENOMES:
            break
    return list(drawn.values())


def _summary(pairs: list[tuple[float | None, float | None]], genomes: int, used: int) -> str:
    budget, epochs = smallest_budget(pairs), len(pairs)
    if pairs[-1][0] is None:
        return f"The {genomes} models drawn are too few, or end too much alike, to be ranked."
    ranks = f"{genomes} random genomes as epoch {epochs} does (both correlations above {THRESHOLD})"
    if budget is None:
        return f"No earlier epoch ranks {ranks}. This run has {used}; try --proxy-epochs {epochs}."
    advice = "as this run does" if budget == used else f"where this run has {used}"
    return f"Epoch {budget} is the first to rank {ranks}: use --proxy-epochs {budget}, {advice}."
