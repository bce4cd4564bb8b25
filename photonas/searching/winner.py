"""A search, from its first generation to its winner."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import optuna
from optuna.trial import FrozenTrial, TrialState

from photonas.errors import PhotonasError
from photonas.families.family import Candidate
from photonas.runs.journal import Recorder
from photonas.runs.result import Failures, Standing, merit
from photonas.runs.trials import distinct, winners
from photonas.searching.clock import Clock
from photonas.searching.coordinator import Coordinator
from photonas.searching.finalists import Race
from photonas.searching.session import Session
from photonas.space import Genome


@dataclass(frozen=True)
class Winner:
    """A genome that was given has no fitness, trial or generations.

    Attributes:
        epochs: How long to train it in full.
        generations: How many were bred.
        cuts: The budgets that `--time-limit` lowered, and to what.
    """

    genome: Genome
    epochs: int
    fitness: float | None = None
    trial: int | None = None
    standings: list[Standing] = field(default_factory=list)
    failures: Failures = field(default_factory=Failures)
    generations: int | None = None
    cuts: dict[str, int] = field(default_factory=dict)


def search(
    session: Session,
    recorder: Recorder,
    work: Path,
    started: float,
    on_trained: Callable[[list[Candidate]], None] = lambda candidates: None,
) -> tuple[optuna.Study, Winner]:
    """Checkpoints go under `work`. The time limit counts from `started`."""
    setup, clock = session.setup, Clock(session, started)
    coordinator = Coordinator(session, recorder, work, on_trained)
    study = coordinator.run(clock.has_time_for_a_generation)
    cuts = {} if coordinator.has_finished else {"generations": coordinator.generations}
    if cuts := cuts | clock.cuts():
        flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in cuts.items())
        session.progress.say(f"To keep the time limit, this search runs as with {flags}.")
    session = replace(session, setup=replace(setup, plan=setup.plan.with_budgets(cuts)))
    winner = _find_winner(session, study, work)
    return study, replace(winner, generations=coordinator.generations, cuts=cuts)


def _find_winner(session: Session, study: optuna.Study, work: Path) -> Winner:
    plan, ranked, trials = session.setup.plan, winners(study), study.get_trials(deepcopy=False)
    if not ranked:
        reasons = (t.user_attrs.get("rejected") or t.user_attrs.get("error") for t in trials)
        reason = next(filter(None, reasons), "It was pruned.")
        raise PhotonasError(f"No candidate got a fitness. The first: {reason}")
    failures = Failures(candidates=sum(t.state == TrialState.FAIL for t in distinct(trials)))
    best, epochs, standings = ranked[0], plan.final_epochs, []
    if plan.finalists:
        finalists, starts = _finalists(session, ranked, trials[: len(plan.initial)])
        standings = Race(session, finalists, starts, work / "finalists").run()
        failures.finalists = len(finalists) - len({standing.trial for standing in standings})
        if not standings:
            session.progress.say("Every finalist failed, so the best fitness chooses the winner.")
    if standings:
        best = trials[standings[0].trial]
        epochs = standings[0].epochs if plan.choose_epochs else epochs
    return Winner(best.params, epochs, best.values[0], best.number, standings, failures)


def _finalists(
    session: Session, complete: list[FrozenTrial], first: list[FrozenTrial]
) -> tuple[list[FrozenTrial], set[int]]:
    """The best starts and the best of the others, and the numbers of the former."""
    plan, unit = session.setup.plan, session.setup.score_unit

    def badness(trial: FrozenTrial) -> tuple[bool, float]:
        stopped_early = trial.state != TrialState.COMPLETE
        return stopped_early, -merit(trial.values[0], trial.user_attrs.get("loss", 0), unit)

    starts = sorted((trial for trial in distinct(first) if trial.values), key=badness)
    starts = starts[: plan.finalist_starts]
    others = sorted((trial for trial in complete if trial.number >= len(first)), key=badness)
    return starts + others[: plan.finalists], {trial.number for trial in starts}
