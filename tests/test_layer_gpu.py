"""The layer on the Triton kernels, against the CPU's. Without a GPU they are interpreted."""

import copy
import math
import os
import subprocess
import sys
from unittest import mock

import pytest
import torch
from helpers import ROOT
from random_circuits import assert_alike, random_layer, results

from photonas import Noise, PhotonicLayer

pytest.importorskip("triton")
from photonas.optics.gpu import call as gpu_call
from photonas.optics.gpu import graphs, single

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def on_triton(monkeypatch, few_programs):
    """Runs a copy of a layer on the Triton kernels."""

    def run(function, layer, *tensors):
        with monkeypatch.context() as patch:
            patch.setattr("photonas.optics.calls.on_triton", lambda x: True)
            found = function(copy.deepcopy(layer).to(DEVICE), *(t.to(DEVICE) for t in tensors))
        return [result.cpu() for result in found]

    return run


def everything(layer, phases, weights):
    phases = phases.clone().requires_grad_()
    out = layer(phases)
    grads = torch.autograd.grad((out * weights).sum(), [phases, *layer.parameters()])
    return [out.detach(), layer.survival(phases), *grads]


@pytest.mark.parametrize(
    ("inputs", "outputs", "options", "rows"),
    [
        (1, None, {}, 1),
        (4, 3, {}, 17),
        (7, 2, {}, 3),
        (3, 9, {}, 2),
        (3, 4, {"modes": 5, "photons": 4, "grouping": "lex"}, 2),
        (2, None, {"modes": 3, "photons": 1, "depth": 2, "uploads": 2}, 2),
        (4, 4, {"noise": Noise(hom=0.7)}, 2),
        (3, None, {"noise": Noise(hom=0)}, 2),
        (3, None, {"dtype": torch.float64}, 2),
        (3, None, {}, 0),
    ],
)
def test_the_layer_matches_the_cpus(inputs, outputs, options, rows, on_triton):
    layer, dtype = PhotonicLayer(inputs, outputs, **options), options.get("dtype")
    phases = math.pi * torch.rand(rows, inputs, dtype=dtype)
    weights = torch.randn(rows, layer.output_size, dtype=dtype)
    tolerance = {"rtol": 0, "atol": 1e-12 if dtype else 2e-5}
    ours = on_triton(everything, layer, phases, weights)
    torch.testing.assert_close(ours, everything(layer, phases, weights), **tolerance)


@pytest.mark.parametrize(("seed", "hom"), [(0, 1), (2, 1), (4, 1), (5, 0.5), (13, 0.5), (7, 1)])
def test_any_circuit_matches_the_cpus(seed, hom, on_triton):
    layer = PhotonicLayer.from_merlin(random_layer(seed))
    layer.noise, x = Noise(hom), torch.randn(3, layer.input_size)
    assert_alike(on_triton(results, layer, x), results(layer, x))
    [survival] = on_triton(lambda layer, x: [layer.survival(x)], layer, x)
    torch.testing.assert_close(survival, layer.survival(x))


@pytest.mark.slow
def test_a_batch_past_the_budget_is_split_with_the_same_noise(on_triton, monkeypatch):
    layer = PhotonicLayer(2, noise=Noise(phase_error=0.3))
    arguments = layer, torch.rand(2, 20, 2), torch.randn(2, 20, 3)
    passes = []
    for budget in (2**31, 1):
        monkeypatch.setattr(gpu_call, "BUDGET", budget)
        torch.manual_seed(1)
        passes.append(on_triton(everything, *arguments))
    torch.testing.assert_close(*passes)
    layer.noise = Noise()
    assert 0.01 < (passes[0][0] - layer(arguments[1])).abs().mean() < 0.2


needs_a_gpu = pytest.mark.skipif(DEVICE.type != "cuda", reason="there is no GPU")


@needs_a_gpu
def test_recorded_calls_give_the_bits_of_plain_ones_however_they_interleave():
    layers = [PhotonicLayer(5, 4).to(DEVICE) for _ in range(2)]
    x = torch.rand(7, 5, device=DEVICE, requires_grad=True)

    def twice_each():
        outs = [layer(x * factor) for layer in layers for factor in (1, 2)]
        loss, wanted = sum(out.square().sum() for out in outs), [x, *layers[0].parameters()]
        first = torch.autograd.grad(loss, wanted, retain_graph=True)
        return [*outs, *first, *torch.autograd.grad(loss, wanted)]

    with mock.patch.object(graphs, "has_graphs", lambda device: False):
        plain = twice_each()
    for _ in range(3):
        torch.testing.assert_close(twice_each(), plain, rtol=0, atol=0)
    for mode in [torch.inference_mode] * 4 + [torch.no_grad]:
        with mode():
            assert torch.equal(layers[0](x), plain[0])
    recorded = [kind for kind, known in single._kinds.items() if not isinstance(known, int)]
    assert [kind[1:3] for kind in recorded[-2:]] == [((1, 7, 5), True), ((1, 7, 5), False)]


@needs_a_gpu
@pytest.mark.parametrize(
    "wrap",
    [
        lambda layer, x: torch.compile(layer, fullgraph=True),
        lambda layer, x: torch.compile(layer, mode="reduce-overhead"),
        lambda layer, x: torch.cuda.make_graphed_callables(layer, (x.detach().requires_grad_(),)),
    ],
)
def test_it_runs_within_the_users_own_graphs(wrap):
    layer, x = PhotonicLayer(4, 3).to(DEVICE), torch.rand(6, 9, 4, device=DEVICE)
    wrapped = wrap(copy.deepcopy(layer), x[0].clone())
    for each in x:
        torch.compiler.cudagraph_mark_step_begin()
        found = []
        for model in (wrapped, layer):
            out = model(phases := each.clone().requires_grad_())
            found.append([out.clone(), *torch.autograd.grad(out.square().sum(), phases)])
        torch.testing.assert_close(*found)


def test_shots_are_multinomial():
    exact = torch.tensor([0.5, 0, 0.3, 0.15, 0.05], device=DEVICE)
    drawn = gpu_call.draw_shots(exact.expand(20_000, -1), 50, None)
    torch.testing.assert_close(drawn.sum(1), torch.ones_like(drawn[:, 0]))
    torch.testing.assert_close(drawn.mean(0).float(), exact, rtol=0, atol=2e-3)
    covariance = (exact.diag() - exact.outer(exact)) / 50
    torch.testing.assert_close(drawn.T.cov().float(), covariance, rtol=0, atol=2e-4)
    assert not gpu_call.draw_shots(0 * exact[None], 50, None).any()


def test_the_kernels_compile_for_a_real_gpu():
    """The interpreter accepts much that the compiler does not."""
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    script = [sys.executable, ROOT / "tests" / "compile_kernels.py"]
    compiled = subprocess.run(script, env=environment, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr
    names = {"propagate", "unwind", "step", "step_back", "group", "ungroup", "total"}
    assert set(compiled.stdout.split()) == names
