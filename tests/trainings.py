"""Small models and data, for the tests of the training loop."""

import math
from functools import partial

import numpy as np
import torch
from helpers import DIGITS_GENOME
from torch import nn

from photonas import PAPER_SPACE, Noise, PhaseEncoder
from photonas.data.samples import Samples
from photonas.families import loop
from photonas.families.genes import Genes
from photonas.families.job import Job, Outcome
from photonas.networks.blueprint import Blueprint, Shape

DIGITS, TABLE = Shape((8, 8, 1), 8, 10), Shape((21,), 8, 3)


def blueprint(shape=DIGITS, variant="hybrid", noise=Noise(), encoder=None, **changes):  # noqa: B008
    genes = Genes.parse(DIGITS_GENOME | changes).canonical(shape.sample)
    encoder = encoder or partial(PhaseEncoder, squash=genes.phase_activation)
    return Blueprint(genes, shape, encoder, variant, noise)


def random_genome(seed):
    rng = np.random.default_rng(seed)
    return {
        name: gene.options[rng.integers(len(gene.options))] for name, gene in PAPER_SPACE.items()
    }


def samples(shape, count, seed=0):
    """Classes that the principal components give away, so that there is something to learn."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((count, *shape.sample), np.float32)
    components = rng.standard_normal((count, shape.components), np.float32)
    return Samples("train", shape, X, components, components[:, : shape.classes].argmax(1))


def job(model, epochs=2, rows=100, **options):
    data = samples(model.shape, rows + 40).rows
    return Job(model, data[:rows], data[rows:], epochs, seed=0, keep=True, **options)


def train(*jobs, device="cpu"):
    return loop.train(jobs, [Outcome() for _ in jobs], device=device)


def assert_identical(first, second):
    assert (first.curve, first.train_loss, first.error) == (second.curve, second.train_loss, None)
    assert first.weights.keys() == second.weights.keys() != set()
    for name, array in first.weights.items():
        np.testing.assert_array_equal(array, second.weights[name], name)


class Sine(nn.Module):
    """An encoder that nothing fuses, with random draws and a buffer of its own."""

    def __init__(self, features, scale_init, bias):
        super().__init__()
        self.mix = nn.Sequential(nn.Linear(features, features, bias=bias), nn.BatchNorm1d(features))
        self.dropout = nn.Dropout(0.1 if scale_init < 1 else 0)

    def forward(self, x):
        return math.pi * torch.sin(self.dropout(self.mix(x))) ** 2
