"""The fused engine: each stage of several candidates is one call to a numba kernel."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from photonas.data.samples import Shape
from photonas.engines.batches import Batch
from photonas.engines.fused import step_kernels
from photonas.engines.fused.circuits import Circuits
from photonas.engines.fused.conv import Convolutions
from photonas.engines.fused.dense import Dense
from photonas.engines.fused.flat import FlatWeights
from photonas.engines.fused.piece import Context, Piece
from photonas.engines.fused.tape import Tape
from photonas.engines.stack import Trainee, scoring_rows
from photonas.networks.network import Stage, StagedNetwork
from photonas.tasks.task import Task

PIECES = (Dense, Convolutions, Circuits)
Layout = tuple[tuple[str, type[Piece] | None], ...]


def layout(network: nn.Module) -> Layout:
    """Each stage's name and the piece that fuses it, or None if it must run in plain torch."""
    return tuple(
        (name, next((piece for piece in PIECES if piece.accepts(module)), None))
        for name, module in network.named_children()
    )


class FusedStack:
    """Networks of one layout, on the same batches. It takes over their weights' memory."""

    def __init__(
        self,
        trainees: Sequence[Trainee],
        task: Task,
        shape: Shape,
        batch_size: int,
        helper: Executor | None = None,
    ) -> None:
        networks, genes, seeds = zip(*trainees, strict=True)
        stages = layout(networks[0])
        self.has_plain_stages = not all(piece for _, piece in stages)
        assert len(networks) == 1 or not self.has_plain_stages
        self._loss: Any = task.loss_kernel()
        self.weights = FlatWeights(networks, [name for name, piece in stages if piece])
        self.scoring_rows = scoring_rows(shape)
        capacity = max(batch_size, self.scoring_rows)
        self.context = Context(seeds, capacity, self.weights.to_grad, helper)
        self._plain = nn.ModuleList()
        joined: dict[str, Stage] = {}
        for salt, (name, piece) in enumerate(stages):
            modules = [getattr(network, name) for network in networks]
            if piece:
                joined[name] = piece(modules, self.context, salt)
            else:
                self._plain.append(modules[0])
                joined[name] = _in_float32(modules[0])
        self.network = StagedNetwork(**joined)
        self._pieces = {name: each for name, each in joined.items() if isinstance(each, Piece)}
        self._tapes: dict[int, Tape] = {}
        """By the batch's size."""
        self._survival = getattr(networks[0].circuit, "survival", None)
        self._smoothing = np.array([each.label_smoothing for each in genes])
        self._segments = np.array(
            [
                (part.start, part.stop - part.start, each.weight_decay, each.grad_clip or math.inf)
                for part, each in zip(self.weights.segments, genes, strict=True)
            ],
            step_kernels.SEGMENT,
        )

    def moments(self, trainee: int) -> NDArray:
        return self.weights.buffers[2:, self.weights.segments[trainee]].copy()

    def set_moments(self, trainee: int, moments: NDArray) -> None:
        self.weights.buffers[2:, self.weights.segments[trainee]] = moments

    def train(self, batches: Iterable[Batch], rates: NDArray, first_step: int) -> NDArray:
        losses = np.zeros(len(self._segments))
        for step, (batch, now) in enumerate(zip(batches, rates, strict=True), first_step):
            self.differentiate(batch, step, losses)
            step_kernels.adam(self._segments, self.weights.buffers, now, step)
        return losses

    def _begin(self, rows: int, step: int, training: bool) -> None:
        context = self.context
        assert rows <= context.capacity
        context.rows, context.step, context.training = rows, step, training
        if self.has_plain_stages:
            self._plain.train(training)

    def differentiate(self, batch: Batch, step: int, losses: NDArray) -> None:
        """Leave every weight's gradient beside it, and add each candidate's loss to `losses`."""
        samples, components, targets, weights = batch
        self._begin(rows := len(targets), step, True)
        if self.has_plain_stages:
            self.weights.buffers[1] = 0  # autograd adds to a gradient, where a kernel writes it
            outputs = self.network.forward(samples, components)
            values, grad = outputs.detach().numpy(), torch.empty_like(outputs)
            self._loss(values, targets, weights, self._smoothing, grad.numpy(), losses)
            _Loss.apply(outputs, grad).backward()
            return
        if rows not in self._tapes:
            self._tapes[rows] = Tape(self._pieces, samples, components)
        tape = self._tapes[rows]
        tape.forward(samples, components)
        self._loss(tape.outputs, targets, weights, self._smoothing, tape.grad, losses)
        tape.backward()

    @torch.no_grad()
    def infer(self, samples: Tensor, components: Tensor, step: int) -> tuple[NDArray, NDArray]:
        shape = len(self._segments), len(samples)
        self._begin(len(samples), step, False)
        outputs = self.network.forward(samples, components).numpy().reshape(*shape, -1)
        if isinstance(self.network.circuit, Circuits):
            return outputs, self.network.circuit.survival
        if self._survival:
            return outputs, self._survival(self.network.phases(samples, components)).numpy()[None]
        return outputs, np.ones(shape, np.float32)


class _Loss(torch.autograd.Function):
    """Hands autograd a known gradient. `outputs.backward(grad)` would import sympy."""

    @staticmethod
    def forward(ctx: Any, outputs: Tensor, grad: Tensor) -> Tensor:
        ctx.grad = grad
        return torch.empty(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor, None]:
        return ctx.grad, None


def _in_float32(module: nn.Module) -> Stage:
    """The kernels read a tensor's memory as float32, whatever a plugin returns."""
    return lambda x: module(x).float()
