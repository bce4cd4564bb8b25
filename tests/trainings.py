"""Small models and data, for the tests of the training loop."""

import math
from functools import partial

import numpy as np
import torch
from helpers import DIGITS_GENOME
from torch import nn

from photonas import PAPER_SPACE, Hybrid, Noise, PhaseEncoder, Problem
from photonas.data.samples import Samples, Shape
from photonas.families import fitting
from photonas.families.job import Job, Outcome
from photonas.qpu import IdealQpu
from photonas.tasks.classification import Classification
from photonas.tasks.lookup import all_metrics
from photonas.tasks.regression import Regression

DIGITS, TABLE = Shape((8, 8, 1), 8), Shape((21,), 8)
METRICS = all_metrics({})
NUMBER = Regression(10.0, 2.0)


def problem(shape=DIGITS, task=None, encoder=None):
    task = task or Classification(range(10 if shape == DIGITS else 3))
    squashes = PAPER_SPACE["phase_activation"].options
    encoders = {name: encoder or partial(PhaseEncoder, squash=name) for name in squashes}
    metric = task.metrics[task.paper_metric]
    return Problem(task, shape, 100, 8, encoders, metric, "paper", IdealQpu("ideal", None))


def candidate(shape=DIGITS, family=Hybrid, noise=Noise(), encoder=None, task=None, **changes):  # noqa: B008
    return family(DIGITS_GENOME | changes, problem(shape, task, encoder)).under(noise)


def random_genome(seed):
    rng = np.random.default_rng(seed)
    return {
        name: gene.options[rng.integers(len(gene.options))] for name, gene in PAPER_SPACE.items()
    }


def samples(model, count, seed=0):
    """Targets that the principal components give away, so that there is something to learn."""
    rng, shape = np.random.default_rng(seed), model.shape
    X = rng.standard_normal((count, *shape.sample), np.float32)
    components = rng.standard_normal((count, shape.components), np.float32)
    targets = model.task.predictions(components[:, : model.task.outputs]).values
    return Samples("train", shape, X, components, targets)


def job(model, epochs=2, rows=100, metric=None, **options):
    data, metric = samples(model, rows + 40).rows, METRICS[metric or model.task.paper_metric]
    return Job(model, data[:rows], data[rows:], epochs, 0, metric, keep=True, **options)


def train(*jobs, engine="cpu"):
    return fitting.fit(jobs, [Outcome() for _ in jobs], engine=engine)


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
