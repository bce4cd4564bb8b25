"""The layer's noise against Perceval's."""

from itertools import combinations

import numpy as np
import perceval as pcvl
import pytest
import torch

from photonas import Noise, PhotonicLayer
from photonas.devices.estimate import trained_phases
from photonas.optics.convert.perceval import to_perceval


def make(noise, modes, photons, **options):
    torch.manual_seed(0)
    pcvl.random_seed(0)
    layer = PhotonicLayer(modes - 1, photons=photons, noise=noise, dtype=torch.float64, **options)
    return layer.requires_grad_(False), 3 * torch.rand(modes - 1, dtype=torch.float64)


def processor(layer, phases, **noise):
    circuit = to_perceval(layer.circuit, trained_phases(layer), phases.tolist())
    result = pcvl.Processor("SLOS", circuit, pcvl.NoiseModel(**noise))
    for mode in range(circuit.m):
        result.add(mode, pcvl.Detector.threshold())
    result.min_detected_photons_filter(0)
    result.with_input(pcvl.BasicState(list(layer.circuit.input_state)))
    return result


def post_selected(processor):
    """The distribution of events with as many clicks as photons, and their chance."""
    modes, photons = processor.m, processor.input_state.n
    results = processor.probs(precision=0)["results"]
    states = (
        [int(m in clicks) for m in range(modes)] for clicks in combinations(range(modes), photons)
    )
    chances = np.array([results[pcvl.BasicState(state)] for state in states])
    return chances / chances.sum(), chances.sum()


@pytest.mark.parametrize("hom", [0, 0.3, 0.85, 1])
@pytest.mark.parametrize(("modes", "photons", "uploads"), [(4, 2, 1), (6, 3, 2), (6, 5, 1)])
def test_distinguishability_and_loss(hom, modes, photons, uploads):
    layer, phases = make(Noise(hom), modes, photons, uploads=uploads)
    theirs, chance = post_selected(
        processor(layer, phases, indistinguishability=hom, transmittance=0.5)
    )
    np.testing.assert_allclose(layer(phases), theirs, atol=1e-7)
    assert layer.survival(phases).item() * 0.5**photons == pytest.approx(chance, rel=1e-6)


def test_phase_error_has_percevals_mean_and_spread():
    """A Gaussian of this deviation would spread √3 times as far."""
    layer, phases = make(Noise(0.85, 0.1), 3, 2, uploads=2)
    noisy = processor(layer, phases, indistinguishability=0.85, phase_error=0.1)
    theirs = np.array([post_selected(noisy)[0] for _ in range(400)])
    ours = layer(phases.expand(50_000, -1)).numpy()
    assert (abs(ours.mean(0) - theirs.mean(0)) < 4 * ours.std(0) / 400**0.5).all()
    np.testing.assert_allclose(theirs.std(0), ours.std(0), rtol=4 / 800**0.5)


def test_perceval_moves_every_shifter_by_itself_and_by_at_most_the_error():
    layer, phases = make(Noise(), 4, 2, uploads=2)

    def angles(**noise):
        circuit = processor(layer, phases, **noise).linear_circuit(flatten=True)
        return np.array(
            [float(part.param("phi")) for _, part in circuit if isinstance(part, pcvl.PS)]
        )

    errors = np.angle(np.exp(1j * (angles(phase_error=0.1) - angles())))
    assert len(set(errors.round(9))) == len(trained_phases(layer)) + 2 * len(phases)
    assert 0.08 < abs(errors).max() <= 0.1 and errors.all()


def test_shots_are_multinomial_in_percevals_distribution():
    layer, phases = make(Noise(0.85, shots=50), 4, 2)
    theirs = post_selected(processor(layer, phases, indistinguishability=0.85))[0]
    ours = layer(phases.expand(20_000, -1)).numpy()
    np.testing.assert_allclose(ours.mean(0), theirs, atol=0.002)
    np.testing.assert_allclose(ours.var(0), theirs * (1 - theirs) / 50, rtol=0.1)


@pytest.mark.parametrize(("photons", "limit"), [(2, 0.02), (3, 0.03)])
def test_leaving_out_g2_is_a_small_error(photons, limit):
    layer, phases = make(Noise(0.85), 8, photons)
    theirs = post_selected(
        processor(layer, phases, indistinguishability=0.85, g2=0.01, transmittance=0.06)
    )[0]
    assert 1e-3 < abs(layer(phases).numpy() - theirs).sum() / 2 < limit
