import copy
import gc
import itertools
import math
import os
import pickle
import subprocess
import sys

import merlin
import numpy as np
import psutil
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from photonas import InputError, Noise, PhotonicLayer
from photonas.optics import tables
from photonas.optics.plan import plan_for
from photonas.optics.reference import MerlinLayer

# MerLin takes minutes and gigabytes for the largest sizes.
SIZES = range(1, 20 if os.environ.get("PHOTONAS_ALL_SIZES") else 13)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def value_and_gradients(layer, phases, weights):
    phases = phases.clone().requires_grad_()
    out = layer(phases)
    grads = torch.autograd.grad((out * weights).sum(), [phases, *layer.parameters()])
    return out.detach(), grads[0], torch.cat(grads[1:])


def assert_same(ours, theirs, batch=5):
    phases = math.pi * torch.rand(batch, ours.input_size)
    weights = torch.randn(batch, ours.output_size)
    value, *grads = value_and_gradients(ours, phases, weights)
    expected, *expected_grads = value_and_gradients(theirs, phases, weights)
    assert (value - expected).abs().max() < 1e-5
    for grad, reference in zip(grads, expected_grads, strict=True):
        assert (grad - reference).norm() < 1e-4 * reference.norm()


@pytest.mark.parametrize("inputs", SIZES)
def test_matches_merlin(inputs):
    theirs = merlin.QuantumLayer.simple(inputs, 16 if inputs % 2 else None)
    assert_same(PhotonicLayer.from_merlin(theirs), theirs)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"modes": 8, "photons": 2},
        {"modes": 5, "photons": 4},
        {"modes": 4, "photons": 1},
        {"depth": 2},
        {"uploads": 3},
        {"grouping": "lex"},
        {"modes": 12, "photons": 3, "depth": 2, "uploads": 2, "grouping": "lex"},
    ],
    ids=str,
)
def test_every_circuit_gene_matches_merlin(options):
    ours = PhotonicLayer(4, 3, **options)
    assert_same(ours, ours.to_merlin(), batch=20)


def test_distinguishable_photons_match_merlin():
    ours = PhotonicLayer(4, 6, modes=6, photons=3, uploads=2, noise=Noise(hom=0.85))
    assert_same(ours, MerlinLayer(ours))


def test_merlin_gets_the_shots_and_the_phase_error():
    phases = torch.rand(3, 3)
    counts = 10 * MerlinLayer(PhotonicLayer(3, noise=Noise(shots=10)))(phases)
    torch.testing.assert_close(counts, counts.round())
    shaky = MerlinLayer(PhotonicLayer(3, noise=Noise(phase_error=0.02)))
    assert 0 < (shaky(phases) - shaky(phases)).abs().max() < 0.1


def test_weights_return_from_merlin_as_copies():
    ours = PhotonicLayer(5, 7)
    back = PhotonicLayer.from_merlin(ours.to_merlin())
    assert back.circuit == ours.circuit
    for mine, returned in zip(ours.parameters(), back.parameters(), strict=True):
        assert torch.equal(mine, returned)
        assert mine.data_ptr() != returned.data_ptr()


def test_other_modules_are_refused():
    with pytest.raises(InputError, match=r"QuantumLayer\.simple"):
        PhotonicLayer.from_merlin(torch.nn.Linear(2, 2))


def unitary(layer, phases):
    modes, splitter = layer.circuit.modes, np.array([[1, 1j], [1j, 1]]) / math.sqrt(2)

    def mesh(weights):
        u = np.eye(modes, dtype=complex)
        for top, (inner, outer) in zip(
            layer.circuit.cells, weights.detach().view(-1, 2).numpy(), strict=True
        ):
            cell = (
                np.diag([np.exp(1j * outer), 1])
                @ splitter
                @ np.diag([np.exp(1j * inner), 1])
                @ splitter
            )
            u[top : top + 2] = cell @ u[top : top + 2]
        return u

    return (
        mesh(layer.RI_simple) @ np.diag(np.exp(1j * np.append(phases, 0))) @ mesh(layer.LI_simple)
    )


def permanent(matrix):
    rows = range(len(matrix))
    return sum(matrix[rows, columns].prod() for columns in itertools.permutations(rows))


