"""Several candidates that take their steps together on a GPU, each step as one CUDA graph.

Their circuits share the kernels' launches. Their classical stages run side by side, each on its own
stream, and are not merged: a candidate's result then does not depend on the others in its stack.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from photonas.engines.batches import Batch
from photonas.engines.cuda.circuits import Circuits
from photonas.engines.fused.stack import layout, stackable
from photonas.engines.learner import Member, adam_factors
from photonas.families.genes import Genes
from photonas.networks.blueprint import Shape
from photonas.networks.network import HybridNetwork
from photonas.optics.gpu_simulator import LANES

DEVICE = torch.device("cuda")


@contextmanager
def repeatable() -> Iterator[None]:
    """Convolutions that repeat, in full float32. The process gets its generator back."""
    flags = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    gpus = [torch.cuda.current_device()] if DEVICE.type == "cuda" else []
    with flags, torch.random.fork_rng(gpus):
        yield


def _has_graphs() -> bool:
    """Triton's interpreter runs all of this on the CPU, but for the graph."""
    return DEVICE.type == "cuda"


class GpuStack:
    """As `Stack`."""

    def __init__(
        self,
        networks: Sequence[HybridNetwork],
        genes: Sequence[Genes],
        seeds: Sequence[int],
        shape: Shape,
        batch_size: int,
    ) -> None:
        # A plugin's module, or MerLin's, may wait for the GPU, which a graph cannot.
        self._capturable = _has_graphs() and stackable(layout(networks[0]))
        self._seeds = seeds
        self.scoring_rows = min(max(2**20 // math.prod(shape.sample) // LANES, 1) * LANES, 4096)
        self._members = [Member(*pair, DEVICE) for pair in zip(networks, genes, strict=True)]
        self._circuits = Circuits(self._members, batch_size, DEVICE)
        self._inputs: list[Tensor] = []
        self._graph: torch.cuda.CUDAGraph | None = None

    def moments(self, member: int) -> Tensor:
        return self._members[member].moments

    def reseed(self, epoch: int) -> None:
        torch.manual_seed(self._seeds[0] + epoch)  # for plugins' stages, which train alone
        for member, seed in zip(self._members, self._seeds, strict=True):
            member.generator.manual_seed(seed + epoch + 2**62)

    def train(
        self, batches: Iterable[Batch], rates: NDArray, class_weights: NDArray, first_step: int
    ) -> NDArray:
        for member in self._members:
            member.network.train()
            member.loss.zero_()
        factors = adam_factors(rates, first_step)
        for (samples, components, labels), now in zip(batches, factors, strict=True):
            weights = torch.from_numpy(class_weights[labels]).float()
            self._feed([samples, components, torch.from_numpy(labels), weights, now])
        return torch.stack([member.loss for member in self._members]).numpy(force=True)

    @torch.no_grad()
    def infer(self, samples: Tensor, components: Tensor, step: int) -> tuple[NDArray, NDArray]:
        inputs = samples.to(DEVICE), components.to(DEVICE)
        phases = self._each(lambda m: m.network.eval().phases(*inputs).float())
        outputs, survival = self._circuits.forward(phases, keep=False)

        def finish(member: Member) -> tuple[Tensor, Tensor]:
            own = getattr(member.network.circuit, "survival", lambda x: x.new_ones(len(x)))
            rates = survival[member] if member in survival else own(phases[member])
            return self._logits(member, phases, outputs), rates.to(DEVICE)

        logits, rates = zip(*self._each(finish).values(), strict=True)
        return torch.stack(logits).numpy(force=True), torch.stack(rates).numpy(force=True)

    def _feed(self, batch: list[Tensor]) -> None:
        """The first step runs plainly, which compiles and allocates. The second is captured."""
        if not (self._inputs and self._capturable and len(batch[0]) == len(self._inputs[0])):
            inputs = [each.to(DEVICE, copy=True) for each in batch]
            self._inputs = self._inputs or inputs
            self._step(*inputs)
            return
        for place, each in zip(self._inputs, batch, strict=True):
            place.copy_(each, non_blocking=True)
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            for member in self._members:
                self._graph.register_generator_state(member.generator)
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._step(*self._inputs)
        self._graph.replay()

    def _step(
        self, samples: Tensor, components: Tensor, labels: Tensor, weights: Tensor, factors: Tensor
    ) -> None:
        phases = self._each(lambda m: m.network.phases(samples, components).float())
        with torch.no_grad():
            outputs, _ = self._circuits.forward(phases, keep=True)

        def head(member: Member) -> Sequence[Tensor]:
            if member in outputs:
                outputs[member] = outputs[member].detach().requires_grad_()
            loss = member.mean_loss(self._logits(member, phases, outputs), labels, weights)
            return member.differentiate(loss, also=[outputs[member]] if member in outputs else [])

        output_grads = {member: grads[0] for member, grads in self._each(head).items() if grads}
        # Held until the step ends. Freed earlier, one stream could reuse what another still reads.
        phase_grads, weight_grads = self._circuits.backward(output_grads)

        def front(member: Member) -> None:
            if member in phase_grads:
                member.grads |= weight_grads[member]
                member.differentiate(phases[member], phase_grads[member].clone())
            member.update(factors[self._members.index(member)])

        self._each(front)

    def _each(self, function: Callable[[Member], Any]) -> dict[Member, Any]:
        """Side by side. All streams meet before and after, so none frees what another reads."""
        module, results = torch.get_device_module(DEVICE), {}
        main = module.current_stream()
        for member in self._members:
            member.stream.wait_stream(main)
        for member in self._members:
            with module.stream(member.stream):
                results[member] = function(member)
        for member in self._members:
            main.wait_stream(member.stream)
        return results

    @staticmethod
    def _logits(member: Member, phases: dict[Member, Tensor], outputs: dict[Member, Tensor]) -> Any:
        network = member.network
        middle = outputs[member] if member in outputs else network.circuit(phases[member]).float()
        # A fresh copy: where a view starts in its stack could change which kernel reads it.
        return network.head(middle.clone(memory_format=torch.contiguous_format))
