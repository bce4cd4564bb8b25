"""A timing backend: whether a circuit fits a device, and how long one sample takes there."""

from dataclasses import dataclass

from photonas import CircuitDescription, Estimate


@dataclass(frozen=True)  # a run records a dataclass's fields, and will not resume with others
class Benchtop:
    """An imaginary device. Replace its figures with your own."""

    modes: int = 8
    photons: int = 3
    clock_hz: float = 80e6
    transmission: float = 0.25
    # These two are optional. Candidates train under this noise.
    hom: float = 0.95
    phase_error: float = 0.01

    def estimate(self, circuit: CircuitDescription) -> Estimate:
        attempts_hz = self.clock_hz / circuit.photons  # one source, demultiplexed
        events_hz = attempts_hz * self.transmission**circuit.photons * circuit.survival
        return Estimate(
            fits=circuit.modes <= self.modes and circuit.photons <= self.photons,
            prep_ms=5.0,
            propagation_ms=1e-4,
            detection_ms=1000 * circuit.shots / events_hz,
            latency_ms=1.0,
            spread={"detection_ms": 0.1},
            assumptions=["This device is an example, and its figures are made up."],
        )
