"""Several candidates that take their steps together on a GPU, each step as one CUDA graph.

Their circuits share the kernels' launches. Their classical stages run side by side, each on its own
stream, and are not merged: a candidate's result then does not depend on the others in its stack.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from photonas.engines.batches import Batch
from photonas.engines.fused.stack import layout, stackable
from photonas.engines.learner import Member, adam_factors
from photonas.errors import PhotonasError
from photonas.families.genes import Genes
from photonas.networks.blueprint import Shape
from photonas.networks.network import HybridNetwork
from photonas.optics.gpu_call import GpuCall, samples_within_budget
from photonas.optics.gpu_simulator import LANES, GpuSimulator
from photonas.optics.layer import PhotonicLayer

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
        self._layers: dict[Member, PhotonicLayer] = {
            m: m.network.circuit for m in self._members if type(m.network.circuit) is PhotonicLayer
        }
        self._teams = list(self._form_teams(batch_size))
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
        outputs, survival, _ = self._circuits(phases, keep=False)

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
            outputs, _, calls = self._circuits(phases, keep=True)

        def head(member: Member) -> Sequence[Tensor]:
            if member in outputs:
                outputs[member] = outputs[member].detach().requires_grad_()
            loss = member.mean_loss(self._logits(member, phases, outputs), labels, weights)
            return member.differentiate(loss, also=[outputs[member]] if member in outputs else [])

        output_grads, phase_grads = self._each(head), {}
        for (team, simulator), call in zip(self._teams, calls, strict=True):
            grad = samples.new_zeros(len(team), len(samples), simulator.width)
            for rows, member in zip(grad, team, strict=True):
                rows[:, : self._layers[member].output_size] = output_grads[member][0]
            for member, x, left, right in zip(team, *call.backward(grad), strict=True):
                layer, phase_grads[member] = self._layers[member], x
                member.grads |= {layer.LI_simple: left, layer.RI_simple: right}

        def front(member: Member) -> None:
            if member in phase_grads:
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

    def _circuits(
        self, phases: dict[Member, Tensor], *, keep: bool
    ) -> tuple[dict[Member, Tensor], dict[Member, Tensor], list[GpuCall]]:
        outputs, survival, calls = {}, {}, []
        for team, simulator in self._teams:
            layers = [self._layers[member] for member in team]
            x = torch.stack([phases[member] for member in team])
            if x.shape[2:] != (simulator.circuit.inputs,):
                raise PhotonasError(
                    f"The encoder gave {tuple(x.shape[2:])} phases, not {simulator.circuit.inputs}."
                )
            left = torch.stack([layer.LI_simple for layer in layers])
            right = torch.stack([layer.RI_simple for layer in layers])
            calls.append(GpuCall(simulator, x, left, right, [m.generator for m in team]))
            results = zip(team, layers, *calls[-1].forward(keep=keep), strict=True)
            for member, layer, out, rates in results:
                outputs[member], survival[member] = out[:, : layer.output_size], rates
        return outputs, survival, calls

    def _form_teams(self, rows: int) -> Iterator[tuple[list[Member], GpuSimulator]]:
        """Circuits of one shape, as many as take a batch in one part: parts change the rounding."""
        alike: dict[Any, list[Member]] = {}
        for member, layer in self._layers.items():
            shape = replace(layer.circuit, outputs=1, grouping="mod")
            alike.setdefault((shape, layer.noise), []).append(member)
        for (shape, noise), members in alike.items():
            size = max(samples_within_budget(shape, noise) // (rows + -rows % LANES), 1)
            for start in range(0, len(members), size):
                team = members[start : start + size]
                yield team, GpuSimulator([self._layers[m].circuit for m in team], noise, DEVICE)
