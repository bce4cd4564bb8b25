"""The fused pieces against plain torch, and what a stack must not change."""

import copy
import math
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import MNIST_GENOME
from torch import nn
from trainings import (
    DIGITS,
    NUMBER,
    TABLE,
    Sine,
    assert_identical,
    candidate,
    job,
    random_genome,
    samples,
    train,
)

from photonas import PAPER_SPACE, Classical, Noise
from photonas.data.samples import Shape
from photonas.engines import batches, schedules
from photonas.engines.choice import Engine
from photonas.engines.fused import conv
from photonas.engines.fused.stack import FusedStack, layout
from photonas.engines.genes import TrainingGenes
from photonas.engines.stack import Trainee
from photonas.evaluation.ladder import CircuitAlone, WithFrontEnd, WithMlps
from photonas.families import fitting
from photonas.families.hybrid import Frozen
from photonas.families.job import Outcome
from photonas.networks.network import MLP, count_parameters


def is_fused_whole(network):
    return all(piece for _, piece in layout(network))


def stack_of(network, model, rows):
    return FusedStack([Trainee(network, model.training, 0)], model.task, model.shape, rows)


def test_parameter_counts_of_the_papers_genomes():
    mnist = candidate(Shape((28, 28, 1), 16), task=candidate().task, **MNIST_GENOME, inputs=16)
    assert [count_parameters(b.network({})) for b in (candidate(), mnist)] == [11_690, 11_770]


def test_genomes_that_build_the_same_model_are_one_candidate():
    def key(**changes):
        return candidate(**changes).key

    assert key(pre_width=128, pre_bn=True) == key()
    assert key(q_output_size=None) == key(q_output_size=8)
    assert key(q_output_size=128) == key(q_output_size=126) != key()
    assert key(clf_depth=1, clf_dropout=0.3) == key(clf_depth=1, clf_width=256)
    assert key(pre_depth=1, pre_width=128) != key(pre_depth=1)
    assert key(family=Classical, phase_bias=False) == key(family=Classical, phase_bias=True)


def test_the_description_counts_the_parameters_that_torch_does():
    for shape in (DIGITS, TABLE):
        model = candidate(shape, Classical, pre_depth=2, pre_bn=True, q_bn=True)
        assert model.parameters() == count_parameters(model.network({}))
    for scales in ("trained", "relevance"):
        model = candidate(TABLE, Classical, feature_scales=scales, waves=3, pca=False)
        assert model.parameters() == count_parameters(model.network({}))


NO_DROPOUT = {"pre_dropout": 0.0, "clf_dropout": 0.0}
MODELS = {
    **{f"random {n}": candidate(**random_genome(n) | NO_DROPOUT) for n in range(10)},
    "table": candidate(TABLE, dense_width=20, q_bn=True, label_smoothing=0.1),
    "sines of scaled features": candidate(
        TABLE, feature_scales="trained", waves=7, dense_depth=2, dense_activation="sine", pca=False
    ),
    "sines and no hidden layer": candidate(TABLE, waves=2, dense_depth=0),
    "odd colour images": candidate(Shape((15, 22, 3), 8), pool_size=2),
    "wide and unpooled": candidate(Shape((12, 12, 1), 8), conv_channels=48, pool_size=3),
    "three blocks": candidate(Shape((14, 14, 1), 8), conv_blocks=3),
    "two convolutions a block": candidate(Shape((15, 22, 3), 8), conv_blocks=3, conv_depth=2),
    "channels that are not fused": candidate(conv_channels=5),
    "odd widths": candidate(pre_depth=2, pre_width=7, pre_bn=True, clf_width=33, **NO_DROPOUT),
    "circuit genes": candidate(modes=6, photons=2, uploads=2, noise=Noise(hom=0.8)),
    "plugin encoder": candidate(encoder=Sine),
    "regression": candidate(TABLE, task=NUMBER),
    "regression by the circuit alone": candidate(TABLE, CircuitAlone, task=NUMBER),
    **{
        family.__name__: candidate(family=family)
        for family in (Frozen, Classical, CircuitAlone, WithMlps, WithFrontEnd)
    },
}


