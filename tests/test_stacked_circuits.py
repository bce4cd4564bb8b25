"""Any circuit in the engines' stacks, against the layer alone."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from random_circuits import random_layer
from torch import nn

from photonas import Noise, PhotonicLayer
from photonas.engines.fused import circuits
from photonas.engines.fused.flat import FlatWeights
from photonas.engines.fused.piece import Context
from photonas.optics.cpu import threads


def layers_and_batch(rows, noise=None):
    """Circuits that differ in everything, and a batch that is wide enough for each."""
    layers = [PhotonicLayer.from_merlin(random_layer(seed)) for seed in (1, 5)]
    layers.append(PhotonicLayer(3, 2, noise=noise or Noise(0.8)))
    x = torch.randn(len(layers), rows, max(each.input_size for each in layers))
    return layers, x, torch.randn(len(layers), rows, max(each.output_size for each in layers))


def alone(layer, x, grad):
    x = x[:, : layer.input_size].requires_grad_()
    out = layer(x)
    return out, *torch.autograd.grad(out, [x, *layer.weights], grad[:, : layer.output_size])


def fused(layers, x, grad, helper=None):
    flat = FlatWeights([nn.ModuleDict({"circuit": each}) for each in layers], ["circuit"])
    rows = x.shape[1]
    context = Context(range(len(layers)), rows, flat.to_grad, helper, rows, 3, training=True)
    x = x.detach().requires_grad_()
    out = circuits.Circuits(layers, context, 0)(x.flatten(0, 1)).view_as(grad)
    out.backward(grad)
    return [
        (
            out[n, :, : layer.output_size],
            x.grad[n, :, : layer.input_size],
            *(each.grad.clone() for each in layer.weights),
        )
        for n, layer in enumerate(layers)
    ]


def test_the_fused_piece_takes_any_circuit():
    layers, x, grad = layers_and_batch(20)
    expected = list(map(alone, layers, x, grad, strict=True))
    torch.testing.assert_close(fused(layers, x, grad), expected, atol=0, rtol=0)
    assert not circuits.Circuits.accepts(PhotonicLayer.from_merlin(random_layer(6)))  # amplitudes


@pytest.mark.parametrize("rows", [9, 50])
def test_the_helper_changes_no_bit(rows, monkeypatch):
    arguments = layers_and_batch(rows, Noise(0.8, 0.1, 100))
    expected = fused(*arguments)
    for module in circuits, threads:
        monkeypatch.setattr(module, "WORTH_A_THREAD", 1)
    with ThreadPoolExecutor(1) as helper:
        torch.testing.assert_close(fused(*arguments, helper), expected, atol=0, rtol=0)


@pytest.mark.slow
def test_the_cuda_piece_takes_any_circuit():
    pytest.importorskip("triton")
    from photonas.engines.cuda.circuits import Circuits

    class Member:
        def __init__(self, layer):
            self.network, self.generator = SimpleNamespace(circuit=layer.to(device)), None

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    layers, x, grad = layers_and_batch(3)
    expected = list(map(alone, layers, x, grad, strict=True))
    members = {Member(layer): n for n, layer in enumerate(layers)}
    piece, x, grad = Circuits(list(members), 3, device), x.to(device), grad.to(device)
    with torch.no_grad():
        phases = {m: x[n, :, : layers[n].input_size] for m, n in members.items()}
        outputs, _ = piece.forward(phases, keep=True)
        grads = {m: grad[n, :, : layers[n].output_size] for m, n in members.items()}
        phase_grads, weight_grads = piece.backward(grads)
    found = [(outputs[m], phase_grads[m], *weight_grads[m].values()) for m in members]
    torch.testing.assert_close(found, expected, atol=2e-5, rtol=0, check_device=False)
