"""The unit of work: a family fits a genome to a task on some rows, and predicts others."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from copy import deepcopy

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from photonas.data.samples import Selection
from photonas.draws import own_draws
from photonas.engines import watchdog
from photonas.engines.choice import open_engine
from photonas.engines.stack import Trainee
from photonas.errors import PhotonasError
from photonas.families import loop
from photonas.families.family import Candidate, Family, NetworkFamily, Weights
from photonas.families.job import Job, Outcome
from photonas.families.validation import Validation
from photonas.tasks.metric import Predictions

PIECE_ROWS = 4096
SEEN_ROWS = 500
"""The training rows behind the training loss of a family without epochs."""


def fit(
    jobs: Sequence[Job],
    starts: Sequence[Outcome],
    seconds: float = math.inf,
    engine: str = "cpu",
    spare_core: bool = False,
) -> list[Outcome]:
    """Jobs with the same batches. Those with epochs go on from `starts`, for about `seconds`."""
    if isinstance(jobs[0].candidate, Family):
        return [_fit_at_once(job) for job in jobs]
    outcomes = deepcopy(list(starts))
    with open_engine(engine, spare_core) as opened:
        if jobs[0].start and not outcomes[0].curve:
            earlier = [Outcome() for _ in jobs]
            loop.train([job.start for job in jobs if job.start], earlier, math.inf, opened)
            outcomes = [Outcome(weights=each.weights) for each in earlier]
        loop.train(jobs, outcomes, seconds, opened)
    return outcomes


def _fit_at_once(job: Job) -> Outcome:
    started, candidate = time.perf_counter(), job.candidate
    assert isinstance(candidate, Family)
    watchdog.beat()
    with threadpool_limits(1):  # more threads could change the order of a sum
        learnt = candidate.fit(job.train, job.weights_seed % 2**32)
    weights = {name: np.array(array) for name, array in learnt.items()}
    if any(array.dtype.kind not in "biuf" for array in weights.values()):
        raise PhotonasError(f"{type(candidate).__name__}.fit must return arrays of real numbers.")

    def whole(rows: Selection) -> tuple[NDArray, NDArray]:
        pieces, survival = zip(*outputs(candidate, weights, rows), strict=True)
        return np.concatenate(pieces), np.concatenate(survival)

    outcome = Outcome(parameters=candidate.count_parameters(weights))
    seen = Validation(job.train[:SEEN_ROWS], candidate.task, job.metric)
    validation = Validation(job.validation, candidate.task, job.metric)
    validation.record(outcome, *whole(job.validation), seen.loss(whole(seen.rows)[0]))
    outcome.weights = weights if job.keep else {}
    outcome.seconds = time.perf_counter() - started
    return outcome


def predict(
    candidate: Candidate,
    weights: Weights,
    rows: Selection,
    probabilities: bool = True,
    engine: str = "cpu",
) -> tuple[Predictions, NDArray]:
    """A fitted model's predictions, and its circuit's survival, for each row."""
    pieces, survival = [], []
    for piece, rates in outputs(candidate, weights, rows, engine):
        pieces.append(candidate.task.predictions(piece, probabilities))
        survival.append(rates)
    return Predictions.joined(pieces), np.concatenate(survival)


def outputs(
    candidate: Candidate, weights: Weights, rows: Selection, engine: str = "cpu"
) -> Iterator[tuple[NDArray, NDArray]]:
    """Outputs and survival, a piece at a time. No rows give one empty piece."""
    if not len(rows):
        yield np.empty((0, candidate.task.outputs)), np.empty(0)
    elif isinstance(candidate, NetworkFamily):
        with open_engine(engine) as opened:
            trainee = Trainee(candidate.network(weights), candidate.training, 0)
            stack = opened.stack([trainee], candidate.task, candidate.shape, 1)
            with own_draws(0) if stack.has_plain_stages else nullcontext():
                for piece, survival in loop.infer(stack, rows):
                    yield _checked(candidate, piece[0], len(survival[0])), survival[0]
    else:
        assert isinstance(candidate, Family)
        with threadpool_limits(1):
            for start in range(0, len(rows), PIECE_ROWS):
                part = rows[start : start + PIECE_ROWS]
                piece = np.asarray(candidate.predict(weights, part))
                yield _checked(candidate, piece, len(part)), candidate.survival(weights, part)


def _checked(candidate: Candidate, piece: NDArray, rows: int) -> NDArray:
    if piece.shape != (rows, candidate.task.outputs):
        raise PhotonasError(
            f"{type(candidate).__name__} gave outputs of shape {piece.shape}, "
            f"not {rows, candidate.task.outputs}."
        )
    return piece
