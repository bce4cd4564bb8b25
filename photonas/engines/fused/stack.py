"""Several candidates that take their steps together, so that they share torch's cost per call."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from photonas.engines.batches import Batch
from photonas.engines.fused import step_kernels
from photonas.engines.fused.circuits import Circuits
from photonas.engines.fused.conv import Convolutions
from photonas.engines.fused.dense import Dense
from photonas.engines.fused.flat import FlatWeights
from photonas.engines.fused.piece import Context, Piece
from photonas.families.genes import Genes
from photonas.networks.blueprint import Shape
from photonas.networks.network import HybridNetwork, Stage

PIECES = (Dense, Convolutions, Circuits)
Layout = tuple[tuple[str, type[Piece] | None], ...]


def layout(network: HybridNetwork) -> Layout:
    """Each stage's name and the piece that fuses it, or None if it must run in plain torch."""
    return tuple(
        (name, next((piece for piece in PIECES if piece.accepts(module)), None))
        for name, module in network.named_children()
    )


def scoring_rows(shape: Shape) -> int:
    """Rows scored at a time: as many as stay in the cache."""
    return min(max(2**13 // math.prod(shape.sample) // 16 * 16, 16), 256)


def stackable(stages: Layout) -> bool:
    """A network with a plain stage trains alone."""
    return all(piece for _, piece in stages)


class Stack:
    """Networks of one layout, on the same batches. It takes over their weights' memory."""

    def __init__(
        self,
        networks: Sequence[HybridNetwork],
        genes: Sequence[Genes],
        seeds: Sequence[int],
        shape: Shape,
        batch_size: int,
        helper: Executor | None = None,
    ) -> None:
        stages = layout(networks[0])
        assert len(networks) == 1 or stackable(stages)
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
        self.network = HybridNetwork(**joined)
        self._survival = getattr(networks[0].circuit, "survival", None)
        self._has_plain = len(self._plain) > 0
        self._smoothing = np.array([each.label_smoothing for each in genes])
        self._segments = np.array(
            [
                (part.start, part.stop - part.start, each.weight_decay, each.grad_clip or math.inf)
                for part, each in zip(self.weights.segments, genes, strict=True)
            ],
            step_kernels.SEGMENT,
        )

    def moments(self, member: int) -> Tensor:
        """A view of Adam's state."""
        return torch.from_numpy(self.weights.buffers[2:, self.weights.segments[member]])

    def reseed(self, epoch: int) -> None:
        """For plain stages. The kernels' draws follow the step."""
        torch.default_generator.manual_seed(self.context.seeds[0] + epoch)

    def train(
        self, batches: Iterable[Batch], rates: NDArray, class_weights: NDArray, first_step: int
    ) -> NDArray:
        """A step for each batch, at `rates` (steps, candidates, 2). Return the summed losses."""
        losses = np.zeros(len(self._segments))
        for step, (batch, now) in enumerate(zip(batches, rates, strict=True), first_step):
            self.differentiate(*batch, class_weights, step, losses)
            self.update(now, step)
        return losses

    def _logits(self, samples: Tensor, components: Tensor, step: int, training: bool) -> Tensor:
        context = self.context
        context.rows, context.step = samples.shape[0], step
        assert context.rows <= context.capacity
        if self._has_plain:
            self._plain.train(training)
        context.training = training
        return self.network.forward(samples, components)

    def differentiate(
        self,
        samples: Tensor,
        components: Tensor,
        labels: NDArray,
        class_weights: NDArray,
        step: int,
        losses: NDArray,
    ) -> None:
        """Leave every weight's gradient beside it, and add each candidate's loss to `losses`."""
        if self._has_plain:
            self.weights.buffers[1] = 0  # autograd adds to a gradient, where a kernel writes it
        logits = self._logits(samples, components, step, True)
        grad = torch.empty_like(logits)
        values = logits.detach().numpy()
        step_kernels.cross_entropy(
            values, labels, class_weights, self._smoothing, grad.numpy(), losses
        )
        _Loss.apply(logits, grad).backward()

    def update(self, rates: NDArray, step: int) -> None:
        """One step of Adam. `rates` is (candidates, 2): the learning rate and β₁."""
        step_kernels.adam(self._segments, self.weights.buffers, rates, step)

    @torch.no_grad()
    def infer(self, samples: Tensor, components: Tensor, step: int) -> tuple[NDArray, NDArray]:
        """Logits (candidates, rows, classes), and the circuits' survival (candidates, rows)."""
        shape = len(self._segments), len(samples)
        logits = self._logits(samples, components, step, False).numpy().reshape(*shape, -1)
        if isinstance(self.network.circuit, Circuits):
            return logits, self.network.circuit.survival
        if self._survival:
            return logits, self._survival(self.network.phases(samples, components)).numpy()[None]
        return logits, np.ones(shape, np.float32)


class _Loss(torch.autograd.Function):
    """Hands autograd a known gradient. `logits.backward(grad)` would import sympy."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, grad: Tensor) -> Tensor:
        ctx.grad = grad
        return torch.empty(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor, None]:
        return ctx.grad, None


def _in_float32(module: nn.Module) -> Stage:
    """The kernels read a tensor's memory as float32, whatever a plugin returns."""
    return lambda x: module(x).float()
