"""Compile for an H100 each kernel that the layer launches, with its real arguments. None is run."""

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

import photonas
from photonas.optics import calls


class Driver:
    """What Triton asks of a GPU before it compiles."""

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def compile_only(kernel, *args, grid, warmup, launch=JITFunction.run, **kwargs):
    assert launch(kernel, *args, grid=grid, warmup=True, **kwargs).asm["cubin"]
    print(kernel.__name__)


if __name__ == "__main__":
    triton.runtime.driver.set_active(Driver())
    JITFunction.run = compile_only
    calls.on_triton = lambda x: True
    for inputs, hom, dtype in (16, 1, torch.float32), (1, 0.5, torch.float64):
        circuit = photonas.PhotonicLayer(inputs, 2, noise=photonas.Noise(hom=hom), dtype=dtype)
        circuit(torch.zeros(1, inputs)).sum().backward()
