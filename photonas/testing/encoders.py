"""The check of a phase encoder."""

import pickle

import cloudpickle

from photonas import api
from photonas.contracts import (
    EncoderFactory,
)
from photonas.draws import own_draws
from photonas.testing.common import GENOME, NAME, Offer, blobs, require, small_run


def check_encoder(make: EncoderFactory) -> None:
    """It reaches a worker, and makes modules that are repeatable, can be saved, and train."""
    try:
        make = pickle.loads(cloudpickle.dumps(make))
    except Exception as error:
        raise AssertionError(f"It cannot be pickled for a worker: {error}") from error
    with own_draws(0):
        for features, scale_init, bias in ((1, 0.3, False), (8, 1.5, True)):
            _check_module(make, features, scale_init, bias)
    genome = GENOME | {"phase_activation": NAME}
    with small_run(api.train, blobs(4), Offer(encoder=make), genome=genome):
        pass


def _check_module(make: EncoderFactory, features: int, scale_init: float, bias: bool) -> None:
    import torch

    modules = []
    for seed in (0, 0, 1):
        with own_draws(seed):
            modules.append(make(features, scale_init, bias))
        require(isinstance(modules[-1], torch.nn.Module), "It must return a torch module.")
    module, twin, other = (each.eval() for each in modules)
    shared = set(map(id, module.parameters())) & set(map(id, twin.parameters()))
    require(not shared, "Two modules share weights, so candidates would train each other.")

    x = torch.linspace(-3, 3, 12 * features).reshape(12, features)
    given = x.clone()
    with torch.no_grad():
        phases = module(given)
        require(torch.equal(given, x), "It changes its input in place.")
        require(phases.shape == x.shape, f"It maps {tuple(x.shape)} to {tuple(phases.shape)}.")
        require(module(100 * x).isfinite().all(), "Some inputs give NaN or infinite phases.")
        require(torch.equal(module(x), phases), "It is random in evaluation mode.")
        require(torch.equal(twin(x), phases), "Its weights must follow torch's seed alone.")
        alone = torch.cat([module(row[None]) for row in x])
        require(torch.allclose(alone, phases, atol=1e-5), "A row's phases depend on its batch.")
        other.load_state_dict(module.state_dict())
        require(torch.equal(other(x), phases), "Its state_dict lacks some state: use a buffer.")

    phases = module.train()(x.requires_grad_())
    if phases.requires_grad:
        (phases * torch.randn_like(phases)).sum().backward()
    reached = x.grad is not None and x.grad.isfinite().all() and x.grad.any()
    require(reached, "No finite gradient reaches its input, so the layers before it cannot learn.")
