"""The two classical networks that the hybrid is set against."""

from dataclasses import replace

from photonas.evaluation.analysis import Analysis
from photonas.families.classical import Classical
from photonas.families.family import Problem
from photonas.families.hybrid import Hybrid
from photonas.planning.setup import objectives, open_qpu
from photonas.runs.journal import Recorder
from photonas.searching.coordinator import Coordinator
from photonas.searching.winner import Winner, find_winner

TOLERANCE = 0.01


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


def searched_classical(analysis: Analysis) -> tuple[Classical, Winner]:
    """The winner of the run's own search, repeated without a circuit. Its journal resumes."""
    setup = analysis.session.setup
    # No device limits a classical model: none of its candidates is rejected or traded for time.
    settings = setup.settings.model_copy(update={"qpu": None, "pareto": False})
    problem = replace(setup.problem, qpu=open_qpu(settings, setup.registry))
    setup = replace(setup, settings=settings, problem=problem, family=Classical)
    session, folder = replace(analysis.session, setup=setup), analysis.run.folder.analysis
    folder.mkdir(exist_ok=True)
    session.progress.say("Baseline: the same search, without a circuit")
    with Recorder(
        folder / "classical.log", "classical", objectives(setup.metric, False)
    ) as recorder:
        study = Coordinator(session, recorder, analysis.work).run()
    winner = find_winner(session, study, analysis.work)
    return Classical(setup.ideal_candidate(winner.genome).genome, problem), winner