@pytest.mark.parametrize("rows", [16, 37])
@pytest.mark.parametrize("name", MODELS)
def test_fused_stages_match_plain_torch(name, rows):
    assert_matches_torch(MODELS[name], MODELS[name].network({}), rows)


ODD_HEADS = {
    "two activations": ([nn.ReLU(), nn.Tanh()], True),
    "two norms": ([nn.BatchNorm1d(9), nn.BatchNorm1d(9)], True),
    "a norm and an activation after dropout": ([nn.Dropout(0), nn.BatchNorm1d(9), nn.SiLU()], True),
    "an approximate GELU": ([nn.GELU("tanh")], False),
    "another momentum": ([nn.BatchNorm1d(9, momentum=0.5)], False),
    "a norm without weights": ([nn.BatchNorm1d(9, affine=False)], False),
    "an unknown activation": ([nn.ELU()], False),
}


@pytest.mark.parametrize(("layers", "fused"), ODD_HEADS.values(), ids=ODD_HEADS)
def test_a_fused_piece_accepts_only_what_it_computes_exactly(layers, fused):
    model = candidate(TABLE, q_output_size=16)
    network = model.network({})
    network.head = MLP(nn.Linear(16, 9), *layers, nn.Linear(9, 3))
    assert is_fused_whole(network) == fused
    assert_matches_torch(model, network, 16)


def test_a_weight_that_is_used_twice_is_left_to_plain_torch():
    model, shared = candidate(TABLE, q_output_size=16), nn.Linear(16, 16)
    network = model.network({})
    network.head = MLP(shared, nn.ReLU(), shared, nn.Linear(16, 3))
    stack = Engine("cpu").stack([Trainee(network, model.training, 0)], model.task, TABLE, 16)
    assert not isinstance(stack, FusedStack)


@pytest.mark.parametrize("task", [None, NUMBER])
def test_the_fused_engine_follows_the_plain_one(task):
    model = candidate(TABLE, task=task, clf_bn=False, weight_decay=1e-3, grad_clip=0.5, augment=1.0)
    work = job(model, epochs=3, metric=None if task else "balanced_accuracy")
    [fused], [plain] = train(work), train(work, engine="torch")
    assert fused.train_loss == pytest.approx(plain.train_loss, rel=1e-4)
    assert fused.validation_loss == pytest.approx(plain.validation_loss, rel=1e-3)
    assert fused.survival == pytest.approx(plain.survival, rel=1e-3)
    paused = train(replace(work, stop=1), engine="torch")
    assert_identical(fitting.fit([work], paused, engine="torch")[0], plain)


def assert_matches_torch(model, fused, rows):
    with torch.no_grad():  # BatchNorm starts at γ = 1 and β = 0, which would hide mistakes
        for module in fused.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d) and module.affine:
                module.weight.copy_(torch.linspace(-1.01, 1.5, module.num_features))
                module.bias.copy_(torch.linspace(0.3, -0.3, module.num_features))
    plain = copy.deepcopy(fused).double()
    data = samples(model, rows)
    X, components = torch.from_numpy(data.X), torch.from_numpy(data.components)
    targets, weights, losses = (
        model.task.loss_targets(data.y),
        np.linspace(0.5, 2, rows),
        np.zeros(1),
    )

    stack = stack_of(fused, model, rows)
    stack.differentiate(batches.Batch(X, components, targets, weights), 0, losses)
    outputs = plain(X.double(), components.double())
    each = model.task.loss(outputs, torch.from_numpy(targets), model.genes.label_smoothing)
    loss = (each * torch.from_numpy(weights)).mean()
    loss.backward()

    assert losses[0] / rows == pytest.approx(loss.item(), rel=1e-5)
    trainable = {name: p.grad for name, p in plain.named_parameters() if p.requires_grad}
    largest = max(grad.norm() for grad in trainable.values())
    for part, grad in trainable.items():
        error = (fused.get_parameter(part).grad - grad).norm()
        # A bias just before BatchNorm has no gradient, and gets float32's rounding instead.
        assert error < 1e-3 * (grad.norm() + largest * (0.01 if grad.norm() > 1e-10 else 1)), part
    for part, statistics in plain.named_buffers():
        if statistics.is_floating_point():
            torch.testing.assert_close(fused.get_buffer(part), statistics.float())
    expected = plain.eval()(X.double(), components.double()).detach()
    np.testing.assert_allclose(stack.infer(X, components, 0)[0][0], expected, atol=1e-4)


