"""Seeded random MerLin layers, over every element, space and measurement."""

import math
import random

import merlin
import numpy as np
import perceval as pcvl
import torch
from scipy.stats import unitary_group

SPACES = "unbunched", "fock", "dual_rail"
MEASUREMENTS = "probs", "mode_expectations", "amplitudes"


def random_circuit(rng, modes, inputs=True):
    """Its parameters start with w, v, x and y, and some are used twice."""
    circuit, made = pcvl.Circuit(modes), []

    def parameter(prefix):
        made.append(pcvl.P(f"{prefix}{len(made)}"))
        return made[-1]

    def angle():
        prefix = rng.choice("wvxy--" if inputs else "wv--")
        return rng.uniform(0, 2 * math.pi) if prefix == "-" else parameter(prefix)

    def haar(width):
        return pcvl.Unitary(pcvl.Matrix(unitary_group.rvs(width, random_state=rng.randrange(999))))

    if rng.random() < 0.5:
        circuit.add(0, haar(modes))
    for _ in range(rng.randint(2 * modes, 4 * modes)):
        top = rng.randrange(modes - 1)
        width = rng.randint(2, modes - top)
        kind = rng.choice(["PS", "again", "BS", "BS", "BS", "cell", "PERM", "U", "barrier"])
        if kind == "PS" or kind == "again":
            phi = rng.choice(made) if kind == "again" and made else angle()
            circuit.add(rng.randrange(modes), pcvl.PS(phi))
        elif kind == "BS":
            names = rng.sample(["theta", "phi_tl", "phi_bl", "phi_tr", "phi_br"], rng.randint(0, 5))
            make = rng.choice([pcvl.BS.Rx, pcvl.BS.Ry, pcvl.BS.H])
            circuit.add(top, make(**{name: angle() for name in names}))
        elif kind == "cell":
            circuit.add(top, pcvl.BS() // pcvl.PS(angle()) // pcvl.BS() // pcvl.PS(angle()))
        elif kind == "PERM":
            circuit.add(top, pcvl.PERM(rng.sample(range(width), width)))
        elif kind == "U":
            circuit.add(top, haar(width))
        else:
            circuit.barrier()
    # These make sure that every prefix exists, and that the outputs depend on it.
    circuit.add(0, haar(modes))
    for prefix in "wvxy" if inputs else "wv":
        circuit.add(rng.randrange(modes), pcvl.PS(parameter(prefix))).add(0, haar(modes))
    return circuit


def random_state(rng, space, modes):
    if space == "dual_rail":
        return [count for _ in range(modes // 2) for count in rng.sample([0, 1], 2)]
    pick = rng.choices if space == "fock" else rng.sample
    sources = pick(range(modes), k=rng.randint(1, 4 if space == "fock" else modes - 1))
    return np.bincount(sources, minlength=modes).tolist()


def random_layer(seed, inputs=True, dtype=torch.float32, **options):
    """Nine seeds in a row cover each space with each measurement."""
    rng, space = random.Random(seed), SPACES[seed % 3]
    torch.manual_seed(seed)
    modes = rng.choice([2, 4, 6]) if space == "dual_rail" else rng.randint(2, 6)
    strategy = getattr(merlin.MeasurementStrategy, MEASUREMENTS[seed // 3 % 3])
    return merlin.QuantumLayer(
        circuit=random_circuit(rng, modes, inputs),
        input_state=random_state(rng, space, modes),
        trainable_parameters=["w", "v"],
        input_parameters=["y", "x"] if inputs else [],
        measurement_strategy=strategy(merlin.ComputationSpace.coerce(space)),
        dtype=dtype,
        **options,
    )


def results(layer, *inputs):
    """The output, and the gradients of a fixed random sum of it: the inputs', then the weights'."""
    inputs = [each.detach().requires_grad_() for each in inputs]
    out = layer(*inputs)
    grad = torch.randn(out.shape, dtype=out.dtype, generator=torch.Generator().manual_seed(0))
    wanted = [*inputs, *(each for _, each in sorted(layer.named_parameters()))]
    grads = torch.autograd.grad(out, wanted, grad.to(out.device), materialize_grads=True)
    return [out.detach(), *grads]


def assert_alike(ours, theirs, tolerance=1e-5):
    """Values within the tolerance and gradients within ten times that, relative to their norms."""
    assert [(a.shape, a.dtype) for a in ours] == [(b.shape, b.dtype) for b in theirs]
    assert (ours[0] - theirs[0]).norm() <= tolerance * theirs[0].norm()
    grads, expected = (torch.cat([g.flatten() for g in each[1:]]) for each in (ours, theirs))
    assert (grads - expected).norm() <= 10 * tolerance * expected.norm()
