"""How long a sample takes on a device."""

from collections.abc import Mapping

import photonas
from photonas import CircuitDescription, Estimate

LIGHT_M_PER_MS = 299_792.458 / 3.44
"""In a silicon waveguide."""


class PaperFormula:
    """Equation 2 of Q-PhotoNAS, for Ascella. The depth and the shots are inferred from its Table II."""

    def estimate(self, circuit: CircuitDescription) -> Estimate:
        depth = 8 * circuit.inputs + 1
        return Estimate(
            fits=circuit.modes <= 12 and circuit.photons <= 6,
            prep_ms=depth * 1.0,
            propagation_ms=depth * 1e-4 / LIGHT_M_PER_MS,
            detection_ms=1000 * circuit.shots / (80e6 * max(0.45**circuit.photons, 1e-10)),
            latency_ms=0.8,
            spread={"prep_ms": 0.02, "detection_ms": 0.10, "latency_ms": 0.05},
            assumptions=[
                "This is the paper's formula: 1 ms for each layer, 45% transmission at 80 MHz.",
                "It leaves out post-selection, so a real device is far slower.",
            ],
        )


@photonas.hookimpl
def photonas_timing_backends() -> Mapping[str, object]:
    return {"ascella-paper": PaperFormula()}
