"""The peer: the paper's study on MerLin's layer, with plain PyTorch and Optuna.

It is written as a careful user would: one single-threaded process per core, fused Adam, `foreach`
clipping, channels-last images, no second training of a repeated genome, and the allocator settings
of our own workers. It borrows only photonas's sampler, so that both sides breed alike.

    python benchmarks/baseline.py    # the whole Digits study; prints JSON
"""

import json
import math
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import merlin
import numpy as np
import optuna
import torch
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from photonas import PAPER_SPACE, GroupedGASampler

ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU, "gelu": nn.GELU, "tanh": nn.Tanh}
PHASES = {
    "sigmoid": lambda u: math.pi * torch.sigmoid(u),
    "tanh": lambda u: math.pi / 2 * (torch.tanh(u) + 1),
    "clamp": lambda u: u.clamp(0, math.pi),
}


def mlp(size, hidden, outputs, genome, part):
    layers = []
    for _ in range(hidden):
        width = genome[f"{part}_width"]
        layers.append(nn.Linear(size, width))
        if part == "clf" and genome["clf_bn"]:
            layers.append(nn.BatchNorm1d(width))
        layers.append(ACTIVATIONS[genome[f"{part}_activation"]]())
        layers.append(nn.Dropout(genome[f"{part}_dropout"]))
        size = width
    if part == "pre" and hidden and genome["pre_bn"]:
        layers.append(nn.BatchNorm1d(size))
    return nn.Sequential(*layers, nn.Linear(size, outputs))


class Model(nn.Module):
    def __init__(self, genome, d):
        super().__init__()
        blocks = []
        for before, after in ((1, 16), (16, 32)):
            conv = nn.Conv2d(before, after, 3, padding=1)
            blocks += [conv, nn.ReLU(), nn.BatchNorm2d(after), nn.MaxPool2d(2)]
        self.conv = nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, d))
        self.norm = nn.BatchNorm1d(d)
        self.fuse = nn.Sequential(nn.Linear(2 * d, d), nn.SiLU())
        self.pre = mlp(d, genome["pre_depth"], d, genome, "pre")
        self.scale = nn.Parameter(torch.full((d,), genome["phase_scale_init"]))
        self.bias = nn.Parameter(torch.zeros(d)) if genome["phase_bias"] else 0.0
        self.phase = PHASES[genome["phase_activation"]]
        outputs = min(genome["q_output_size"] or d, math.comb(d + 1, d // 2 + 1))
        self.circuit = merlin.QuantumLayer.simple(input_size=d, output_size=outputs)
        self.head = mlp(outputs, genome["clf_depth"] - 1, 10, genome, "clf")
        self.conv.to(memory_format=torch.channels_last)

    def forward(self, images, components):
        z = self.pre(self.fuse(torch.cat([self.norm(components), self.conv(images)], 1)))
        return self.head(self.circuit(self.phase(z * self.scale + self.bias)))


def fit(genome, rows, epochs):
    images, components, labels = rows
    model = Model(genome, components.shape[1])
    adam = torch.optim.Adam(
        model.parameters(), genome["lr"], weight_decay=genome["weight_decay"], fused=True
    )
    size, kind = genome["batch_size"], genome["lr_schedule"]
    schedules = torch.optim.lr_scheduler
    if kind == "onecycle":
        schedule = schedules.OneCycleLR(adam, genome["lr"], epochs * math.ceil(len(labels) / size))
    elif kind == "cosine":
        schedule = schedules.CosineAnnealingLR(adam, epochs)
    elif kind == "plateau":
        schedule = schedules.ReduceLROnPlateau(adam)
    for _ in range(epochs):
        total = 0.0
        for batch in torch.randperm(len(labels)).split(size):
            if len(batch) == 1:
                continue
            adam.zero_grad()
            logits = model(images[batch], components[batch])
            loss = nn.functional.cross_entropy(logits, labels[batch])
            loss.backward()
            if genome["grad_clip"]:
                nn.utils.clip_grad_norm_(model.parameters(), genome["grad_clip"], foreach=True)
            adam.step()
            total += loss.item()
            if kind == "onecycle":
                schedule.step()
        if kind == "cosine":
            schedule.step()
        elif kind == "plateau":
            schedule.step(total)
    return model


@torch.no_grad()
def accuracy(model, rows):
    images, components, labels = rows
    model.eval()
    batches = zip(images.split(256), components.split(256), strict=True)
    return (torch.cat([model(*b) for b in batches]).argmax(1) == labels).float().mean().item()


def prepare(X, y, X_test, y_test, d, proxy_rows):
    """The proxy's rows, its validation rows, all training rows and the test rows."""
    pca = make_pipeline(StandardScaler(), PCA(d)).fit(X.reshape(len(X), -1))

    def rows(images, labels):
        scaled = torch.tensor((images - X.mean()) / X.std(), dtype=torch.float32)[:, None]
        components = pca.transform(images.reshape(len(images), -1))
        return (
            scaled.contiguous(memory_format=torch.channels_last),
            torch.tensor(components, dtype=torch.float32),
            torch.tensor(labels, dtype=torch.int64),
        )

    order = np.random.default_rng(0).permutation(len(X))
    proxy, rest = order[:proxy_rows], order[proxy_rows:][:5000]
    return rows(X[proxy], y[proxy]), rows(X[rest], y[rest]), rows(X, y), rows(X_test, y_test)


def digits():
    data = load_digits()
    X, X_test, y, y_test = train_test_split(
        data.images, data.target, test_size=0.2, stratify=data.target, random_state=0
    )
    return prepare(X, y, X_test, y_test, d=8, proxy_rows=1000)


def open_study(path):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna.create_study(
        storage=JournalStorage(JournalFileBackend(path)),
        sampler=GroupedGASampler(PAPER_SPACE, population=20, seed=0),
        direction="maximize",
        study_name="baseline",
        load_if_exists=True,
    )


def work(path):
    torch.set_num_threads(1)
    proxy, validation, _, _ = digits()
    study = open_study(path)

    def objective(trial):
        genome = PAPER_SPACE.suggest(trial)
        for earlier in study.get_trials(deepcopy=False):
            if earlier.values and earlier.params == genome:
                return earlier.value
        trial.set_user_attr("trained", True)
        torch.manual_seed(trial.number)
        return accuracy(fit(genome, proxy, 5), validation)

    while len(study.get_trials(deepcopy=False)) < 600:
        study.optimize(objective, n_trials=1)


def main():
    os.environ.update(ALLOCATOR)
    cores = len(os.sched_getaffinity(0))
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/study.log"
        study = open_study(path)
        with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
            list(pool.map(work, [path] * cores))
        searched = time.perf_counter()
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        _, _, train, test = digits()
        torch.manual_seed(0)
        test_accuracy = accuracy(fit(study.best_params, train, 100), test)
        trained = [trial for trial in study.trials if trial.user_attrs.get("trained")]
        result = {
            "seconds": time.perf_counter() - started,
            "search_seconds": searched - started,
            "search_cpu_seconds": usage.ru_utime + usage.ru_stime,
            "trained": len(trained),
            "steps": sum(5 * math.ceil(1000 / trial.params["batch_size"]) for trial in trained),
            "fitness": study.best_value,
            "test_accuracy": test_accuracy,
            "genome": study.best_params,
        }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
