"""Any circuit: against MerLin, Perceval and closed forms, and as data."""

import itertools
import math
import random
import subprocess
import sys
from dataclasses import replace

import merlin
import numpy as np
import perceval as pcvl
import pytest
import torch
from random_circuits import assert_alike, random_circuit, random_layer, results
from scipy.stats import unitary_group

from photonas import Circuit, InputError, Noise, PhotonicLayer, accelerate
from photonas.optics import plain, spaces
from photonas.optics.elements import Angle, Permutation, Shifter, Splitter, Unitary


@pytest.mark.parametrize("seed", range(54))
def test_random_circuits_match_merlin(seed):
    theirs = random_layer(seed)
    x = 3 * torch.randn(1 + seed, theirs.input_size)
    expected = results(theirs, x)
    assert_alike(results(accelerate(theirs), x), expected)
    ours = PhotonicLayer.from_merlin(theirs)
    assert_alike(results(ours, x), expected)
    assert ours.circuit.states == list(theirs.output_keys)


@pytest.mark.parametrize("seed", range(18))
def test_amplitudes_in_match_merlin(seed):
    theirs = random_layer(seed, inputs=False)
    state = torch.randn(1 + seed, len(theirs.output_keys), dtype=torch.complex64)
    if seed % 2 and state.shape[1] > 2:
        state[:, 1] = 0
    expected = results(theirs, state)
    assert_alike(results(accelerate(theirs), state), expected)
    assert_alike(results(PhotonicLayer.from_merlin(theirs), state), expected)
    assert_alike(results(accelerate(theirs)), results(theirs))


@pytest.mark.parametrize("hom", [1, 0.6, 0])
@pytest.mark.parametrize("seed", range(6))
def test_plain_torch_is_the_same_simulator(seed, hom):
    layer = PhotonicLayer.from_merlin(random_layer(seed, dtype=torch.float64))
    layer.noise = Noise(hom)
    x = torch.randn(3, layer.input_size, dtype=torch.float64)
    torch.testing.assert_close(plain.simulate(layer.plan, x, layer.weights), layer(x))


@pytest.mark.parametrize("seed", [6, 7, 8, 15, 16, 17, 25, 34])
def test_amplitudes_and_survival_match_perceval(seed):
    layer = PhotonicLayer.from_merlin(random_layer(seed, dtype=torch.float64))
    x, backend = torch.randn(layer.input_size, dtype=torch.float64), pcvl.SLOSBackend()
    backend.set_circuit(layer.to_perceval(x))
    backend.set_input_state(pcvl.BasicState(layer.circuit.input_state))
    theirs = np.array([backend.prob_amplitude(pcvl.BasicState(s)) for s in layer.circuit.states])
    np.testing.assert_allclose(layer(x).detach(), theirs / np.linalg.norm(theirs), atol=1e-10)
    assert layer.survival(x).item() == pytest.approx(np.linalg.norm(theirs) ** 2)


@pytest.mark.parametrize(
    ("space", "state"),
    [
        ("fock", [2, 0, 1]),
        ("fock", [3, 2]),
        ("unbunched", [2, 0, 1, 0]),
        ("dual_rail", [1, 0, 0, 1]),
    ],
)
@pytest.mark.parametrize("hom", [0, 0.7, 1])
def test_distinguishable_photons_match_perceval_in_every_space(space, state, hom):
    circuit = random_circuit(random.Random(0), len(state), inputs=False)
    options = {"space": space, "noise": Noise(hom), "dtype": torch.float64}
    layer = PhotonicLayer.from_perceval(circuit, state, trainable_parameters=["w", "v"], **options)
    chip = pcvl.Processor("SLOS", layer.to_perceval(), pcvl.NoiseModel(indistinguishability=hom))
    chip.min_detected_photons_filter(0)
    chip.with_input(pcvl.BasicState(state))
    found = chip.probs(precision=0)["results"]
    theirs = np.array([found[pcvl.BasicState(each)] for each in layer.circuit.states])
    np.testing.assert_allclose(layer()[0].detach(), theirs / theirs.sum(), atol=1e-7)
    assert layer.survival().item() == pytest.approx(theirs.sum())


def test_survival_does_not_depend_on_the_measurement():
    layer = PhotonicLayer.from_merlin(random_layer(4))  # mode expectations, in the Fock space
    torch.testing.assert_close(layer.survival(torch.rand(2, layer.input_size)), torch.ones(2))


def test_a_splitter_deals_out_30_photons_binomially():
    circuit = Circuit((30, 0), (Splitter(0, Angle.of_input(0)),), inputs=1, space="fock")
    theta = torch.tensor([1.3], requires_grad=True)
    crossing = math.sin(0.65) ** 2
    binomial = [math.comb(30, k) * crossing**k * (1 - crossing) ** (30 - k) for k in range(31)]
    np.testing.assert_allclose(
        PhotonicLayer.from_circuit(circuit)(theta).detach(), binomial, atol=1e-6
    )
    PhotonicLayer.from_circuit(replace(circuit, measurement="mode_expectations"))(theta)[
        1
    ].backward()
    assert theta.grad.item() == pytest.approx(15 * math.sin(1.3), rel=1e-4)


