"""The training loop. The search, the final training and the analyses all run this one."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray

from photonas.data.samples import Selection
from photonas.engines import batches, schedules, watchdog
from photonas.engines.fused.stack import Stack, layout, stackable
from photonas.families.job import Job, Outcome, class_weights, mean_survival
from photonas.networks.blueprint import Blueprint
from photonas.networks.network import HybridNetwork, build, count_parameters

if TYPE_CHECKING:
    from photonas.engines.cuda.stack import GpuStack

    AnyStack = Stack | GpuStack

SCORING_STEPS = 2**40
"""Scoring numbers its batches from here, apart from training's."""

_TORCH_STATE = threading.RLock()


@contextmanager
def repeatable() -> Iterator[None]:
    """One thread and a generator of our own, whatever the process had. It gets both back."""
    with _TORCH_STATE, torch.random.fork_rng(devices=[]), np.errstate(all="ignore"):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)  # decayed weights get that small, and slow some processors
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)


@contextmanager
def _on(device: str, spare_core: bool = False) -> Iterator[Callable[..., AnyStack]]:
    """What makes a stack for that device."""
    if device == "cpu":
        # Each thread has its own setting for denormals.
        with ThreadPoolExecutor(1, "helper", torch.set_flush_denormal, (True,)) as helper:
            yield partial(Stack, helper=helper if spare_core else None)
        return
    from photonas.engines.cuda import stack as gpu_stack

    with gpu_stack.repeatable():
        yield gpu_stack.GpuStack


def restore(blueprint: Blueprint, weights: Mapping[str, NDArray], seed: int = 0) -> HybridNetwork:
    """The network with these weights or, without any, with the seed's."""
    with _TORCH_STATE, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = build(blueprint)
    if weights:
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network


def train(
    jobs: Sequence[Job],
    starts: Sequence[Outcome],
    seconds: float = math.inf,
    device: str = "cpu",
    spare_core: bool = False,
) -> list[Outcome]:
    """Take jobs with the same batches on from the same epoch.

    They pause at the first epoch's end after `seconds`.
    """
    outcomes = deepcopy(list(starts))
    with repeatable(), _on(device, spare_core) as make, torch.enable_grad():
        stacks: dict[object, list[tuple[Job, Outcome, HybridNetwork]]] = {}
        for job, outcome in zip(jobs, outcomes, strict=True):
            watchdog.beat()
            network = restore(job.blueprint, outcome.weights, job.weights_seed)
            stages = layout(network)
            stacks.setdefault(stages if stackable(stages) else job, []).append(
                (job, outcome, network)
            )
        for members in stacks.values():
            some_jobs, their_outcomes, networks = zip(*members, strict=True)
            _train_stack(make, some_jobs, their_outcomes, networks, seconds / len(stacks))
    return outcomes


def _train_stack(
    make: Callable[..., AnyStack],
    jobs: Sequence[Job],
    outcomes: Sequence[Outcome],
    networks: Sequence[HybridNetwork],
    seconds: float,
) -> None:
    started, first = time.perf_counter(), jobs[0]
    genes, shape = [job.blueprint.genes for job in jobs], first.blueprint.shape
    size = min(genes[0].batch_size, len(first.train))
    seeds = [job.weights_seed for job in jobs]
    stack = make(networks, genes, seeds, shape, size)
    moments = [stack.moments(member) for member in range(len(jobs))]
    for place, outcome in zip(moments, outcomes, strict=True):
        if outcome.moments is not None:
            place.copy_(torch.from_numpy(outcome.moments))
    steps = batches.count(len(first.train), size)
    weights = class_weights(first.train.y, shape.classes, first.metric)

    for epoch in range(len(outcomes[0].curve), first.until):
        stack.reseed(epoch)
        tables = [
            schedules.rates(g, o.train_loss, first.epochs, steps)
            for g, o in zip(genes, outcomes, strict=True)
        ]
        stream = batches.epoch(first.train, size, genes[0].augment, first.seed, epoch)
        losses = stack.train(stream, np.stack(tables, 1), weights, epoch * steps)
        _record(stack, first, losses / min(len(first.train), steps * size), outcomes)
        if all(outcome.error for outcome in outcomes) or time.perf_counter() - started > seconds:
            break

    for job, outcome, network, state in zip(jobs, outcomes, networks, moments, strict=True):
        paused = not outcome.reached(job.epochs)
        outcome.parameters = count_parameters(network)
        outcome.seconds += (time.perf_counter() - started) / len(jobs)
        outcome.moments = state.numpy(force=True).copy() if paused else None
        tensors = network.state_dict() if paused or job.keep else {}
        outcome.weights = {name: each.numpy(force=True).copy() for name, each in tensors.items()}


def _record(stack: AnyStack, job: Job, train_losses: NDArray, outcomes: Sequence[Outcome]) -> None:
    """Score the validation rows, and add the epoch to the outcomes."""
    labels = job.validation.y
    weights = class_weights(labels, job.blueprint.shape.classes, job.metric)[labels]
    all_logits, survival = infer(stack, job.validation)
    for outcome, logits, rates, train_loss in zip(
        outcomes, all_logits, survival, train_losses, strict=True
    ):
        if outcome.error:
            continue
        loss = -np.mean(weights * log_softmax(logits)[np.arange(len(labels)), labels])
        if not np.isfinite(train_loss + loss):
            outcome.error = f"The loss became NaN or infinite in epoch {len(outcome.curve) + 1}."
            continue
        outcome.curve.append(float(np.mean(weights * (logits.argmax(1) == labels))))
        outcome.validation_loss.append(float(loss))
        outcome.train_loss.append(float(train_loss))
        outcome.survival = mean_survival(rates)


def log_softmax(logits: NDArray) -> NDArray:
    shifted = logits.astype(np.float64) - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def infer(stack: AnyStack, rows: Selection) -> tuple[NDArray, NDArray]:
    """`Stack.infer` for any number of rows. Under noise, a row's draws depend on its position."""
    size, results = stack.scoring_rows, []
    for start in range(0, len(rows), size):
        watchdog.beat()
        part = rows[start : start + size]
        inputs = torch.from_numpy(part.X), torch.from_numpy(part.components)
        results.append(stack.infer(*inputs, SCORING_STEPS + start))
    logits, survival = zip(*results, strict=True)
    return np.concatenate(logits, 1), np.concatenate(survival, 1)


def predict(
    blueprint: Blueprint, weights: Mapping[str, NDArray], rows: Selection, device: str = "cpu"
) -> tuple[NDArray, NDArray]:
    """A trained network's class probabilities, and its circuit's survival, for each row."""
    with repeatable(), _on(device) as make:
        stack = make([restore(blueprint, weights)], [blueprint.genes], [0], blueprint.shape, 1)
        stack.reseed(0)
        logits, survival = infer(stack, rows)
        return np.exp(log_softmax(logits[0])), survival[0]
