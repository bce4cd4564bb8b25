"""Several candidates that take their steps together on a GPU, each step as one CUDA graph.

Their circuits share the kernels' launches. Their classical stages run side by side, each on its own
stream, and are not merged: a candidate's result then does not depend on the others in its stack.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from photonas.data.samples import Shape
from photonas.engines.batches import Batch
from photonas.engines.cuda.circuits import Circuits
from photonas.engines.cuda.member import Member, adam_factors
from photonas.engines.fused.stack import layout
from photonas.engines.stack import Trainee
from photonas.optics.gpu import graphs
from photonas.optics.gpu.simulator import LANES
from photonas.tasks.task import Task

DEVICE = torch.device("cuda")


class CudaStack:
    def __init__(
        self, trainees: Sequence[Trainee], task: Task, shape: Shape, batch_size: int
    ) -> None:
        self.has_plain_stages = not all(piece for _, piece in layout(trainees[0].network))
        # A plugin's module, or MerLin's, may wait for the GPU, which a graph cannot.
        self._capturable = graphs.has_graphs(DEVICE) and not self.has_plain_stages
        self.scoring_rows = min(max(2**20 // math.prod(shape.sample) // LANES, 1) * LANES, 4096)
        self._members = [Member(trainee, task, DEVICE) for trainee in trainees]
        self._circuits = Circuits(self._members, batch_size, DEVICE)
        self._inputs: list[Tensor] = []
        self._graph: torch.cuda.CUDAGraph | None = None

    def moments(self, trainee: int) -> NDArray:
        return self._members[trainee].moments.numpy(force=True).copy()

    def set_moments(self, trainee: int, moments: NDArray) -> None:
        self._members[trainee].moments.copy_(torch.from_numpy(moments))

    def train(self, batches: Iterable[Batch], rates: NDArray, first_step: int) -> NDArray:
        for member in self._members:
            member.generator.manual_seed(member.seed + first_step + 2**62)
            member.network.train()
            member.loss.zero_()
        for batch, now in zip(batches, adam_factors(rates, first_step), strict=True):
            targets, weights = torch.from_numpy(batch.targets), torch.from_numpy(batch.weights)
            self._feed([batch.samples, batch.components, targets, weights.float(), now])
        return torch.stack([member.loss for member in self._members]).numpy(force=True)

    @torch.no_grad()
    def infer(self, samples: Tensor, components: Tensor, step: int) -> tuple[NDArray, NDArray]:
        inputs = samples.to(DEVICE), components.to(DEVICE)
        phases = self._each(lambda m: m.network.eval().phases(*inputs).float())
        outputs, survival = self._circuits.forward(phases, keep=False)

        def finish(member: Member) -> tuple[Tensor, Tensor]:
            own = getattr(member.network.circuit, "survival", lambda x: x.new_ones(len(x)))
            rates = survival[member] if member in survival else own(phases[member])
            return self._outputs(member, phases, outputs), rates.to(DEVICE)

        results, rates = zip(*self._each(finish).values(), strict=True)
        return torch.stack(results).numpy(force=True), torch.stack(rates).numpy(force=True)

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
            generators = [member.generator for member in self._members]
            self._graph, _ = graphs.capture(lambda: self._step(*self._inputs), generators)
        self._graph.replay()

    def _step(
        self, samples: Tensor, components: Tensor, targets: Tensor, weights: Tensor, factors: Tensor
    ) -> None:
        phases = self._each(lambda m: m.network.phases(samples, components).float())
        with torch.no_grad():
            outputs, _ = self._circuits.forward(phases, keep=True)

        def head(member: Member) -> Sequence[Tensor]:
            if member in outputs:
                outputs[member] = outputs[member].detach().requires_grad_()
            loss = member.mean_loss(self._outputs(member, phases, outputs), targets, weights)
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
        try:
            for member in self._members:
                with module.stream(member.stream):
                    results[member] = function(member)
        finally:  # a capture cannot end while a stream is apart
            for member in self._members:
                main.wait_stream(member.stream)
        return results

    @staticmethod
    def _outputs(
        member: Member, phases: dict[Member, Tensor], outputs: dict[Member, Tensor]
    ) -> Any:
        network = member.network
        middle = outputs.get(member, phases[member])
        if member not in outputs and network.circuit is not None:
            middle = network.circuit(middle).float()
        # A fresh copy: where a view starts in its stack could change which kernel reads it.
        return network.head(middle.clone(memory_format=torch.contiguous_format))
