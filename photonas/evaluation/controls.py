"""The models that a photonic one is set against, and their searches."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import optuna

from photonas.evaluation import boosting, svm
from photonas.evaluation.analysis import Fit
from photonas.families.classical import MIDDLE, Classical
from photonas.families.family import Candidate, Problem
from photonas.families.hybrid import Frozen, Hybrid
from photonas.families.job import Job
from photonas.families.photonic import Photonic
from photonas.planning import sizes
from photonas.planning.setup import Setup, objectives, open_qpu
from photonas.runs.journal import Recorder
from photonas.searching import winner as searching
from photonas.searching.session import Session
from photonas.searching.winner import Winner

TOLERANCE = 0.01


@dataclass(frozen=True)
class Search:
    candidate: Candidate
    winner: Winner
    study: optuna.Study


def matched_classical(hybrid: Hybrid, parameters: int, problem: Problem) -> Classical:
    """A Linear layer and an activation for the circuit, as wide as gives it so many parameters.

    One unit of that layer can be over 1% of a small model. A neighbouring layer then gives or takes
    the fewest units that close the gap.
    """
    genes = hybrid.genes
    neighbour = "pre_width" if genes.pre_depth else "dense_width"
    neighbour = "clf_width" if genes.clf_depth > 1 else neighbour
    start = getattr(genes, neighbour)

    def classical(width: int, other: int) -> Classical:
        candidate = Classical(hybrid.genome, problem)
        candidate.settle(q_output_size=width, **{neighbour: other})
        return candidate

    def excess(candidate: Classical) -> int:
        return candidate.parameters() - parameters

    options = []
    others = range(start - start // 4, start + start // 4 + 1)
    for other in sorted(others, key=lambda units: abs(units - start)):
        one, two = excess(classical(1, other)), excess(classical(2, other))
        options.append(classical(max(1 + round(one / (one - two)), 1), other))  # it is linear
        if abs(excess(options[-1])) <= TOLERANCE * parameters:
            break
    return min(options, key=lambda candidate: abs(excess(candidate)))


def setups_to_search(
    setup: Setup, model: Photonic, parameters: int, searched: bool = True
) -> Iterator[tuple[str, Setup]]:
    """The model's own search, without a circuit and without interference."""
    if searched or not isinstance(model, Hybrid):  # a given hybrid has its twin of the same size
        yield "searched", _classical(setup, model, parameters)
    if searched and model.circuit:
        # Natively, since MerLin is far slower with distinguishable photons.
        qpu = replace(setup.qpu, interferes=False)
        problem = replace(setup.problem, qpu=qpu, simulator="native")
        yield "distinguishable", replace(setup, problem=problem)


def jobs(
    session: Session,
    model: Photonic,
    parameters: int,
    epochs: int,
    searches: dict[str, Search],
    seeds: Sequence[int],
) -> dict[str, list[Job]]:
    """Each control's full training, for each seed. `parameters` and `epochs` are the model's."""
    problem = session.setup.problem
    twins: dict[str, Candidate] = {}
    if isinstance(model, Hybrid):
        twins["classical"] = matched_classical(model, parameters, problem)
        twins["frozen"] = Frozen(model.genome, problem).under(model.noise)
    if model.circuit and "distinguishable" not in searches:
        native = type(model)(model.genome, replace(problem, simulator="native"))
        twins["distinguishable"] = native.under(replace(model.noise, hom=0.0))
    found = {name: session.full_job(twin, epochs) for name, twin in twins.items()}
    found |= {name: session.full_job(s.candidate, s.winner.epochs) for name, s in searches.items()}
    return {name: [replace(job, seed=seed) for seed in seeds] for name, job in found.items()}


def standard_models(setup: Setup) -> list[str]:
    """Trees have no size to compare, so a search with a limit on it goes without them."""
    return ["svm"] if setup.settings.max_parameters else ["svm", "boosting"]


def fit_standard_model(session: Session, name: str, probabilities: bool = False) -> Fit:
    """The metric may need the probabilities anyway."""
    parts, setup = session.parts, session.setup
    rows, fit = (
        (parts.train, parts.splitter, parts.test),
        {"svm": svm, "boosting": boosting}[name].fit,
    )
    wanted = probabilities or setup.metric.probabilities
    return session.dispatcher.call(
        fit, *rows, setup.task, setup.metric, setup.settings.seed, wanted
    )


def limit_notes(models: dict[str, dict[str, Any]], rows: int, features: int) -> list[str]:
    """Where a standard model got fewer rows or features than there are, by its notes."""
    notes = []
    for name, subject in ("svm", "The SVM was"), ("boosting", "The trees were"):
        if name in models and (used := models[name]["rows"]) < rows:
            notes.append(f"{subject} fitted on {used:,} of the {rows:,} training rows.")
    if "boosting" in models and (kept := models["boosting"]["features"]) < features:
        notes.append(f"The trees were given {kept:,} principal components.")
    return notes


def _classical(setup: Setup, model: Photonic, parameters: int) -> Setup:
    """No device limits a classical model: none of its candidates is rejected or traded for time."""
    pareto = setup.settings.second_objective == "parameters"
    settings = setup.settings.model_copy(update={"qpu": None, "pareto": pareto})
    problem = replace(setup.problem, qpu=open_qpu(settings, setup.registry))
    family, equal = model.control()
    if family is Classical:
        plan = replace(setup.plan, space=setup.plan.space.with_genes(MIDDLE))
        return replace(setup, settings=settings, plan=plan, problem=problem, family=family)
    limit = problem.max_parameters
    if family.has_epochs and not problem.small:
        limit = parameters
    problem = replace(
        problem, circuit=None, max_parameters=limit, small=problem.small or bool(limit)
    )
    space = family.space(problem)
    if not pareto:
        space = space.with_options(**{name: [value] for name, value in equal.items()})
    plan = replace(setup.plan, space=space, fixed={}, initial=[])
    control = replace(setup, settings=settings, plan=plan, problem=problem, family=family)
    return sizes.with_room_for_one(control) if limit else control


def search(
    session: Session,
    journal: Path,
    work: Path,
    on_trained: Callable[[list[Candidate]], None] = lambda candidates: None,
) -> Search:
    """It resumes from its journal, and from the checkpoints under `work`."""
    setup = session.setup
    journal.parent.mkdir(parents=True, exist_ok=True)
    goals = objectives(setup.metric, setup.settings.second_objective)
    with Recorder(journal, journal.stem, goals) as recorder:
        study, winner = searching.search(session, recorder, work, time.perf_counter(), on_trained)
    return Search(setup.candidate(winner.genome), winner, study)
