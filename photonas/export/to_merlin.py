"""The whole model as a short Python file on torch and MerLin."""

import io
import json
import logging
from contextlib import redirect_stderr
from dataclasses import asdict, replace
from importlib.resources import files
from itertools import chain
from typing import Any

import jinja2
import safetensors.torch
import torch
from perceval.serialization import serialize
from torch import Tensor, nn

from photonas.data.cells import MISSING
from photonas.devices.estimate import trained_design, trained_phases
from photonas.draws import own_draws
from photonas.errors import InputError
from photonas.families.fixed import FixedFeatures
from photonas.families.photonic import Photonic
from photonas.networks.encoder import PhaseEncoder
from photonas.optics.circuit import Circuit
from photonas.optics.convert.to_merlin import build_layer
from photonas.optics.mesh import MeshCircuit
from photonas.optics.reference import Reuploading
from photonas.runs.snapshot import Snapshot

SQUASHES = {
    "sigmoid": "torch.pi * torch.sigmoid(u)",
    "tanh": "torch.pi / 2 * (torch.tanh(u) + 1)",
    "clamp": "u.clamp(0, torch.pi)",
}


def contents(run: Snapshot) -> dict[str, bytes]:
    """Only numbers and our own words go into the code. The user's names go into model.json."""
    (candidate, circuit), model = trained_design(run), run.predictor.module()
    network: Any = model.network
    intake, layers = run.preprocessor.intake, _classical_layers(candidate, run)
    stages = {name: getattr(network, name) for name in layers}
    if network.features is not None:
        stages["features"] = nn.Sequential(*chain(*network.features.blocks))
    quantum, buffers = _on_merlin(circuit, trained_phases(network.circuit))
    buffers |= dict(model.preparation.named_buffers())
    if circuit.measurement == "amplitudes":
        buffers["stored"] = network.circuit.stored
    weights = nn.ModuleDict({**stages, "circuit": quantum}).state_dict() | buffers

    encoder, result = network.encoder, {}
    if built_in := type(encoder) is PhaseEncoder:
        weights |= {f"phase_{name}": value for name, value in encoder.state_dict().items()}
    elif encoder is not None:
        result["encoder.pt2"] = _trace(encoder, circuit.inputs, candidate.genes.phase_activation)
    if isinstance(circuit, Circuit):
        result["layer.json"] = json.dumps(serialize(quantum.circuit)).encode()
    noise = candidate.circuit_noise
    if noise.hom < 1 and (circuit.space != "fock" or circuit.measurement == "amplitudes"):
        raise InputError("MerLin cannot compute this circuit with your layer's `hom` below 1.")

    template = files(__package__).joinpath("model.py.jinja").read_text("utf-8")
    source = jinja2.Template(
        template, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    ).render(
        layer_kinds={layer.kind for stage in layers.values() for layer in stage},
        stages={name: [layer.source() for layer in stage] for name, stage in layers.items()},
        circuit=circuit,
        mesh=isinstance(circuit, MeshCircuit),
        noise=noise,
        traced="encoder.pt2" in result,
        intake=intake,
        sample=intake.sample,
        task=candidate.task,
        bends=bool(run.preprocessor.taming.width.any()),
        kinds={column.kind for column in intake.columns.used} if intake.columns else (),
        buffers={name: (tuple(b.shape), b.dtype) for name, b in buffers.items()},
        squash=SQUASHES[encoder.squash] if built_in else None,
        bias=built_in and encoder.bias is not None,
        batch=min(max(2**18 // circuit.outcomes, 1), 256),
    )
    data: dict[str, Any] = {"classes": candidate.task.classes}
    if columns := intake.columns:
        data |= {"names": columns.names, "named": columns.named, "missing": MISSING}
        data["columns"] = [asdict(column) for column in columns.used]
    tensors = {name: tensor.detach().contiguous().clone() for name, tensor in weights.items()}
    return result | {
        "weights.safetensors": safetensors.torch.save(tensors),
        "model.json": json.dumps(data, indent=2).encode(),
        "model.py": source.encode(),
    }


def _classical_layers(candidate: Photonic, run: Snapshot) -> Any:
    if isinstance(candidate, FixedFeatures):  # a kernel's size is known only once it is fitted
        return candidate.classical_layers(run.outcome.weights)
    return getattr(candidate, "classical_layers")()  # noqa: B009


def _on_merlin(
    circuit: Circuit | MeshCircuit, phases: list[float]
) -> tuple[Any, dict[str, Tensor]]:
    """The ungrouped `QuantumLayer`, and the matrices that must come before and after it."""
    with own_draws(0):
        if isinstance(circuit, MeshCircuit):
            quantum = Reuploading(circuit, torch.float32).quantum_layer
            nn.utils.vector_to_parameters(torch.tensor(phases), quantum.parameters())
            return quantum, {}
        sizes, weights = ((("w", len(phases)),), [torch.tensor(phases)]) if phases else ((), [])
        built = build_layer(
            replace(circuit.grouped(None), weight_sizes=sizes), weights, torch.float32
        )
    maps = {n: getattr(built, n) for n in ("encoding", "detection") if hasattr(built, n)}
    matrices = {f"{name}_matrix": stage.matrix for name, stage in maps.items()}
    if "encoding" in maps:
        matrices["encoding_offsets"] = maps["encoding"].offsets
    return getattr(built, "quantum_layer", built), matrices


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