def test_a_second_thread_changes_no_bit(monkeypatch):
    threads, products = set(), conv.kernels.products

    def noting(*arguments):
        threads.add(threading.get_ident())
        products(*arguments)

    monkeypatch.setattr(conv, "SHARED", 0)
    monkeypatch.setattr(conv.kernels, "products", noting)
    shape = Shape((14, 14, 1), 8)
    jobs = [job(candidate(shape, conv_blocks=n, conv_depth=4 - n, batch_size=37)) for n in (2, 3)]
    helped = fitting.fit(jobs, [Outcome(), Outcome()], spare_core=True)
    assert len(threads) == 2
    for pair in zip(helped, train(*jobs), strict=True):
        assert_identical(*pair)


def test_the_papers_space_is_fused_whole():
    assert all(is_fused_whole(MODELS[f"random {n}"].network({})) for n in range(10))
    assert not is_fused_whole(MODELS["plugin encoder"].network({}))


def test_dropout_drops_its_share_anew_each_step_and_is_differentiated():
    model = candidate(clf_depth=2, clf_width=256, clf_bn=False, clf_dropout=0.3)
    network = model.network({})
    stack, data = stack_of(network, model, 16), samples(model, 16)
    X, components = torch.from_numpy(data.X), torch.from_numpy(data.components)
    with torch.no_grad():  # every hidden unit is SiLU(20) = 20, and logit 0 is their mean
        for layer, weight, bias in ((network.head[0], 0, 20), (network.head[-1], 1 / 256, 0)):
            layer.weight.fill_(weight)
            layer.bias.fill_(bias)

    def logits_at(step):
        stack._begin(16, step, True)
        return stack.network.forward(X, components)

    means = torch.cat([logits_at(step)[:, 0] for step in range(100)]).detach()
    assert means.mean() == pytest.approx(20, abs=0.1)
    assert means.std() == pytest.approx(20 * math.sqrt(0.3 / 0.7 / 256), rel=0.1)
    assert stack.infer(X, components, 0)[0] == pytest.approx(20)
    logits = logits_at(7)
    logits[:, 0].sum().backward()
    assert 20 * network.head[0].bias.grad.sum() == pytest.approx(
        logits[:, 0].sum().item(), rel=1e-4
    )


def torch_schedule(kind, optimiser, lr, epochs, steps):
    options = torch.optim.lr_scheduler
    return {
        "constant": lambda: options.ConstantLR(optimiser, 1.0),
        "cosine": lambda: options.CosineAnnealingLR(optimiser, epochs),
        "onecycle": lambda: options.OneCycleLR(optimiser, lr, epochs * steps),
        "plateau": lambda: options.ReduceLROnPlateau(optimiser),
    }[kind]()


@pytest.mark.parametrize("kind", PAPER_SPACE["lr_schedule"].options)
def test_schedules_match_torch(kind):
    genes, losses = candidate(lr_schedule=kind).genes, [1 / (1 + min(e, 5)) for e in range(40)]
    optimiser = torch.optim.Adam([torch.zeros(1)], genes.lr)
    schedule, group = torch_schedule(kind, optimiser, genes.lr, 40, 3), optimiser.param_groups[0]
    for epoch in range(40):
        for rates in schedules.rates(genes, losses[:epoch], 40, 3):
            assert rates == pytest.approx([group["lr"], group["betas"][0]])
            optimiser.step()
            if kind == "onecycle":
                schedule.step()
        if kind != "onecycle":
            schedule.step(*[losses[epoch]] * (kind == "plateau"))


