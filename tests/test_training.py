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
    TABLE,
    Sine,
    assert_identical,
    blueprint,
    job,
    random_genome,
    samples,
    train,
)

from photonas import PAPER_SPACE, Noise
from photonas.engines import batches, schedules
from photonas.engines.fused import conv
from photonas.engines.fused.stack import Stack, layout, stackable
from photonas.families import loop
from photonas.families.job import Outcome
from photonas.networks.blueprint import Shape
from photonas.networks.network import count_parameters


def test_parameter_counts_of_the_papers_genomes():
    mnist = blueprint(Shape((28, 28, 1), 16, 10), **MNIST_GENOME, inputs=16)
    assert [count_parameters(loop.restore(b, {})) for b in (blueprint(), mnist)] == [11_690, 11_770]


def test_genomes_that_build_the_same_model_are_one_candidate():
    assert blueprint(pre_width=128, pre_bn=True) == blueprint()
    assert blueprint(q_output_size=None) == blueprint(q_output_size=8)
    assert blueprint(q_output_size=128) == blueprint(q_output_size=126) != blueprint()
    assert blueprint(clf_depth=1, clf_dropout=0.3) == blueprint(clf_depth=1, clf_width=256)
    assert blueprint(pre_depth=1, pre_width=128) != blueprint(pre_depth=1)


NO_DROPOUT = {"pre_dropout": 0.0, "clf_dropout": 0.0}
MODELS = {
    **{f"random {n}": blueprint(**random_genome(n) | NO_DROPOUT) for n in range(10)},
    "table": blueprint(TABLE, dense_width=20, q_bn=True, label_smoothing=0.1),
    "odd colour images": blueprint(Shape((15, 22, 3), 8, 4), pool_size=2),
    "wide and unpooled": blueprint(Shape((12, 12, 1), 8, 4), conv_channels=48, pool_size=3),
    "three blocks": blueprint(Shape((14, 14, 1), 8, 4), conv_blocks=3),
    "channels that are not fused": blueprint(conv_channels=5),
    "odd widths": blueprint(pre_depth=2, pre_width=7, pre_bn=True, clf_width=33, **NO_DROPOUT),
    "circuit genes": blueprint(modes=6, photons=2, uploads=2, noise=Noise(hom=0.8)),
    "plugin encoder": blueprint(encoder=Sine),
    **{
        v: blueprint(variant=v)
        for v in ("frozen", "classical", "circuit-alone", "with-mlp", "with-front-end")
    },
}


@pytest.mark.parametrize("rows", [16, 37])
@pytest.mark.parametrize("name", MODELS)
def test_fused_stages_match_plain_torch(name, rows):
    model = MODELS[name]
    fused = loop.restore(model, {})
    with torch.no_grad():  # BatchNorm starts at γ = 1 and β = 0, which would hide mistakes
        for module in fused.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.weight.copy_(torch.linspace(-1.01, 1.5, module.num_features))
                module.bias.copy_(torch.linspace(0.3, -0.3, module.num_features))
    plain = copy.deepcopy(fused).double()
    data = samples(model.shape, rows)
    X, components = torch.from_numpy(data.X), torch.from_numpy(data.components)
    class_weights, losses = np.linspace(0.5, 2, model.shape.classes), np.zeros(1)

    stack = Stack([fused], [model.genes], [0], model.shape, rows)
    stack.differentiate(X, components, data.y, class_weights, 0, losses)
    logits = plain(X.double(), components.double())
    each = nn.functional.cross_entropy(
        logits,
        torch.from_numpy(data.y),
        reduction="none",
        label_smoothing=model.genes.label_smoothing,
    )
    loss = (each * torch.from_numpy(class_weights[data.y])).mean()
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
    shape = Shape((14, 14, 1), 8, 4)
    jobs = [job(blueprint(shape, conv_blocks=n, batch_size=37)) for n in (2, 3)]
    helped = loop.train(jobs, [Outcome(), Outcome()], spare_core=True)
    assert len(threads) == 2
    for pair in zip(helped, train(*jobs), strict=True):
        assert_identical(*pair)


