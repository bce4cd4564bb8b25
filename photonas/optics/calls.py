"""Tensors checked and made ready for the kernels of their device."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from torch import Tensor

from photonas.errors import InputError
from photonas.optics.cpu.call import CpuCall
from photonas.optics.plan import Plan


def check(plan: Plan, x: Tensor, weights: Sequence[Tensor]) -> bool:
    """Refuse wrong sizes. Say whether the CPU's kernels can read the tensors as they are."""
    if not x.ndim or x.size(-1) != plan.inputs:
        raise InputError(
            f"The layer takes {plan.inputs} phases a sample, "
            f"but the input's shape is {tuple(x.shape)}."
        )
    ready, dtype = x.is_cpu and x.is_contiguous() and not x.is_conj(), x.dtype
    for each, size in zip(weights, plan.weight_sizes, strict=True):
        if each.numel() != size:
            raise InputError("The layer's weights do not have the sizes that its circuit needs.")
        ready = ready and each.dtype is dtype and each.is_cpu and each.is_contiguous()
    return ready


def on_triton(x: Tensor) -> bool:
    """Tensors on any other device are copied to the CPU and back."""
    return x.is_cuda and find_spec("triton") is not None


def suits_triton(plan: Plan, sources: Tensor | None) -> bool:
    """Its kernels neither take nor give amplitudes, and have one input state."""
    return sources is None and not (plan.amplitudes or plan.measures_only)


def prepare(
    plan: Plan, x: Tensor, weights: Sequence[Tensor], sources: Tensor | None, key: int
) -> tuple[Any, list[Tensor]]:
    """A `CpuCall` or its like on a GPU, and the copies of x and the weights that it reads."""
    gpu = on_triton(x) and suits_triton(plan, sources)
    device = x.device if gpu else "cpu"
    tensors = [each.to(device, x.dtype).resolve_conj().contiguous() for each in (x, *weights)]
    if gpu:
        from photonas.optics.gpu.single import SingleGpuCall

        return SingleGpuCall(plan, tensors[0], tensors[1:], key), tensors
    sources = None if sources is None else sources.cpu().contiguous()
    return CpuCall(plan, tensors[0], tensors[1:], sources, key), tensors