def test_two_photons_in_300_modes_have_the_permanents_of_pairs():
    u, x = unitary_group.rvs(300, random_state=0), torch.rand(300)
    phases = (Shifter(mode, Angle.of_input(mode)) for mode in range(300))
    circuit = Circuit((1, *[0] * 298, 1), (Unitary.of(0, u), *phases, Unitary.of(0, u)), 300)
    first, second = (u * np.exp(1j * x.double().numpy()) @ u)[:, [0, 299]].T
    pairs = abs(np.outer(first, second) + np.outer(second, first))[np.triu_indices(300, 1)] ** 2
    ours = PhotonicLayer.from_circuit(circuit)(x)
    assert np.linalg.norm(ours.numpy() - pairs / pairs.sum()) < 1e-5 * ours.norm()


def test_states_are_in_dictionary_order():
    combinations = {
        "fock": itertools.combinations_with_replacement,
        "unbunched": itertools.combinations,
    }
    for space, expected in combinations.items():
        assert spaces.occupied_modes(space, 5, 3).tolist() == list(map(list, expected(range(5), 3)))
    assert spaces.occupied_modes("dual_rail", 4, 2).tolist() == [[0, 2], [0, 3], [1, 2], [1, 3]]


@pytest.mark.parametrize("seed", range(9))
def test_a_circuit_returns_from_json_perceval_and_merlin(seed):
    layer = PhotonicLayer.from_merlin(random_layer(seed))
    circuit, x = layer.circuit, torch.randn(4, layer.input_size)
    assert {Circuit.from_json(circuit.to_json())} == {circuit}
    assert_alike(results(layer.to_merlin(), x), results(layer, x))
    shape = {"space": circuit.space, "measurement": circuit.measurement}
    back = PhotonicLayer.from_perceval(
        layer.to_perceval(), circuit.input_state, input_parameters=["x"], **shape
    )
    order = [int(parameter.name[1:]) for parameter in layer.to_perceval().get_parameters()]
    torch.testing.assert_close(back(x[:, order]), layer(x))


def test_angles_may_be_linear_expressions():
    x, w = pcvl.P("x"), pcvl.P("w")
    circuit = pcvl.BS() // pcvl.PS(2 * x - w + 0.5) // pcvl.BS()
    names = {"trainable_parameters": ["w"], "input_parameters": ["x"]}
    layer, inputs = PhotonicLayer.from_perceval(circuit, [1, 0], **names), torch.randn(5, 1)
    torch.testing.assert_close(layer(inputs)[:, :1], ((2 * inputs - layer.w + 0.5) / 2).sin() ** 2)
    back = PhotonicLayer.from_perceval(layer.to_perceval(), [1, 0], input_parameters=["x"])
    torch.testing.assert_close(back(inputs), layer(inputs))
    with pytest.raises(InputError, match="linear"):
        PhotonicLayer.from_perceval(pcvl.PS(x * w), [1], **names)
    with pytest.raises(InputError, match="'w' is neither trainable nor an input"):
        PhotonicLayer.from_perceval(circuit, [1, 0], input_parameters=["x"])


def test_merlins_grouping_is_read_too():
    theirs = random_layer(10)
    theirs = torch.nn.Sequential(theirs, merlin.LexGrouping(theirs.output_size, 2))
    ours = PhotonicLayer.from_merlin(theirs)
    x = torch.randn(3, ours.input_size)
    assert_alike(results(ours, x), results(theirs, x))
    assert_alike(results(ours.to_merlin(), x), results(theirs, x))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"elements": (Splitter(2),)}, "does not fit 3 modes"),
        ({"elements": (Shifter(0, Angle.of_weight(0)),)}, "reads past"),
        ({"elements": (Permutation(0, (0, 0)),)}, "once"),
        ({"elements": (Unitary.of(0, np.ones((2, 2))),)}, "not unitary"),
        ({"space": "dual_rail"}, "two modes for each photon"),
        ({"space": "Fock"}, "Did you mean 'fock'"),
        ({"input_state": (0, 0, 0)}, "1 to 32 photons"),
        ({"measurement": "amplitudes", "group_count": 2}, "cannot be grouped"),
        ({"input_state": (1,) * 30 + (0,) * 70}, "GB of memory"),
    ],
)
def test_impossible_circuits_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        PhotonicLayer.from_circuit(replace(Circuit((1, 0, 0), ()), **changes))


def test_a_superposition_past_the_memory_is_refused():
    layer = PhotonicLayer.from_circuit(Circuit([1, 1, 1] + [0] * 147, []))
    with pytest.raises(InputError, match="GB of memory"):
        layer(torch.ones(layer.output_size, dtype=torch.cfloat))


def test_impossible_noise_is_refused():
    circuit = Circuit((1, 1), (Splitter(0),), space="fock", measurement="amplitudes")
    with pytest.raises(InputError, match="no amplitudes"):
        PhotonicLayer.from_circuit(circuit, Noise(hom=0.5))
    with pytest.raises(InputError, match="shots need probabilities"):
        PhotonicLayer.from_circuit(circuit, Noise(shots=5))


def test_circuits_need_neither_torch_nor_numba():
    script = """
import sys
from photonas.optics.mesh import MeshCircuit
circuit = MeshCircuit.of(3).general()
assert circuit.from_json(circuit.to_json()).states and circuit.multiply_adds()
assert not {"torch", "numba", "perceval"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
