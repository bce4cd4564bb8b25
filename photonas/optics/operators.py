"""The kernels as torch operators, so that `torch.compile` keeps them whole within its graph."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from photonas.optics import calls, plain
from photonas.optics.plan import PLANS

OWN_MEMORY = (torch.Tag.cudagraph_unsafe,)
"""They keep tables from call to call, which a compiled CUDA graph does not allow."""


def _call(
    name: str, key: Tensor | None, sources: Tensor | None, x: Tensor, weights: Sequence[Tensor]
) -> Any:
    calls.check(PLANS[name], x, weights)
    return calls.prepare(PLANS[name], x, weights, sources, 0 if key is None else int(key))[0]


@torch.library.custom_op("photonas::simulate", mutates_args=(), tags=OWN_MEMORY)
def simulate(
    name: str,
    outputs: int,
    amplitudes: bool,
    key: Tensor | None,
    sources: Tensor | None,
    x: Tensor,
    weights: list[Tensor],
) -> Tensor:
    return _call(name, key, sources, x, weights).forward(False).to(x.device)


@torch.library.custom_op("photonas::differentiate", mutates_args=(), tags=OWN_MEMORY)
def _adjoint(
    name: str,
    key: Tensor | None,
    sources: Tensor | None,
    x: Tensor,
    weights: list[Tensor],
    out_grad: Tensor,
) -> list[Tensor]:
    """A compiled graph can keep only tensors, so this computes the forward pass again."""
    call = _call(name, key, sources, x, weights)
    grads = call.backward(out_grad.to(call.device), True)
    return [each.to(x.device, copy=True) for each in grads]


@simulate.register_fake
def _(
    name: str, outputs: int, amplitudes: bool, key: Any, sources: Any, x: Any, weights: Any
) -> Any:
    dtype = x.dtype.to_complex() if amplitudes else x.dtype.to_real()
    return x.new_empty(*x.shape[:-1], outputs, dtype=dtype)


@_adjoint.register_fake
def _(name: str, key: Any, sources: Any, x: Any, weights: Any, out_grad: Any) -> Any:
    return [each.new_empty(each.shape) for each in (x, *weights)]


def _remember(ctx: Any, inputs: tuple, output: Tensor) -> None:
    ctx.plan_name, _, _, key, sources, x, weights = inputs
    ctx.save_for_backward(key, sources, x, *weights)


def _differentiate(ctx: Any, out_grad: Tensor) -> tuple[Any, ...]:
    key, sources, x, *weights = ctx.saved_tensors
    x_grad, *grads = _adjoint(ctx.plan_name, key, sources, x, weights, out_grad)
    return None, None, None, None, None, x_grad, grads


simulate.register_autograd(_differentiate, setup_context=_remember)


def _plain(name: str, sources: Tensor | None, x: Tensor, weights: list[Tensor]) -> Tensor:
    """For `torch.func` within `torch.compile`, which records the torch calls that this makes."""
    return plain.stand_in(PLANS[name], x, weights, sources)


_LIBRARY = torch.library.Library("photonas", "FRAGMENT")
_LIBRARY.define("plain(str name, Tensor? sources, Tensor x, Tensor[] weights) -> Tensor")
_LIBRARY.impl("plain", _plain, "CompositeImplicitAutograd")
_LIBRARY.impl("plain", _plain, "FuncTorchBatchedDecomposition")
