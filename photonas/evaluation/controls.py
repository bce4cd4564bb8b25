"""The models that a photonic one is set against, and their searches."""

from dataclasses import dataclass, replace

import optuna

from photonas.evaluation.analysis import Analysis
from photonas.families.classical import MIDDLE, Classical
from photonas.families.family import Candidate, Problem
from photonas.families.hybrid import Hybrid
from photonas.families.photonic import Photonic
from photonas.planning import sizes
from photonas.planning.setup import Setup, objectives, open_qpu
from photonas.runs.journal import Recorder
from photonas.searching.coordinator import Coordinator
from photonas.searching.winner import Winner, find_winner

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


def search_all(analysis: Analysis, model: Photonic) -> dict[str, Search]:
    """The run's own search, repeated without a circuit and without interference."""
    setup, searched, setups = analysis.session.setup, analysis.run.searched, {}
    if searched or not isinstance(model, Hybrid):  # a given hybrid has its twin of the same size
        setups["searched"] = _classical(setup, model, analysis.run.finished().parameters)
    if searched and model.circuit:
        # Natively, since MerLin is far slower with distinguishable photons.
        qpu = replace(setup.qpu, interferes=False)
        problem = replace(setup.problem, qpu=qpu, simulator="native")
        setups["distinguishable"] = replace(setup, problem=problem)
    return {name: _search(analysis, name, each) for name, each in setups.items()}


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


def _search(analysis: Analysis, name: str, setup: Setup) -> Search:
    """Its journal resumes."""
    session, folder = replace(analysis.session, setup=setup), analysis.run.folder.analysis
    folder.mkdir(exist_ok=True)
    without = "a circuit" if name == "searched" else "interference"
    session.progress.say(f"Baseline: the same search, without {without}")
    goals, work = objectives(setup.metric, setup.settings.second_objective), analysis.work / name
    with Recorder(folder / f"{name}.log", name, goals) as recorder:
        study = Coordinator(session, recorder, work).run()
    winner = find_winner(session, study, work)
    return Search(setup.candidate(winner.genome), winner, study)