def test_the_papers_space_is_fused_whole():
    assert all(stackable(layout(loop.restore(MODELS[f"random {n}"], {}))) for n in range(10))
    assert not stackable(layout(loop.restore(MODELS["plugin encoder"], {})))


def test_dropout_drops_its_share_anew_each_step_and_is_differentiated():
    model = blueprint(clf_depth=2, clf_width=256, clf_bn=False, clf_dropout=0.3)
    network = loop.restore(model, {})
    stack, data = Stack([network], [model.genes], [0], DIGITS, 16), samples(DIGITS, 16)
    X, components = torch.from_numpy(data.X), torch.from_numpy(data.components)
    with torch.no_grad():  # every hidden unit is SiLU(20) = 20, and logit 0 is their mean
        for layer, weight, bias in ((network.head[0], 0, 20), (network.head[-1], 1 / 256, 0)):
            layer.weight.fill_(weight)
            layer.bias.fill_(bias)
    means = torch.cat(
        [stack._logits(X, components, step, True)[:, 0] for step in range(100)]
    ).detach()
    assert means.mean() == pytest.approx(20, abs=0.1)
    assert means.std() == pytest.approx(20 * math.sqrt(0.3 / 0.7 / 256), rel=0.1)
    assert stack.infer(X, components, 0)[0] == pytest.approx(20)
    logits = stack._logits(X, components, 7, True)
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
    genes, losses = blueprint(lr_schedule=kind).genes, [1 / (1 + min(e, 5)) for e in range(40)]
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


@pytest.mark.parametrize("grad_clip", [0.5, None])
def test_the_loop_follows_a_plain_torch_loop(grad_clip):
    model = blueprint(
        TABLE, clf_bn=False, lr_schedule="onecycle", weight_decay=1e-3, grad_clip=grad_clip
    )
    work = job(model, epochs=3, rows=65)
    [outcome] = train(work)
    network = loop.restore(model, {}, work.weights_seed)
    optimiser = torch.optim.Adam(network.parameters(), model.genes.lr, weight_decay=1e-3)
    schedule = torch_schedule(
        "onecycle", optimiser, model.genes.lr, 3, 4
    )  # the 65th row is left out
    for epoch in range(3):
        losses = []
        for X, components, labels in batches.epoch(work.train, 16, 0, work.seed, epoch):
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
    jobs = [job(blueprint(**each)) for each in changes]
    for together, work in zip(train(*jobs), jobs, strict=True):
        assert_identical(together, train(work)[0])


def test_a_nan_leaves_its_neighbours_untouched():
    jobs = [job(blueprint(lr=lr, grad_clip=None)) for lr in (1e-3, 1e30, 2e-3)]
    first, diverged, last = train(*jobs)
    assert "NaN" in diverged.error
    assert_identical(first, train(jobs[0])[0])
    assert_identical(last, train(jobs[2])[0])


@pytest.mark.parametrize("encoder", [None, Sine])
def test_a_pause_changes_nothing(encoder, tmp_path):
    model = blueprint(
        encoder=encoder,
        phase_scale_init=0.5,
        clf_dropout=0.2,
        augment=1.0,
        noise=Noise(1, 0.02, 100),
    )
    work = job(model, epochs=4)
    [paused] = train(replace(work, stop=1))
    paused.save(tmp_path / "checkpoint", work.key)
    [resumed] = loop.train([work], [Outcome.load(tmp_path / "checkpoint")[0]])
    assert len(paused.curve) == 1
    assert_identical(resumed, train(work)[0])


def test_it_learns_and_a_frozen_circuit_stays_put():
    work = job(blueprint(TABLE, variant="frozen"), epochs=15, rows=300)
    [outcome] = train(work)
    start = loop.restore(work.blueprint, {}, work.weights_seed)
    assert outcome.curve[-1] > 0.8
    np.testing.assert_array_equal(outcome.weights["circuit.LI_simple"], start.circuit.LI_simple)


def test_training_leaves_torchs_state_as_it_was():
    before = torch.get_rng_state(), torch.get_num_threads()
    train(job(blueprint()))
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]
