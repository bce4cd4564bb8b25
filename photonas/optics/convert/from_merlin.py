"""What a built `merlin.QuantumLayer` computes, as data. What would differ is refused by name."""

from dataclasses import dataclass, replace
from typing import Any

import merlin
import numpy as np
import perceval as pcvl
import torch
from scipy import sparse
from torch import Tensor, nn

from photonas.errors import InputError
from photonas.optics.circuit import Circuit, Detection, Grouping, Noise
from photonas.optics.convert.perceval import elements_of
from photonas.optics.elements import Angle, Element, is_fixed, matrix_of, product
from photonas.optics.mesh import MAX_MODES, MeshCircuit

GROUPINGS: dict[type, Grouping] = {merlin.ModGrouping: "mod", merlin.LexGrouping: "lex"}
MODELLED_NOISE = {"indistinguishability", "phase_error", "brightness", "transmittance"}


@dataclass(frozen=True)
class MerlinParts:
    """What there is to know of a MerLin layer.

    Attributes:
        weights: The layer's own parameters, in the circuit's order.
        input_widths: The columns of each tensor that the layer may be called with.
        sampled: The circuit up to where MerLin draws its shots: probabilities, not yet grouped.
        amplitudes: Of the input state, if that is a superposition.
        repeats: The draws of the phase errors that each output is the mean of.
    """

    circuit: Circuit | MeshCircuit
    noise: Noise
    weights: list[nn.Parameter]
    input_widths: list[int]
    sampled: Circuit
    amplitudes: Tensor | None
    repeats: int
    device: torch.device | None
    dtype: torch.dtype


def is_simple(module: nn.Module) -> bool:
    """Whether `QuantumLayer.simple` made it. Each call of that defines the class anew."""
    return type(module).__qualname__ == "QuantumLayer.simple.<locals>.SimpleSequential"


def read_module(module: nn.Module) -> MerlinParts:
    """Of a layer, alone or followed by a grouping, as from `QuantumLayer.simple`."""
    simple_twin = getattr(module, "is_twin", False) and hasattr(module, "quantum_layer")
    chained = is_simple(module) or simple_twin or type(module) is nn.Sequential
    layer, *after = list(module.children()) or [module] if chained else [module]
    twin: Any = layer if getattr(layer, "is_twin", False) else None
    if twin is None and not isinstance(layer, merlin.QuantumLayer):
        raise InputError(
            "Expected a merlin.QuantumLayer, alone or with a grouping as from QuantumLayer.simple, "
            f"not a {type(layer).__name__}."
        )
    parts = read_layer(layer) if twin is None else twin.parts()
    circuit = parts.circuit.general()
    for each in after:
        circuit = with_grouping(circuit, each)
    return replace(parts, circuit=_as_mesh(circuit))


def read_layer(layer: Any) -> MerlinParts:
    _refuse_what_differs(layer)
    process, strategy = layer.computation_process, layer.measurement_strategy
    angles, widths = _parameters(layer)
    elements = elements_of(process.converter.circuit, angles)
    _refuse_later_edits(process.converter, elements)
    state, amplitudes = process.input_state, None
    if isinstance(state, Tensor):
        # MerLin stores a lone state as a row once it has used it.
        amplitudes = state.to_dense().to(layer.complex_dtype).squeeze(0)
        state = [layer.n_photons] + [0] * (layer.circuit.m - 1)
    kind = (
        "amplitudes" if strategy.__class__ is not merlin.MeasurementStrategy else strategy.type.name
    )
    sampled = Circuit(
        tuple(map(int, state)),
        elements,
        sum(widths),
        tuple((name, len(values)) for name, values in layer.named_parameters(recurse=False)),
        layer.computation_space.name.lower(),
        detection=_detection(layer, occupancy=False),
    )
    circuit = sampled
    if kind != "PROBABILITIES":
        circuit = replace(circuit, measurement=kind.lower())  # type: ignore[arg-type]
    elif strategy.occupancy_readout:
        circuit = replace(circuit, detection=_detection(layer, occupancy=True))
    if kind == "PROBABILITIES" and strategy.grouping is not None:
        circuit = with_grouping(circuit, strategy.grouping)
    flaws = _flaws(layer)
    noise = Noise(float(flaws.get("indistinguishability", 1)), float(flaws.get("phase_error") or 0))
    if amplitudes is not None and (noise.hom < 1 or noise.phase_error):
        raise InputError("photonas does not simulate a superposed input state with this noise.")
    circuit.check_memory(noise)
    repeats = process._n_phase_error_samples if noise.phase_error else 1
    settings = repeats, layer.device, layer.dtype
    return MerlinParts(circuit, noise, list(layer.thetas), widths, sampled, amplitudes, *settings)


def with_grouping(circuit: Circuit, grouping: Any) -> Circuit:
    if type(grouping) is nn.Identity:
        return circuit
    if type(grouping) not in GROUPINGS:
        raise InputError(f"{type(grouping).__name__} is neither a ModGrouping nor a LexGrouping.")
    if circuit.group_count:
        raise InputError("A circuit's outputs can be grouped only once.")
    if grouping.input_size != circuit.outputs:
        raise InputError(f"The grouping takes {grouping.input_size} values, not {circuit.outputs}.")
    return circuit.grouped(grouping.output_size, GROUPINGS[type(grouping)])