@pytest.mark.parametrize("hom", [0, 1])
def test_matches_permanents_by_brute_force(hom):
    layer = PhotonicLayer(6, dtype=torch.float64, noise=Noise(hom=hom))
    phases = torch.rand(6, dtype=torch.float64)
    columns = unitary(layer, phases.numpy())[:, ::2]
    blocks = [columns[list(modes)] for modes in itertools.combinations(range(7), 4)]
    weights = np.array([abs(permanent(b)) ** 2 if hom else permanent(abs(b) ** 2) for b in blocks])
    np.testing.assert_allclose(layer(phases).detach(), weights / weights.sum(), atol=1e-13)
    assert layer.survival(phases).item() == pytest.approx(weights.sum())


def glynn(matrix):
    signs = np.array([(1, *rest) for rest in itertools.product((1, -1), repeat=len(matrix) - 1)])
    return np.mean(signs.prod(1) * (signs @ matrix).prod(1))


@pytest.mark.slow
def test_24_modes_and_12_photons_match_glynns_formula_in_bounded_memory():
    chosen = {0: range(12), 1: [*range(11), 12], math.comb(24, 12) - 1: range(12, 24)}
    chosen |= itertools.islice(enumerate(itertools.combinations(range(24), 12)), 0, None, 300_000)
    layer, phases = PhotonicLayer(23), torch.rand(23, requires_grad=True)

    def log_weights(phases):
        columns = unitary(layer, phases)[:, ::2]
        return np.log([abs(glynn(columns[list(modes)])) ** 2 for modes in chosen.values()])

    try:
        ours, x = layer(phases)[list(chosen)].log(), phases.detach().double().numpy()
        survival = layer.survival(phases).log()
        np.testing.assert_allclose((ours + survival).detach(), log_weights(x), atol=2e-3)
        (ours[3] - ours[4]).backward()
        slopes = (log_weights(x + 1e-6 * x) - log_weights(x)) / 1e-6  # in the direction of x
        assert phases.grad.numpy() @ x == pytest.approx(slopes[3] - slopes[4], rel=1e-2)

        grouped, before = PhotonicLayer(23, 16), psutil.Process().memory_info().rss
        out = grouped(torch.rand(40, 23))
        assert psutil.Process().memory_info().rss - before < 1.5e9  # what 16 rows take
        np.testing.assert_allclose(out.detach().sum(1), 1, rtol=1e-5)
    finally:
        plan_for.cache_clear()
        tables.links.cache_clear()


@pytest.mark.parametrize("hom", [0, 0.3, 0.85, 1])
def test_hong_ou_mandel_dip(hom):
    layer = PhotonicLayer(1, modes=2, photons=2, noise=Noise(hom=hom))
    with torch.no_grad():
        layer.LI_simple[0], layer.RI_simple[0] = math.pi / 2, math.pi  # balanced, then straight on
    assert layer.survival(torch.zeros(1, 1)).item() == pytest.approx((1 - hom) / 2, abs=1e-6)
    assert layer(torch.zeros(1, 1)).isfinite().all()


@pytest.mark.parametrize(
    "options", [{}, {"noise": Noise(hom=0.8)}, {"noise": Noise(hom=0)}, {"uploads": 2}], ids=str
)
def test_gradcheck(options):
    layer = PhotonicLayer(4, 4, dtype=torch.float64, **options)
    names, weights = zip(*layer.named_parameters(), strict=True)

    def call(phases, *weights):
        return torch.func.functional_call(layer, dict(zip(names, weights, strict=True)), phases)

    phases = torch.rand(3, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(call, (phases, *weights))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 11), st.integers(1, 600), st.sampled_from(["mod", "lex"]), st.integers(0, 40))
def test_outputs_are_a_distribution(inputs, outputs, grouping, batch):
    out = PhotonicLayer(inputs, outputs, grouping=grouping)(10 * torch.randn(batch, inputs))
    assert out.shape == (batch, outputs)
    assert (out >= 0).all()
    torch.testing.assert_close(out.sum(1), torch.ones(batch))


@pytest.mark.parametrize(("inputs", "batch"), [(5, 1), (5, 17), (16, 40)])
def test_a_row_does_not_depend_on_its_batch(inputs, batch):
    """At 17 modes the backward pass also has to compute the first blocks again."""
    layer = PhotonicLayer(inputs, 8)
    phases, weights = torch.rand(batch, inputs), torch.randn(batch, 8)
    together = value_and_gradients(layer, phases, weights)
    alone = [value_and_gradients(layer, phases[[row]], weights[[row]]) for row in range(batch)]
    assert torch.equal(together[0], torch.cat([each[0] for each in alone]))
    assert torch.equal(together[1], torch.cat([each[1] for each in alone]))
    torch.testing.assert_close(together[2], sum(each[2] for each in alone))


