"""How long a sample takes on a device."""

from collections.abc import Mapping
from dataclasses import dataclass

import photonas
from photonas import CircuitDescription, Estimate
from photonas_builtin import profiles


@dataclass(frozen=True)
class PaperFormula:
    """The estimate of Q-PhotoNAS. The depth and the shots are inferred from its Table II."""

    hom: float = 1.0
    phase_error: float = 0.0

    def estimate(self, circuit: CircuitDescription) -> Estimate:
        depth = 8 * circuit.inputs + 1
        return Estimate(
            fits=circuit.modes <= 12 and circuit.photons <= 6,
            prep_ms=depth * 1.0,
            propagation_ms=depth * profiles.LAYER_MS,
            detection_ms=1000 * circuit.shots / (80e6 * max(0.45**circuit.photons, 1e-10)),
            latency_ms=profiles.LATENCY_MS,
            spread=profiles.SPREAD,
            assumptions=[
                "This is the paper's formula: 1 ms for each layer, 45% transmission at 80 MHz.",
                "It leaves out post-selection, most of the loss and the cloud's wait, and it sets "
                "the layers one after another. So a chip may be slower than this, or faster.",
                "Ascella has 12 modes and 6 photons.",
            ],
        )


@photonas.hookimpl
def photonas_timing_backends() -> Mapping[str, object]:
    readers = {".toml": profiles.read_toml, ".json": profiles.read_json}
    return {**profiles.BUILT_IN, "ascella-paper": PaperFormula(), **readers}
