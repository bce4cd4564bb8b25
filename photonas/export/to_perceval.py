"""The trained circuit in Perceval's own format, with a drawing."""

import json
from dataclasses import replace
from typing import Any

import drawsvg
import perceval as pcvl
from perceval.rendering.pdisplay import pdisplay_circuit
from perceval.serialization import serialize

from photonas.devices.estimate import trained_design, trained_phases
from photonas.optics.circuit import Circuit
from photonas.optics.convert.perceval import to_perceval
from photonas.runs.snapshot import Snapshot


def contents(run: Snapshot) -> dict[str, bytes]:
    circuit = trained_design(run)[1]
    names = [f"x{mode}" for mode in range(circuit.inputs)]
    weights = trained_phases(run.predictor.module().network.circuit)
    trained = to_perceval(circuit, weights, [pcvl.P(name) for name in names])
    readout: dict[str, Any] = {
        "input_state": circuit.input_state,
        "parameters": names,
        "shots": run.finished().shots,
        "outputs": circuit.outputs,
        "groups": circuit.groups.tolist(),
    }
    if isinstance(circuit, Circuit):
        readout |= {"space": circuit.space, "measurement": circuit.measurement}
        readout["states"] = replace(circuit, detection=None).states
        readout["detection"] = circuit.detection and circuit.detection._asdict()
    return {
        "circuit.json": json.dumps(serialize(trained)).encode(),
        "readout.json": json.dumps(readout).encode(),
        "circuit.svg": _draw(trained),
    }


def _draw(circuit: pcvl.Circuit) -> bytes:
    # Looking for fractions of π in trained phases finds none, and takes most of the time.
    drawing = pdisplay_circuit(circuit, pcvl.Format.HTML, precision=1e-3, nsimplify=False)
    drawing.value.insert(0, drawsvg.Rectangle(*drawing.value.view_box, fill="white"))
    return drawing.value.as_svg().encode()
