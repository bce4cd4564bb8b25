"""The training loop. The search, the final training and the analyses all run this one."""

import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray

from photonas.data.samples import Selection
from photonas.draws import global_draws
from photonas.engines import batches, schedules, watchdog
from photonas.engines.choice import Engine
from photonas.engines.stack import Stack, Trainee
from photonas.families.family import NetworkFamily
from photonas.families.job import Job, Outcome
from photonas.families.validation import Validation
from photonas.networks.network import count_parameters

REFINING_RATE = 0.5
"""Of the gene `lr`. The full rate would throw a model out of the minimum that it has found."""
ROUGH_ROWS = 256
SCORING_STEPS = 2**40
"""Scoring numbers its batches from here, apart from training's."""


def train(jobs: Sequence[Job], outcomes: Sequence[Outcome], seconds: float, engine: Engine) -> None:
    """Take jobs with the same batches on from the same epoch, and add that to their outcomes.

    They pause at the first epoch's end after `seconds`.
    """
    kinds: dict[object, list[tuple[Job, Outcome, Trainee]]] = {}
    for job, outcome in zip(jobs, outcomes, strict=True):
        watchdog.beat()
        candidate = cast(NetworkFamily, job.candidate)
        network = candidate.network(outcome.weights, job.weights_seed)
        if not outcome.weights:
            candidate.prime(network, job.train)
        genes = candidate.training
        if job.start:
            genes = genes.model_copy(update={"lr": REFINING_RATE * genes.lr})
        trainee = Trainee(network, genes, job.weights_seed)
        kinds.setdefault(engine.kind(network, candidate.task), []).append((job, outcome, trainee))
    for members in kinds.values():
        some_jobs, their_outcomes, trainees = zip(*members, strict=True)
        with torch.enable_grad():
            _train_stack(some_jobs, their_outcomes, trainees, seconds / len(kinds), engine)


def _train_stack(
    jobs: Sequence[Job],
    outcomes: Sequence[Outcome],
    trainees: Sequence[Trainee],
    seconds: float,
    engine: Engine,
) -> None:
    started, first = time.perf_counter(), jobs[0]
    task, rows, size = first.candidate.task, first.train, first.batch_size
    stack = engine.stack(trainees, task, first.candidate.shape, size)
    for place, outcome in enumerate(outcomes):
        if outcome.moments is not None:
            stack.set_moments(place, outcome.moments)
    steps, genes = batches.count(len(rows), size), trainees[0].genes
    targets, weights = task.loss_targets(rows.y), task.weights(rows.y, first.metric, rows.weights)
    whole = sample = Validation(first.validation, task, first.metric)
    if first.rough and len(whole.rows) >= 2 * ROUGH_ROWS:
        sample = Validation(whole.rows[:: len(whole.rows) // ROUGH_ROWS], task, first.metric)

    for epoch in range(len(outcomes[0].curve), first.until):
        validation = whole if epoch + 1 == first.epochs else sample
        rates = [
            schedules.rates(trainee.genes, outcome.train_loss, first.epochs, steps)
            for trainee, outcome in zip(trainees, outcomes, strict=True)
        ]
        stream = batches.epoch(rows, targets, weights, size, genes, (first.seed, epoch))
        scores = first.curve or epoch + 1 == first.epochs
        with global_draws(first.weights_seed + epoch) if stack.has_plain_stages else nullcontext():
            losses = stack.train(stream, np.stack(rates, 1), epoch * steps)
            pieces = list(infer(stack, validation.rows)) if scores else []
        losses = losses / min(len(rows), steps * size)
        if scores:
            outputs, survival = (np.concatenate(each, 1) for each in zip(*pieces, strict=True))
            for scored in zip(outcomes, outputs, survival, losses, strict=True):
                validation.record(*scored)
        else:
            for outcome, loss in zip(outcomes, losses, strict=True):
                outcome.add_epoch(float(loss))
        if all(outcome.error for outcome in outcomes) or time.perf_counter() - started > seconds:
            break

    for place, (job, outcome, trainee) in enumerate(zip(jobs, outcomes, trainees, strict=True)):
        paused = not outcome.reached(job.epochs)
        outcome.parameters = count_parameters(trainee.network)
        outcome.seconds += (time.perf_counter() - started) / len(jobs)
        outcome.moments = stack.moments(place) if paused else None
        tensors = trainee.network.state_dict() if paused or job.keep else {}
        outcome.weights = {name: each.numpy(force=True).copy() for name, each in tensors.items()}


def infer(stack: Stack, rows: Selection) -> Iterator[tuple[NDArray, NDArray]]:
    """`Stack.infer`, a piece at a time. Under noise, a row's draws depend on its position."""
    for start in range(0, len(rows), stack.scoring_rows):
        watchdog.beat()
        part = rows[start : start + stack.scoring_rows]
        inputs = torch.from_numpy(part.X), torch.from_numpy(part.components)
        yield stack.infer(*inputs, SCORING_STEPS + start)
