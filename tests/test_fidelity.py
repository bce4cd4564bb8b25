"""The fidelity kernel, against Perceval."""

import numpy as np
import perceval as pcvl
import pytest
import torch

from photonas import FidelityKernel, Noise, PhotonicLayer, accelerate
from photonas.optics import layouts

PHASES = torch.rand(5, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0)) * 3


def layer(state):
    torch.manual_seed(0)
    circuit = layouts.trained_meshes(state, (0, 2, 1, 0), "full", (0, 1, 2), 2, 3)
    return PhotonicLayer.from_circuit(circuit, dtype=torch.float64)


def there_and_back(ours, x, y):
    first, second = (ours.to_perceval(each).compute_unitary() for each in (x, y))
    return pcvl.Unitary(pcvl.Matrix(second.conj().T @ first))


@pytest.mark.parametrize("state", [(1, 0, 1, 0), (1, 1, 0, 1), (2, 0, 1, 0)])
def test_it_is_the_squared_overlap_of_percevals_amplitudes(state):
    ours, backend, amplitudes = layer(state), pcvl.SLOSBackend(), []
    for row in PHASES:
        backend.set_circuit(ours.to_perceval(row))
        backend.set_input_state(pcvl.BasicState(state))
        amplitudes.append([backend.prob_amplitude(pcvl.BasicState(s)) for s in ours.circuit.states])
    expected = np.abs(np.array(amplitudes) @ np.conj(amplitudes).T) ** 2
    kernel = FidelityKernel(ours)
    np.testing.assert_allclose(kernel(PHASES).detach(), expected, atol=1e-9)
    np.testing.assert_allclose(kernel(PHASES[:2], PHASES).detach(), expected[:2], atol=1e-9)


@pytest.mark.parametrize("hom", [0.0, 0.7])
@pytest.mark.parametrize("state", [(1, 0, 1, 0), (1, 1, 0, 1), (2, 0, 1, 0)])
def test_imperfect_photons_return_as_often_as_in_perceval(state, hom):
    ours = layer(state)
    found = FidelityKernel(ours, Noise(hom))(PHASES[:1], PHASES)[0]
    noise, expected = pcvl.NoiseModel(indistinguishability=hom), []
    for row in PHASES:
        processor = pcvl.Processor("SLOS", there_and_back(ours, PHASES[0], row), noise=noise)
        processor.min_detected_photons_filter(sum(state))
        processor.with_input(pcvl.BasicState(state))
        expected.append(processor.probs(precision=0)["results"][pcvl.BasicState(state)])
    # Perceval draws which of a mode's photons are alike, and the kernel takes the mean state.
    np.testing.assert_allclose(found.detach(), expected, atol=1e-7 if max(state) == 1 else 0.02)


@pytest.mark.parametrize("hom", [1.0, 0.5])
def test_it_can_be_trained_through(hom):
    ours = layer((1, 0, 1, 0))
    kernel = FidelityKernel(ours, Noise(hom))
    assert torch.autograd.gradcheck(kernel, (PHASES[:3].clone().requires_grad_(),))
    kernel(PHASES).sum().backward()
    assert next(kernel.parameters()) is ours.weights[0] and ours.weights[0].grad.any()


def test_shots_are_binomial_and_a_samples_photons_meet_the_same_errors():
    ours = layer((1, 0, 1, 0))
    exact = FidelityKernel(ours)(PHASES[:1], PHASES[1:2]).item()
    drawn = FidelityKernel(ours, Noise(shots=50))(PHASES[:1], PHASES[1].expand(4000, 3)).detach()
    assert drawn.mean() == pytest.approx(exact, abs=0.005)
    assert drawn.var() == pytest.approx(exact * (1 - exact) / 50, rel=0.1)
    shaken = FidelityKernel(ours, Noise(0.5, phase_error=0.5))(PHASES).detach()
    np.testing.assert_allclose(shaken.diagonal(), 1, atol=1e-9)


@pytest.mark.parametrize("wrap", [lambda layer: layer, accelerate])
def test_it_trains_the_weights_of_a_merlin_layer_or_its_twin(wrap):
    ours = PhotonicLayer(3, dtype=torch.float64)
    theirs = wrap(ours.to_merlin())
    found = FidelityKernel(theirs)(PHASES)
    torch.testing.assert_close(found, FidelityKernel(ours)(PHASES))
    found.sum().backward()
    assert next(theirs.parameters()).grad.abs().max() > 1e-3
