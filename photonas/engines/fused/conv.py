"""The convolution branch as one piece."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from photonas.engines.fused import conv_kernels as kernels
from photonas.engines.fused.flat import padded
from photonas.engines.fused.piece import Piece, addresses, norm_addresses, records
from photonas.networks.network import ImageFeatures

CHUNK_PIXELS = 128
SHARED = 5e7
"""The multiply-adds of a block and batch from which a second thread saves more than it costs."""


class Convolutions(Piece):
    @staticmethod
    def accepts(module: nn.Module) -> bool:
        return type(module) is ImageFeatures and module.channels == padded(module.channels)

    def plan(self, modules: Sequence[Any], salt: int) -> None:
        self.width = max(module.size for module in modules)
        rows, columns, channels = modules[0].sample
        images = self.reserve(x=self.context.capacity * (rows + 2) * (columns + 2) * channels)
        self._common: dict[tuple[int, ...], dict[str, int]] = {}
        blocks = []
        for member, module in enumerate(modules):
            source, level = images | {"first": True}, 0
            for layers in module.blocks:
                block = self._block(layers, rows >> level, columns >> level)
                level += block["halves"]
                blocks.append(block | source | {"member": member})
                source = {"x": block["y"], "x_grad": block["y_grad"]}
            blocks[-1]["grid_rows"], blocks[-1]["grid_columns"] = module.grid
        self._runs = self._share(records(kernels.BLOCK, blocks))

    def _share(self, blocks: NDArray) -> list[tuple[NDArray, Executor | None]]:
        """The blocks in runs, each with the helper if that takes a share. It changes no bit."""
        helper = self.context.helper
        pixels = self.context.capacity * blocks["height"] * blocks["width"]
        large = 9 * pixels * blocks["inputs"] * blocks["outputs"] * (1 - blocks["first"]) > SHARED
        if helper is None or not large.any():
            return [(blocks, None)]
        return [(blocks[n : n + 1], helper if large[n] else None) for n in range(len(blocks))]

    def _block(self, block: Any, height: int, width: int) -> dict[str, int]:
        conv, _, norm, *pool = block
        halves = len(pool)
        shape = height, width, conv.in_channels, conv.out_channels
        if shape not in self._common:
            self._common[shape] = self._tables(*shape)
        maps = self.context.capacity * conv.out_channels
        rows, columns = height >> halves, width >> halves
        buffers = self.reserve(
            z=maps * height * width,
            y=maps * (rows + 2) * (columns + 2),
            **dict.fromkeys(("y_grad", "winner", "peak"), maps * rows * columns),
            **dict.fromkeys(("mean", "squares", "inverse_std"), conv.out_channels),
        )
        weights = addresses(weight=conv.weight, bias=conv.bias) | norm_addresses(norm)
        return self._common[shape] | buffers | weights | {"halves": halves}

    def _tables(self, height: int, width: int, inputs: int, outputs: int) -> dict[str, int]:
        """What all blocks of one shape can share."""
        chunk = max(CHUNK_PIXELS // (height * width), 1)
        shape = chunk, height + 2, width + 2
        bordered = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
        taps = bordered[0, :3, :3, None]
        return {
            "height": height,
            "width": width,
            "inputs": inputs,
            "outputs": outputs,
            "chunk": chunk,
            "to_grad": self.context.to_grad,
            "pixels": self.hold(bordered[:, :height, :width].flatten()),
            "patch": self.hold(taps * inputs + np.arange(inputs, dtype=np.int32)),
            "patch_back": self.hold(taps * outputs + np.arange(outputs, dtype=np.int32)),
            **self.reserve(
                bordered=bordered.size * outputs, flipped=9 * inputs * outputs, zeros=outputs
            ),
        }

    def forward(self, x: Tensor, out: Tensor) -> None:
        c = self.context
        arguments = x.data_ptr(), out.data_ptr(), self.width, c.rows, c.training
        for blocks, helper in self._runs:
            if helper:
                first, *others = self._spans(blocks, 2)
                pending = [helper.submit(kernels.products, blocks, *s, False) for s in others]
                kernels.products(blocks, *first, False)
                _join(pending)
            kernels.forward(blocks, *arguments, bool(helper))

    def backward(self, x: Tensor, out_grad: Tensor, x_grad: Tensor | None) -> None:
        """The helper follows a few images behind, and sums the weights' gradients in order."""
        rows, pending = self.context.rows, []
        for blocks, helper in reversed(self._runs):
            for span in self._spans(blocks, 4) if helper else [(0, rows)]:
                kernels.backward(blocks, out_grad.data_ptr(), self.width, rows, *span, bool(helper))
                if helper:
                    pending.append(helper.submit(kernels.products, blocks, *span, True))
        _join(pending)

    def _spans(self, block: NDArray, count: int) -> list[tuple[int, int]]:
        """The batch in up to so many parts, of whole chunks."""
        rows, chunk = self.context.rows, int(block["chunk"][0])
        size = -(-rows // (count * chunk)) * chunk
        return [(start, min(start + size, rows)) for start in range(0, rows, size)]


def _join(pending: Sequence[Future]) -> None:
    for each in pending:
        each.result()
