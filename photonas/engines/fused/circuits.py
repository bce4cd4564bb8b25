"""The candidates' circuits as one piece, on the layer's own kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from photonas.engines.fused.piece import Piece
from photonas.errors import PhotonasError
from photonas.optics.cpu import kernels
from photonas.optics.cpu.simulator import Workspace, draw_shots, simulator_for
from photonas.optics.cpu.threads import WORTH_A_THREAD, Shared
from photonas.optics.layer import PhotonicLayer
from photonas.simd.vector import LANES

FLOAT_BYTES = 4


class Circuits(Piece):
    """Small circuits take one call of the kernels. Large ones share a batch with the helper."""

    survival: NDArray
    """Of the last batch: (candidates, rows)."""

    @staticmethod
    def accepts(module: Any) -> bool:
        return type(module) is PhotonicLayer and module.stackable

    def plan(self, modules: Sequence[Any], salt: int) -> None:
        context = self.context
        self.width = max(layer.output_size for layer in modules)
        self._inputs = max(layer.input_size for layer in modules)
        self._shots = [(n, layer) for n, layer in enumerate(modules) if layer.noise.shots]
        self._simulators = [simulator_for(layer.plan, np.float32) for layer in modules]
        self._like, self._calls = self._simulators[0].like, []
        for layer, seed in zip(modules, context.seeds, strict=True):
            weights = [each.data_ptr() for each in layer.weights]
            grads = [address + context.to_grad for address in weights]
            self._calls.append((seed ^ salt << 8, 0, *weights, *grads))
        self._dearest = max(simulator.block_cost for simulator in self._simulators)
        self._kept: list[Shared] = []
        self._workspaces: list[Workspace] = []

    def _records(self) -> tuple[NDArray, NDArray]:
        """All the circuits', to train and to score. They take memory, so they wait to be needed."""
        if not self._workspaces:
            blocks = -(-self.context.capacity // LANES)
            self._workspaces = [simulator.workspace(blocks) for simulator in self._simulators]
            for workspace, call in zip(self._workspaces, self._calls, strict=True):
                workspace.set_call(*call)
            self._joined = (
                np.concatenate([each.record for each in self._workspaces]),
                np.concatenate([each.one_slot for each in self._workspaces]),
            )
        return self._joined

    def forward(self, x: Tensor, out: Tensor) -> None:
        c = self.context
        if x.shape != (out.shape[0], self._inputs):
            raise PhotonasError(
                f"The encoder gave {tuple(x.shape)} phases, not {len(out), self._inputs}."
            )
        if x.dtype is not torch.float32:
            raise PhotonasError(f"The encoder gave phases of {x.dtype}, not of float32.")
        self.survival = np.empty((len(self._calls), c.rows), np.float32)
        blocks, self._kept = -(-c.rows // LANES), []
        if c.helper and blocks * self._dearest >= 2 * WORTH_A_THREAD:
            for member, simulator in enumerate(self._simulators):
                shared = Shared(simulator, blocks, 2, c.training, c.helper)
                shared.forward(self._calls[member], self._forward_arguments(member, x, out), c.step)
                if c.training:
                    self._kept.append(shared)
                else:
                    shared.release()
        else:
            circuits = self._records()[0 if c.training else 1]
            kernels.forward(circuits, *self._forward_arguments(0, x, out), 0, blocks, c.step)
        for member, layer in self._shots:
            exact = out.numpy()[member * c.rows : (member + 1) * c.rows, : layer.output_size]
            exact[:] = draw_shots(exact, layer.noise.shots, (c.seeds[member], c.step))

    def backward(self, x: Tensor, out_grad: Tensor, x_grad: Tensor | None) -> None:
        c, tensors = self.context, (x, x_grad, out_grad)
        for member, shared in enumerate(self._kept):
            shared.backward(self._calls[member], self._backward_arguments(member, *tensors), c.step)
            shared.release()
        if not self._kept:
            arguments, blocks = self._backward_arguments(0, *tensors), -(-c.rows // LANES)
            kernels.backward(self._records()[0], *arguments, 0, blocks, c.step, True, 0)

    def _forward_arguments(self, member: int, x: Tensor, out: Tensor) -> tuple:
        """For the candidates from `member` on."""
        rows, inputs, width = self.context.rows, self._inputs, self.width
        skipped = FLOAT_BYTES * member * rows
        x_at, out_at = x.data_ptr() + skipped * inputs, out.data_ptr() + skipped * width
        return self._like, x_at, inputs, out_at, width, self.survival.ctypes.data + skipped, rows

    def _backward_arguments(
        self, member: int, x: Tensor, x_grad: Tensor | None, out_grad: Tensor
    ) -> tuple:
        rows, inputs, width = self.context.rows, self._inputs, self.width
        skipped = FLOAT_BYTES * member * rows
        x_at, grad_at = x.data_ptr() + skipped * inputs, out_grad.data_ptr() + skipped * width
        x_grad_at = 0 if x_grad is None else x_grad.data_ptr() + skipped * inputs
        return self._like, x_at, x_grad_at, inputs, grad_at, width, rows
