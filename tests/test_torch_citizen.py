"""Higher derivatives, `torch.func`, `torch.compile` and threads."""

import merlin
import pytest
import torch
from random_circuits import assert_alike, random_layer, results
from torch.autograd import forward_ad

from photonas import Noise, PhotonasError, PhotonicLayer, accelerate
from photonas.optics.cpu import parallel, threads


def case(name, dtype=torch.float64):
    """A layer, and two samples for it."""
    torch.manual_seed(0)
    if name in ("mesh", "hom"):
        layer = PhotonicLayer(3, 2, noise=Noise(0.8 if name == "hom" else 1), dtype=dtype)
    elif name == "simple":
        return accelerate(merlin.QuantumLayer.simple(3, 2, dtype=dtype)), torch.rand(
            2, 3, dtype=dtype
        )
    elif name == "state":
        layer = accelerate(random_layer(1, inputs=False, dtype=dtype))
        return layer, torch.randn(2, layer.output_size, dtype=dtype.to_complex())
    else:
        layer = accelerate(random_layer(name, dtype=dtype))
    return layer, torch.randn(2, layer.input_size, dtype=dtype)


CASES = pytest.mark.parametrize("name", ["mesh", "hom", "simple", "state", 0, 4, 8])


@CASES
def test_gradcheck_and_gradgradcheck(name):
    layer, x = case(name)
    names, weights = zip(*layer.named_parameters(), strict=True)

    def call(x, *weights):
        return torch.func.functional_call(layer, dict(zip(names, weights, strict=True)), x)

    inputs = x.requires_grad_(), *weights
    assert torch.autograd.gradcheck(call, inputs, fast_mode=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(call, inputs, fast_mode=True)


def test_a_layer_applied_twice_has_the_same_gradients_with_a_graph():
    layer, x = PhotonicLayer(3, 3), torch.rand(2, 3)
    first, second = (
        torch.autograd.grad(layer(layer(x))[0, 0], layer.weights, create_graph=graph)
        for graph in (False, True)
    )
    torch.testing.assert_close(first, second)


@CASES
def test_vmap_jacrev_and_forward_mode(name):
    layer, x = case(name)

    def call(row):
        out = layer(torch.view_as_complex(row) if x.is_complex() else row).flatten()
        return out.imag if out.is_complex() else out

    rows = torch.view_as_real(x) if x.is_complex() else x
    torch.testing.assert_close(torch.func.vmap(call)(rows), torch.stack(list(map(call, rows))))
    expected = torch.stack([torch.autograd.functional.jacobian(call, row) for row in rows])
    torch.testing.assert_close(torch.func.vmap(torch.func.jacrev(call))(rows), expected)
    with forward_ad.dual_level():
        slope = forward_ad.unpack_dual(call(forward_ad.make_dual(rows[0], rows[1]))).tangent
    torch.testing.assert_close(slope, expected[0].flatten(1) @ rows[1].flatten())


@CASES
def test_compiles_as_one_graph(name):
    layer, x = case(name, torch.float32)
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for inputs in x, x.repeat(3, 1):
        assert_alike(results(compiled, inputs), results(layer, inputs))


@pytest.mark.slow
def test_torch_func_compiles_too():
    layer, x = case(4)
    jacobians = torch.func.vmap(torch.func.jacrev(layer))
    compiled = torch.compile(jacobians, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(x), jacobians(x))


def test_compiled_noise_follows_the_seed():
    layer, x = PhotonicLayer(3, noise=Noise(0.9, 0.1, 100)), torch.rand(5, 3)
    found = []
    for each in layer, torch.compile(layer, fullgraph=True, backend="aot_eager"):
        torch.manual_seed(0)
        found.append(results(each, x))
    torch.testing.assert_close(*found)


def test_noise_that_plain_torch_cannot_draw_is_refused():
    x = torch.rand(2, 3, requires_grad=True)
    with pytest.raises(PhotonasError, match="shots"):
        torch.func.vmap(PhotonicLayer(3, noise=Noise(shots=5)))(x)
    with pytest.raises(PhotonasError, match="phase_error"):
        out = PhotonicLayer(3, noise=Noise(phase_error=0.1))(x)
        torch.autograd.grad(out[0, 0], x, create_graph=True)


@pytest.mark.parametrize("name", ["mesh", "state", 4, "noisy"])
@pytest.mark.parametrize("openmp", [True, False])
def test_threads_change_no_bit(name, openmp, monkeypatch):
    if not openmp:
        monkeypatch.setattr(parallel, "_openmp", lambda: None)
    layer, x = case("mesh" if name == "noisy" else name, torch.float32)
    if name == "noisy":
        layer.noise = Noise(0.9, 0.1, 100)
    x, found = torch.randn(150, x.shape[1], dtype=x.dtype), []
    monkeypatch.setattr(threads, "WORTH_A_THREAD", 1)
    for count in 1, 2, 5:
        monkeypatch.setattr(torch, "get_num_threads", lambda count=count: count)
        torch.manual_seed(0)
        found.append(results(layer, x))
    torch.testing.assert_close(found[1:], [found[0]] * 2, atol=0, rtol=0)
