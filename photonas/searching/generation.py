"""Having the proxy score one generation's new candidates."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from optuna.trial import TrialState

from photonas.contracts import Measure, Rows, Score
from photonas.data.samples import Selection
from photonas.errors import InputError, PhotonasError
from photonas.execution import calls
from photonas.families.family import Candidate
from photonas.families.job import Job, Outcome
from photonas.planning.setup import Setup
from photonas.runs.trials import COSTS
from photonas.searching.session import Session
from photonas.space import Genome


@dataclass(frozen=True)
class Assessment:
    """What the search knows of a candidate, in the terms of an Optuna trial."""

    state: TrialState
    values: list[float] | None = None
    curve: dict[int, float] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def rejected(cls, reason: str) -> Assessment:
        """No value, or it could pass for the best: the dashboard ignores constraints."""
        return cls(TrialState.PRUNED, attributes={"rejected": reason})


def admit(setup: Setup, genome: Genome) -> Candidate | Assessment:
    """The genome's candidate or, if that cannot be built or run, its rejection."""
    try:
        candidate = setup.candidate(genome)
    except InputError as error:
        return Assessment.rejected(str(error))
    refusal = setup.refusal(candidate)
    return Assessment.rejected(refusal) if refusal else candidate


class Novelty:
    """For one generation's draws: whether a genome keeps the limits, and builds a new model."""

    MOST_REPEATS = 50
    """After so many in a row the space is as good as used up, and repeats are let through."""

    def __init__(self, setup: Setup, known: Iterable[str]) -> None:
        self._setup, self._known, self._repeats = setup, set(known), 0

    def __call__(self, genome: Genome) -> bool:
        candidate = admit(self._setup, genome)
        if isinstance(candidate, Assessment):
            return False
        if self._repeats >= self.MOST_REPEATS:
            return True
        self._repeats = self._repeats + 1 if candidate.key in self._known else 0
        self._known.add(candidate.key)
        return not self._repeats


def assess(
    session: Session, genomes: Sequence[Genome], checkpoints: Path | None = None
) -> list[Assessment]:
    """For genomes that were admitted."""
    setup, parts, trainer = session.setup, session.parts, ProxyTrainer(session, checkpoints)
    scores = setup.proxy.score(genomes, parts.proxy_train, parts.proxy_validation, trainer)
    if len(scores) != len(genomes) or not all(isinstance(score, Score) for score in scores):
        raise PhotonasError(
            f"The proxy {setup.plan.proxy!r} must return one Score for each candidate."
        )
    candidates = map(setup.candidate, genomes)
    return [
        _assessment(setup, candidate, score, trainer.outcomes.get(candidate.key, Outcome()))
        for candidate, score in zip(candidates, scores, strict=True)
    ]


def _assessment(setup: Setup, candidate: Candidate, score: Score, outcome: Outcome) -> Assessment:
    if not math.isfinite(score.value):
        error = score.error or "Its fitness is NaN."
        return Assessment(TrialState.FAIL, attributes={"error": error})
    if refusal := setup.size_refusal(outcome.parameters) or setup.refusal(
        candidate, outcome.survival
    ):
        return Assessment.rejected(refusal)
    values, attributes = [float(score.value)], {}
    if circuit := candidate.describe_circuit(outcome.survival):
        estimate = setup.qpu.estimate(circuit)
        attributes = {"hardware_ms": float(estimate.quantum_ms), "fits": bool(estimate.fits)}
    second = setup.settings.second_objective
    if parameters := outcome.parameters or (second == "parameters" and candidate.parameters()):
        attributes["parameters"] = parameters
    if score.loss is not None:
        attributes["loss"] = float(score.loss)
    if second:
        values.append(attributes[COSTS[second]])
    curve = {epoch: float(value) for epoch, value in enumerate(score.curve, 1)}
    state = TrialState.PRUNED if score.pruned else TrialState.COMPLETE
    return Assessment(state, values, curve, attributes)


class ProxyTrainer:
    """The `Trainer` that a proxy is given for one generation.

    Attributes:
        outcomes: Each candidate's last, by its key. A proxy's own score may leave out its size.
    """

    def __init__(self, session: Session, checkpoints: Path | None) -> None:
        self._session, self._checkpoints = session, checkpoints
        self.epochs, self.task = session.setup.plan.proxy_epochs, session.setup.task
        self.outcomes: dict[str, Outcome] = {}
        self._paused: dict[str, Outcome] = {}

    def fit(
        self,
        candidates: Sequence[Genome],
        train: Rows,
        validation: Rows,
        *,
        epochs: int | None = None,
        stop: int | None = None,
        curve: bool = True,
    ) -> list[Score]:
        jobs = self._jobs(candidates, train, validation, epochs)
        # With no stop, only the last epoch decides. Rare classes need every row, though.
        metric = self._session.setup.metric
        rough = stop is None and not (metric.balanced or metric.probabilities)
        curve = curve or stop is not None
        jobs = [replace(job, stop=stop, rough=rough, curve=curve) for job in jobs]
        keys = [job.key for job in jobs]
        starts = [self._paused.get(key) for key in keys]
        outcomes = self._session.dispatcher.run(jobs, self._checkpoints, starts)
        scores = []
        for job, key, outcome in zip(jobs, keys, outcomes, strict=True):
            self.outcomes[job.candidate.key] = self._paused[key] = outcome
            if outcome.error:
                scores.append(Score(math.nan, error=outcome.error))
            else:
                values, loss = outcome.curve[: job.until], outcome.validation_loss[job.until - 1]
                scores.append(Score(values[-1], values if curve else (), loss))
        return scores

    def measure(self, function: Measure, candidates: Sequence[Genome], rows: Rows) -> list[Score]:
        setup, dispatcher = self._session.setup, self._session.dispatcher
        if not setup.family.has_epochs:
            raise InputError(
                f"The proxy {setup.plan.proxy!r} measures an untrained network, and the family "
                f"{setup.settings.family!r} has none. Use --proxy short-training."
            )
        jobs, scores = self._jobs(candidates, rows, rows, None), []
        patience = dispatcher.patience(jobs)
        for outcome in dispatcher.call(calls.measure, function, jobs, patience=patience):
            if outcome.error:
                dispatcher.note_failure(outcome)
            scores.append(
                Score(math.nan if outcome.error else outcome.curve[0], error=outcome.error)
            )
        return scores

    def _jobs(
        self, genomes: Sequence[Genome], train: Rows, validation: Rows, epochs: int | None
    ) -> list[Job]:
        if not (isinstance(train, Selection) and isinstance(validation, Selection)):
            raise PhotonasError("A proxy can only use the rows that it was given, or some of them.")
        candidates = map(self._session.setup.candidate, genomes)
        return [self._session.job(c, train, validation, epochs or self.epochs) for c in candidates]