def test_swap_noise_gives_that_share_of_cells_another_value_of_their_column():
    table = np.arange(5000, dtype=np.float32).reshape(1000, 5)
    noisy = table.copy()
    batches.add_noise(noisy, TrainingGenes(swap_noise=0.2), np.random.default_rng(0))
    assert np.array_equal(noisy % 5, table % 5)
    assert (noisy != table).mean(0) == pytest.approx([0.2] * 5, abs=0.04)


@pytest.mark.parametrize("grad_clip", [0.5, None])
def test_the_loop_follows_a_plain_torch_loop(grad_clip):
    model = candidate(
        TABLE, clf_bn=False, lr_schedule="onecycle", weight_decay=1e-3, grad_clip=grad_clip
    )
    work = job(model, epochs=3, rows=65)
    [outcome] = train(work)
    network = model.network({}, work.weights_seed)
    optimiser = torch.optim.Adam(network.parameters(), model.genes.lr, weight_decay=1e-3)
    schedule = torch_schedule(
        "onecycle", optimiser, model.genes.lr, 3, 4
    )  # the 65th row is left out
    for epoch in range(3):
        losses = []
        stream = batches.epoch(
            work.train, work.train.y, np.ones(65), 16, model.training, (work.seed, epoch)
        )
        for X, components, labels, _ in stream:
            optimiser.zero_grad()
            losses.append(
                nn.functional.cross_entropy(network(X, components), torch.from_numpy(labels))
            )
            losses[-1].backward()
            nn.utils.clip_grad_norm_(network.parameters(), grad_clip or math.inf)
            optimiser.step()
            schedule.step()
        assert outcome.train_loss[epoch] == pytest.approx(
            torch.stack(losses).mean().item(), rel=1e-4
        )
    for name, weights in network.named_parameters():
        np.testing.assert_allclose(outcome.weights[name], weights.detach(), atol=2e-4, err_msg=name)


def test_a_candidate_learns_the_same_alone_as_in_a_stack():
    changes = [random_genome(n) | {"batch_size": 16} for n in range(5)]
    changes += [
        {"conv_channels": 32, "pool_size": 2},
        {"inputs": 5},
        {"encoder": Sine, "phase_scale_init": 0.5},
    ]
    changes += [{"modes": 12, "photons": 2, "noise": Noise(0.85, 0.02, 100)}]
    jobs = [job(candidate(**each)) for each in changes]
    for together, work in zip(train(*jobs), jobs, strict=True):
        assert_identical(together, train(work)[0])


def test_a_nan_leaves_its_neighbours_untouched():
    jobs = [job(candidate(lr=lr, grad_clip=None)) for lr in (1e-3, 1e30, 2e-3)]
    first, diverged, last = train(*jobs)
    assert "NaN" in diverged.error
    assert_identical(first, train(jobs[0])[0])
    assert_identical(last, train(jobs[2])[0])


@pytest.mark.parametrize("encoder", [None, Sine])
def test_a_pause_changes_nothing(encoder, tmp_path):
    model = candidate(
        encoder=encoder,
        phase_scale_init=0.5,
        clf_dropout=0.2,
        augment=1.0,
        noise=Noise(1, 0.02, 100),
    )
    work = job(model, epochs=4)
    [paused] = train(replace(work, stop=1))
    paused.save(tmp_path / "checkpoint")
    [resumed] = fitting.fit([work], [Outcome.load(tmp_path / "checkpoint")[0]])
    assert len(paused.curve) == 1
    assert_identical(resumed, train(work)[0])


def test_it_learns_and_a_frozen_circuit_stays_put():
    work = job(candidate(TABLE, family=Frozen), epochs=15, rows=300)
    [outcome] = train(work)
    start = work.candidate.network({}, work.weights_seed)
    assert outcome.curve[-1] > 0.8
    np.testing.assert_array_equal(outcome.weights["circuit.LI_simple"], start.circuit.LI_simple)


def test_training_leaves_torchs_state_as_it_was():
    before = torch.get_rng_state(), torch.get_num_threads()
    train(job(candidate()))
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]