def test_an_empty_batch_has_zero_gradients():
    out, _, grads = value_and_gradients(PhotonicLayer(3, 4), torch.rand(0, 3), torch.rand(0, 4))
    assert out.shape == (0, 4)
    assert not grads.any()


def test_any_layout_of_input():
    layer, wide = PhotonicLayer(4, 5), torch.rand(8, 6)
    expected = layer(wide.T[:, ::2].contiguous())
    assert torch.equal(layer(wide.T[:, ::2]), expected)
    assert torch.equal(layer(wide.T[:, ::2].reshape(2, 3, 4)), expected.view(2, 3, 5))
    assert torch.equal(layer(wide.T[0, ::2]), expected[0])
    with torch.no_grad():
        assert torch.equal(layer(wide.T[:, ::2]), expected)
    with pytest.raises(InputError, match="takes 4 phases"):
        layer(wide)


def test_follows_dtype_and_device():
    layer, phases = PhotonicLayer(3), torch.rand(2, 3)
    assert layer(phases).dtype == torch.float32
    assert layer(phases.double()).dtype == layer.double()(phases.double()).dtype == torch.float64
    assert all(weights.is_meta for weights in layer.to("meta").parameters())


def test_pickles_and_copies_after_a_forward_pass():
    layer, phases = PhotonicLayer(4, 3), torch.rand(2, 4)
    out = layer(phases)
    assert torch.equal(copy.deepcopy(layer)(phases), out)
    assert torch.equal(pickle.loads(pickle.dumps(layer))(phases), out)


def test_two_forwards_before_one_backward_and_two_backwards():
    layer, (first, second), weights = PhotonicLayer(5, 4), torch.rand(2, 3, 5), torch.randn(3, 4)
    expected = sum(value_and_gradients(layer, x, weights)[2] for x in (first, second))
    loss = ((layer(first) + layer(second)) * weights).sum()
    for _ in range(2):
        grads = torch.autograd.grad(loss, list(layer.parameters()), retain_graph=True)
        torch.testing.assert_close(torch.cat(grads), expected)


def test_memory_stays_flat():
    layer, phases = PhotonicLayer(10, 8), torch.rand(16, 10)

    def resident_after(steps):
        for _ in range(steps):
            layer(phases).square().sum().backward()
        gc.collect()
        return psutil.Process().memory_info().rss

    assert -resident_after(100) + resident_after(3000) < 5e6


def test_shots_are_multinomial_and_follow_the_seed():
    layer, phases = PhotonicLayer(3, 4), torch.rand(1, 3).expand(4000, 3)
    exact = layer(phases)[0].detach()
    layer.noise = Noise(shots=50)
    torch.manual_seed(1)
    drawn = layer(phases).detach()
    torch.testing.assert_close(drawn.mean(0), exact, atol=0.005, rtol=0)
    torch.testing.assert_close(drawn.var(0), exact * (1 - exact) / 50, atol=0, rtol=0.1)
    torch.manual_seed(1)
    assert torch.equal(layer(phases), drawn)


def test_impossible_circuits_are_refused_at_once():
    with pytest.raises(InputError, match="GB of memory"):
        PhotonicLayer(31, 8, noise=Noise(hom=0.9))
    with pytest.raises(InputError, match="2 to 32 modes"):
        PhotonicLayer(100, 8)
    with pytest.raises(InputError, match="inputs must be at least 1"):
        PhotonicLayer(0)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it names x86 features")
@pytest.mark.slow
def test_eight_lanes_give_the_same_layer(tmp_path):
    layer, phases, weights = PhotonicLayer(6, 5), torch.rand(19, 6), torch.randn(19, 5)
    torch.save((layer, phases, weights), tmp_path / "in.pt")
    script = """
import torch
from photonas.simd.vector import LANES
layer, phases, weights = torch.load("in.pt", weights_only=False)
out = layer(phases)
(out * weights).sum().backward()
torch.save((LANES, out, torch.cat([p.grad for p in layer.parameters()])), "out.pt")
"""
    avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | avx2, check=True)
    lanes, out, grads = torch.load(tmp_path / "out.pt")
    expected, _, expected_grads = value_and_gradients(layer, phases, weights)
    assert lanes == 8
    torch.testing.assert_close((out, grads), (expected, expected_grads))
