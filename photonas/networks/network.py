"""The one definition of the model."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from photonas.errors import InputError
from photonas.families.genes import Genes
from photonas.networks.blueprint import Blueprint
from photonas.networks.encoder import PhaseEncoder
from photonas.optics.circuit import Circuit
from photonas.optics.layer import PhotonicLayer

Stage = Callable[[Tensor], Tensor]
ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU, "gelu": nn.GELU, "tanh": nn.Tanh}


class MLP(nn.Sequential):
    """Linear layers with any of BatchNorm1d, an activation and dropout: what training fuses."""


class ImageFeatures(nn.Module):
    """Convolution blocks and an average pool: (N, H, W, C) to (N, rows · columns · channels)."""

    def __init__(self, sample: tuple[int, ...], blocks: int, channels: int, pool_size: int) -> None:
        super().__init__()
        self.sample, self.channels = sample, channels
        self.grid = min(pool_size, sample[0] >> blocks), min(pool_size, sample[1] >> blocks)
        widths = [sample[2], *(channels << block for block in range(blocks))]
        self.size = self.grid[0] * self.grid[1] * widths[-1]
        self.blocks = nn.Sequential(
            *(
                nn.Sequential(
                    nn.Conv2d(before, after, 3, padding=1),
                    nn.ReLU(),
                    nn.BatchNorm2d(after),
                    nn.MaxPool2d(2),
                )
                for before, after in pairwise(widths)
            )
        )

    def forward(self, images: Tensor) -> Tensor:
        maps = self.blocks(images.permute(0, 3, 1, 2))
        # An adaptive pool, as two matrices: on a GPU, torch's own gradient does not repeat.
        rows, columns = (
            nn.functional.adaptive_avg_pool1d(maps.new_ones(side).diag(), cells)
            for side, cells in zip(maps.shape[2:], self.grid, strict=True)
        )
        return (rows.T @ maps @ columns).permute(0, 2, 3, 1).flatten(1)


class LogProbabilities(nn.Module):
    """The head of a circuit whose outputs are the classes' probabilities."""

    def forward(self, probabilities: Tensor) -> Tensor:
        return torch.log(probabilities + 1e-8)


class HybridNetwork(nn.Module):
    """Standardised samples and their principal components in, logits out.

    A stage that is not given is left out. Training runs this same class, with stages that each
    stand for several candidates.
    """

    def __init__(self, **stages: Stage) -> None:
        super().__init__()
        self.features, self.project = stages.get("features"), stages.get("project")
        self.components, self.pre = stages["components"], stages.get("pre")
        self.encoder, self.circuit = stages.get("encoder"), stages["circuit"]
        self.head = stages["head"]

    def encoder_input(self, samples: Tensor, components: Tensor) -> Tensor:
        z = _through(self.components, components)
        if self.project is not None:
            z = torch.cat([z, self.project(_through(self.features, samples))], dim=1)
        return _through(self.pre, z)

    def phases(self, samples: Tensor, components: Tensor) -> Tensor:
        return _through(self.encoder, self.encoder_input(samples, components))

    def forward(self, samples: Tensor, components: Tensor) -> Tensor:
        return _through(self.head, _through(self.circuit, self.phases(samples, components)))


def _through(stage: Stage | None, x: Tensor) -> Tensor:
    return x if stage is None else stage(x)


def build(blueprint: Blueprint) -> HybridNetwork:
    """A new network, initialised from torch's global generator."""
    genes, shape, variant = blueprint.genes, blueprint.shape, blueprint.variant
    circuit = genes.circuit
    stages: dict[str, nn.Module] = {"components": MLP(nn.BatchNorm1d(shape.components))}
    if variant == "circuit-alone":
        photons = min(circuit.photons, shape.components // 2 + 1)
        circuit = Circuit.of(shape.components, shape.classes, photons=photons)
        stages["head"] = LogProbabilities()
    elif variant == "with-mlp":
        stages["pre"] = MLP(*_pre(genes, shape.components, circuit.inputs))
    else:
        stages |= _front_end(blueprint, circuit.inputs)
        fusion = nn.Linear(shape.components + circuit.inputs, circuit.inputs), nn.SiLU()
        stages["pre"] = MLP(*fusion, *_pre(genes, circuit.inputs, circuit.inputs))

    if variant == "classical":
        width = genes.q_output_size or circuit.outputs
        stages["circuit"] = MLP(nn.Linear(circuit.inputs, width), nn.SiLU())
    else:
        width = circuit.outputs
        if variant in ("hybrid", "frozen"):
            make = blueprint.encoder
            stages["encoder"] = make(circuit.inputs, genes.phase_scale_init, genes.phase_bias)
        else:
            fixed = PhaseEncoder(circuit.inputs, 1.0, False, "sigmoid")
            stages["encoder"] = fixed.requires_grad_(False)
        stages["circuit"] = _circuit(blueprint, circuit).requires_grad_(variant != "frozen")
    if "head" not in stages:
        stages["head"] = MLP(*_head(genes, width, shape.classes))
    return HybridNetwork(**stages)


def _circuit(blueprint: Blueprint, circuit: Circuit) -> nn.Module:
    if blueprint.simulator == "native" or circuit != blueprint.genes.circuit:
        return PhotonicLayer.from_circuit(circuit, blueprint.noise)
    from photonas.optics import reference

    if blueprint.simulator == "merlin":
        return reference.MerlinLayer(PhotonicLayer.from_circuit(circuit, blueprint.noise))
    if blueprint.own_circuit is None:
        raise InputError(
            "This run's circuit is your own, and a run stores no code. "
            "Open it from Python, with photonas.load(path, circuit=...)."
        )
    return reference.grouped(blueprint.own_circuit(), circuit.outputs)


def _front_end(blueprint: Blueprint, outputs: int) -> dict[str, nn.Module]:
    genes, sample = blueprint.genes, blueprint.shape.sample
    if blueprint.shape.images:
        features = ImageFeatures(sample, genes.conv_blocks, genes.conv_channels, genes.pool_size)
        return {"features": features, "project": MLP(nn.Linear(features.size, outputs))}
    width = genes.dense_width
    return {"project": MLP(nn.Linear(sample[0], width), nn.SiLU(), nn.Linear(width, outputs))}


def _pre(genes: Genes, size: int, outputs: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for _ in range(genes.pre_depth):
        activation = ACTIVATIONS[genes.pre_activation]()
        layers += [nn.Linear(size, genes.pre_width), activation, nn.Dropout(genes.pre_dropout)]
        size = genes.pre_width
    if genes.pre_bn:
        layers.append(nn.BatchNorm1d(size))
    return [*layers, nn.Linear(size, outputs)]


def _head(genes: Genes, size: int, classes: int) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.BatchNorm1d(size)] if genes.q_bn else []
    for _ in range(genes.clf_depth - 1):
        layers.append(nn.Linear(size, genes.clf_width))
        if genes.clf_bn:
            layers.append(nn.BatchNorm1d(genes.clf_width))
        layers += [ACTIVATIONS[genes.clf_activation](), nn.Dropout(genes.clf_dropout)]
        size = genes.clf_width
    return [*layers, nn.Linear(size, classes)]


def count_parameters(network: nn.Module) -> int:
    return sum(weights.numel() for weights in network.parameters() if weights.requires_grad)