def _flaws(layer: Any) -> dict[str, Any]:
    groups = vars(layer._noise_groups).values() if layer._noise_groups else ()
    return {name: value for group in groups for name, value in (group or {}).items()}


def _refuse_what_differs(layer: Any) -> None:
    kinds = type(layer).__mro__
    own = [vars(kind) for kind in kinds[: kinds.index(merlin.QuantumLayer)]]
    added = {name for each in own for name, value in each.items() if hasattr(value, "__get__")}
    added = (added | ({"forward"} & set(vars(layer)))) - {"__init__"}
    strategy, registered = layer.measurement_strategy, list(layer.parameters(recurse=False))
    if added:
        fault = f"a subclass with code of its own ({type(layer).__name__}.{min(added)})"
    elif layer._memristive_metadata:
        fault = "a memristor"
    elif strategy == "PARTIAL":
        fault = "a partial measurement"
    elif unknown := set(_flaws(layer)) - MODELLED_NOISE:
        fault = f"the noise {min(unknown)}"
    elif layer.processor is not None:
        fault = "a layer with a remote processor"
    elif list(map(id, registered)) != list(map(id, layer.thetas)):
        fault = "a layer whose `thetas` are not its registered parameters"
    else:
        return
    raise InputError(f"photonas does not simulate {fault}.")


def _parameters(layer: Any) -> tuple[dict[str, Angle], list[int]]:
    """What each parameter's name stands for, and each input prefix's number of features.

    A name that starts with several prefixes belongs to the last, but has a place under each.
    """
    process = layer.computation_process
    names = process.converter.spec_mappings
    weights = [name for prefix in process.trainable_parameters for name in names[prefix]]
    angles = {name: Angle.of_weight(position) for position, name in enumerate(weights)}
    widths: list[int] = []
    for prefix in process.input_parameters:
        encoding, first = layer.angle_encoding_specs.get(prefix) or {}, sum(widths)
        sums = encoding.get("combinations") or [(n,) for n in range(len(names[prefix]))]
        scales = encoding.get("scales", {})
        for name in names[prefix]:
            angles.pop(name, None)
        for name, features in zip(names[prefix], sums, strict=False):
            angles[name] = Angle(
                inputs=tuple((first + n, float(scales.get(n, 1))) for n in features)
            )
        widths.append(1 + max(map(max, sums)))
    return angles, widths


def _refuse_later_edits(converter: Any, elements: tuple[Element, ...]) -> None:
    """MerLin computes from the list that it made at first, and we read the circuit as it is now."""
    listed = [part for _, part in converter.list_rct if not isinstance(part, Tensor)]
    parts = [part for _, part in converter.circuit if not isinstance(part, pcvl.Barrier)]
    fixed, changing = [], []
    for part, element in zip(parts, elements, strict=True):
        if is_fixed(element) and not (converter._phase_error and isinstance(part, pcvl.PS)):
            fixed.append((element.mode, matrix_of(element)))
        else:
            changing.append(part)
            if any(isinstance(part.param(name), pcvl.Expression) for name in part._params):
                raise InputError("photonas does not take an Expression, which MerLin misreads.")
    theirs = [
        (modes[0], matrix.numpy(force=True).reshape(len(modes), len(modes)))
        for modes, matrix in converter.list_rct
        if isinstance(matrix, Tensor)
    ]
    modes = converter.circuit.m
    same = np.allclose(product(fixed, modes), product(theirs, modes), atol=1e-4)
    if not same or list(map(id, listed)) != list(map(id, changing)):
        raise InputError("The Perceval circuit was changed after the layer was built from it.")


def _detection(layer: Any, occupancy: bool) -> Detection | None:
    """Lost photons, detectors and, if asked for, the reading of each mode as empty or not."""
    stages = layer._photon_loss_transform, layer._detector_transform
    matrices = [each._matrix for each in stages if not each.is_identity]
    if not (matrices or occupancy):
        return None
    readings, count = layer._detector_keys, len(layer._raw_output_keys)
    table = sparse.identity(count, format="csr")
    for matrix in matrices:
        stored = matrix.cpu().to_sparse().coalesce()
        table = table @ sparse.csr_matrix(
            (stored.values().numpy(), stored.indices().numpy()), matrix.shape
        )
    places: Any = range(len(readings))
    if occupancy:
        readout = layer._probability_readout
        readings, places = readout.output_keys, readout._group_indices.tolist()
    rows = table.tolil()
    chances = tuple(
        tuple((places[reading], chance) for reading, chance in zip(*row, strict=True))
        for row in zip(rows.rows, rows.data, strict=True)
    )
    return Detection(tuple(map(tuple, readings)), chances)


def _as_mesh(circuit: Circuit) -> Circuit | MeshCircuit:
    """The short description, if this is the circuit of `QuantumLayer.simple`."""
    names = [name for name, _ in circuit.weight_sizes]
    if names != ["LI_simple", "RI_simple"] or not 1 <= circuit.inputs < MAX_MODES:
        return circuit
    mesh = MeshCircuit.of(circuit.inputs, circuit.outputs, grouping=circuit.grouping)
    return mesh if mesh.general() == circuit else circuit
