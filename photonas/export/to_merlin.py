"""The whole model as a short Python file on torch and MerLin."""

import io
import json
import logging
from contextlib import redirect_stderr
from dataclasses import asdict
from importlib.resources import files
from itertools import chain
from typing import Any

import jinja2
import safetensors.torch
import torch
from torch import Tensor, nn

from photonas.data.cells import MISSING
from photonas.devices.circuits import input_state
from photonas.devices.estimate import trained_hybrid
from photonas.draws import own_draws
from photonas.errors import InputError
from photonas.networks.encoder import PhaseEncoder
from photonas.optics.reference import Reuploading
from photonas.runs.snapshot import Snapshot

SQUASHES = {
    "sigmoid": "torch.pi * torch.sigmoid(u)",
    "tanh": "torch.pi / 2 * (torch.tanh(u) + 1)",
    "clamp": "u.clamp(0, torch.pi)",
}


def contents(run: Snapshot) -> dict[str, bytes]:
    """Only numbers and our own words go into the code. The user's names go into model.json."""
    (hybrid, circuit), model = trained_hybrid(run), run.predictor.module()
    network: Any = model.network
    intake, layers = run.preprocessor.intake, hybrid.classical_layers()
    stages = {name: getattr(network, name) for name in layers}
    if network.features is not None:
        stages["features"] = nn.Sequential(*chain(*network.features.blocks))
    with own_draws(0):
        quantum = Reuploading(circuit, torch.float32).quantum_layer
    phases = nn.utils.parameters_to_vector(network.circuit.parameters())
    nn.utils.vector_to_parameters(phases, quantum.parameters())
    weights = nn.ModuleDict({**stages, "circuit": quantum}).state_dict()
    buffers = dict(model.preparation.named_buffers())
    weights |= buffers

    encoder, result = network.encoder, {}
    if built_in := type(encoder) is PhaseEncoder:
        weights |= {f"phase_{name}": value for name, value in encoder.state_dict().items()}
    else:
        result["encoder.pt2"] = _trace(encoder, circuit.inputs, hybrid.genes.phase_activation)

    template = files(__package__).joinpath("model.py.jinja").read_text("utf-8")
    source = jinja2.Template(
        template, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    ).render(
        stages={name: [layer.source() for layer in stage] for name, stage in layers.items()},
        circuit=circuit,
        input_state=input_state(circuit),
        intake=intake,
        sample=intake.sample,
        task=hybrid.task,
        bends=bool(run.preprocessor.taming.width.any()),
        kinds={column.kind for column in intake.columns.used} if intake.columns else (),
        buffers={name: (tuple(b.shape), b.dtype) for name, b in buffers.items()},
        squash=SQUASHES[encoder.squash] if built_in else None,
        bias=built_in and encoder.bias is not None,
        batch=min(max(2**18 // circuit.outcomes, 1), 256),
    )
    data: dict[str, Any] = {"classes": hybrid.task.classes}
    if columns := intake.columns:
        data |= {"names": columns.names, "named": columns.named, "missing": MISSING}
        data["columns"] = [asdict(column) for column in columns.used]
    tensors = {name: tensor.detach().contiguous().clone() for name, tensor in weights.items()}
    return result | {
        "weights.safetensors": safetensors.torch.save(tensors),
        "model.json": json.dumps(data, indent=2).encode(),
        "model.py": source.encode(),
    }


def _trace(encoder: nn.Module, inputs: int, name: str) -> bytes:
    """A plugin's encoder as a graph of torch's own operations."""
    example: Tensor = torch.linspace(-2, 2, 5 * inputs).reshape(5, inputs)
    before = logging.root.manager.disable
    logging.disable()
    try:
        with redirect_stderr(io.StringIO()):  # a failure prints pages of graphs
            batch = {0: torch.export.Dim.DYNAMIC}
            program = torch.export.export(encoder, (example,), dynamic_shapes=[batch])
        for probe in (example[:1], example.flip(1)[1:] * 3):
            torch.testing.assert_close(program.module()(probe), encoder(probe))
        torch.export.save(program, saved := io.BytesIO())
    except Exception as error:
        raise InputError(
            f"The encoder {name!r} cannot be exported, because torch.export cannot follow it "
            f"({type(error).__name__}). Write it in tensor operations alone, with no branch on "
            "their values, or export --to perceval, which does not need it."
        ) from error
    finally:
        logging.disable(before)
    return saved.getvalue()
