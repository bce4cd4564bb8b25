"""The candidates' circuits as one piece, on the layer's own kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from photonas.engines.fused.piece import Piece
from photonas.errors import PhotonasError
from photonas.optics import kernels
from photonas.optics.layer import PhotonicLayer
from photonas.optics.simulator import draw_shots, simulator


class Circuits(Piece):
    survival: NDArray
    """Of the last batch: (candidates, rows)."""

    @staticmethod
    def accepts(module: nn.Module) -> bool:
        return type(module) is PhotonicLayer

    def plan(self, modules: Sequence[Any], salt: int) -> None:
        context = self.context
        self.width = max(layer.output_size for layer in modules)
        self._inputs = max(layer.input_size for layer in modules)
        self._shots = [(n, layer) for n, layer in enumerate(modules) if layer.noise.shots]
        self._simulators = [simulator(layer.circuit, layer.noise) for layer in modules]
        rows = []
        for layer, engine, seed in zip(modules, self._simulators, context.seeds, strict=True):
            work = engine.workspace(context.capacity, np.dtype(np.float32))
            weights = layer.LI_simple.data_ptr(), layer.RI_simple.data_ptr()
            grads = (address + context.to_grad for address in weights)
            key = seed ^ salt << 8
            rows.append(engine.record(*weights, *grads, self.hold(work.memory), work.slots, key))
        self._circuits = np.concatenate(rows)
        # Without a backward pass to serve, every block can use the same, cached, slot.
        self._forward_only = self._circuits.copy()
        self._forward_only["slots"] = 1

    def forward(self, x: Tensor, out: Tensor) -> None:
        context = self.context
        if x.shape != (len(out), self._inputs):
            raise PhotonasError(
                f"The encoder gave {tuple(x.shape)} phases, not {len(out), self._inputs}."
            )
        circuits = self._circuits if context.training else self._forward_only
        self.survival = np.empty((len(circuits), context.rows), np.float32)
        probabilities = self._array(out)
        kernels.forward(circuits, self._array(x), probabilities, self.survival, context.step)
        for member, layer in self._shots:
            exact = probabilities[member, :, : layer.output_size]
            exact[:] = draw_shots(exact, layer.noise.shots, (context.seeds[member], context.step))

    def backward(self, x: Tensor, out_grad: Tensor, x_grad: Tensor | None) -> None:
        assert x_grad is not None
        arrays = self._array(x), self._array(out_grad), self._array(x_grad)
        kernels.backward(self._circuits, *arrays, self.context.step, True)

    def _array(self, tensor: Tensor) -> NDArray:
        return tensor.numpy().reshape(len(self._circuits), self.context.rows, -1)
