"""From a study's trials to its winner."""

from dataclasses import dataclass, field
from pathlib import Path

import optuna
from optuna.trial import TrialState

from photonas.errors import PhotonasError
from photonas.runs.result import Failures, Standing
from photonas.runs.trials import distinct, winners
from photonas.searching.finalists import rerank
from photonas.searching.session import Session
from photonas.space import Genome


@dataclass(frozen=True)
class Winner:
    """`epochs` is how long to train it in full. A genome that was given has no fitness or trial."""

    genome: Genome
    epochs: int
    fitness: float | None = None
    trial: int | None = None
    standings: list[Standing] = field(default_factory=list)
    failures: Failures = field(default_factory=Failures)


def find_winner(session: Session, study: optuna.Study, work: Path) -> Winner:
    """The finalists' checkpoints go under `work`."""
    plan, ranked, trials = session.setup.plan, winners(study), study.get_trials(deepcopy=False)
    if not ranked:
        reasons = (t.user_attrs.get("rejected") or t.user_attrs.get("error") for t in trials)
        reason = next(filter(None, reasons), "It was pruned.")
        raise PhotonasError(f"No candidate got a fitness. The first: {reason}")
    failures = Failures(candidates=sum(t.state == TrialState.FAIL for t in distinct(trials)))
    best, epochs, standings = ranked[0], plan.final_epochs, []
    if plan.finalists:
        ranked.sort(key=lambda trial: (-trial.values[0], trial.user_attrs.get("loss", 0)))
        starts = [trial for trial in distinct(trials[: len(plan.initial)]) if trial.values]
        finalists = {trial.number: trial for trial in ranked[: plan.finalists] + starts}
        standings = rerank(session, finalists, work / "finalists")
        failures.finalists = len(finalists.keys() - {standing.trial for standing in standings})
        if not standings:
            session.progress.say("Every finalist failed, so the best fitness chooses the winner.")
    if standings:
        best = finalists[standings[0].trial]
        epochs = standings[0].epochs if plan.choose_epochs else epochs
    return Winner(best.params, epochs, best.values[0], best.number, standings, failures)
