"""A plan as a differentiable function of torch tensors. It picks the simulator for each call.

the kernels     values and first derivatives, also inside `torch.compile`
plain torch     higher derivatives, `torch.func`, forward-mode derivatives and tracing
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from photonas.errors import PhotonasError
from photonas.optics import calls, operators, plain
from photonas.optics.cpu.call import CpuCall
from photonas.optics.plan import Plan

_compiling = torch.compiler.is_compiling
_any_requires_grad = torch._C._any_requires_grad
_transformed = torch._C._are_functorch_transforms_active
_traced = torch._C._get_tracing_state
_batched = torch._C._functorch.is_legacy_batchedtensor


def simulate(
    plan: Plan, x: Tensor, weights: Sequence[Tensor], sources: Tensor | None = None
) -> Tensor:
    """(..., inputs) to (..., outputs), in the precision of `x` and on its device.

    `sources` is int32, (..., photon): where each sample's photons enter, if each has its own.
    """
    if _compiling():
        key = torch.randint(2**62, ()) if plan.random else None
        weights = [each.to(x.device, x.dtype) for each in weights]
        return operators.simulate(
            plan.name, plan.outputs, plan.amplitudes, key, sources, x, weights
        )
    ready, on_gpu = calls.check(plan, x, weights), calls.on_triton(x)
    if _needs_plain() or (on_gpu and not calls.suits_triton(plan, sources)):
        if plan.noise.shots:
            raise PhotonasError(
                "Noise's shots cannot be drawn under torch.func or tracing, "
                "nor from amplitudes on a GPU."
            )
        return plain.simulate(plan, x, [each.to(x.device, x.dtype) for each in weights], sources)
    if ready and not on_gpu:
        call, tensors = CpuCall(plan, x, weights, sources, _key(plan)), [x, *weights]
    else:
        call, tensors = calls.prepare(plan, x, weights, sources, _key(plan))
    if torch.is_grad_enabled() and _any_requires_grad(*tensors):
        out = _apply(call, *tensors)
    else:
        out = call.forward(False)
    return out if ready else out.to(x.device)


def survival(plan: Plan, x: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """(...): the share of events that end in the circuit's space. It has no gradient."""
    calls.check(plan, x, weights)
    with torch.no_grad():
        return calls.prepare(plan, x, weights, None, _key(plan))[0].survival().to(x.device)


def sees_values() -> bool:
    """Whether code may branch on what a tensor holds."""
    return not (_compiling() or _needs_plain())


def _needs_plain() -> bool:
    return _transformed() or forward_ad._current_level >= 0 or _traced() is not None


def _key(plan: Plan) -> int:
    return int(torch.randint(2**62, ())) if plan.random else 0


class _Kernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Any, *tensors: Tensor) -> Tensor:
        ctx.call = call
        ctx.save_for_backward(*tensors)
        return call.forward(True)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        call, tensors = ctx.call, ctx.saved_tensors  # torch checks that they have not changed
        if torch.is_grad_enabled() or _batched(out_grad) or _transformed():
            return None, *_plain_backward(call, tensors, out_grad)
        return None, *call.backward(out_grad, ctx.needs_input_grad[1])


# `Function.apply` adds only the handling of `torch.func`, and a tenth of a small circuit's time.
_apply: Any = super(torch.autograd.Function, _Kernels).apply


def _plain_backward(call: Any, tensors: Sequence[Tensor], out_grad: Tensor) -> list[Tensor | None]:
    """Gradients that can be differentiated again."""
    if call.plan.noise.phase_error:
        raise PhotonasError(
            "With a phase_error there is no create_graph=True and no batched gradient. "
            "torch.func has both."
        )
    again = torch.is_grad_enabled()
    with torch.enable_grad():
        # Through views, so that a weight is not also reached by way of x.
        x, *weights = views = [each.view_as(each) for each in tensors]
        out = plain.simulate(call.plan, x, weights, call.sources)
        wanted = [each for each in views if each.requires_grad]
        grads = iter(
            torch.autograd.grad(out, wanted, out_grad, create_graph=again, materialize_grads=True)
        )
    return [next(grads) if each.requires_grad else None for each in views]
