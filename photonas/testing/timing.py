"""The check of a timing backend."""

import math
from dataclasses import replace
from itertools import product

from photonas.contracts import (
    CircuitDescription,
    Estimate,
    TimingBackend,
)
from photonas.testing.common import require


def check_timing_backend(backend: TimingBackend) -> None:
    """It answers for any circuit, and more shots or a lower survival never take less time."""
    require(0 <= getattr(backend, "hom", 1) <= 1, "`hom` is a visibility, from 0 to 1.")
    require(getattr(backend, "phase_error", 0) >= 0, "`phase_error` cannot be negative.")
    fits = False
    for modes, photons in product(range(2, 25), range(1, 13)):
        if photons > modes:
            continue
        circuit = CircuitDescription(modes - 1, modes, photons, shots=1000, survival=0.5)
        estimate = _estimate(backend, circuit)
        require(estimate == backend.estimate(circuit), "The same circuit got two answers.")
        for harder in (replace(circuit, shots=10_000), replace(circuit, survival=0.05)):
            slower = _estimate(backend, harder).quantum_ms >= estimate.quantum_ms
            require(slower, f"{harder} takes less time than {circuit}.")
        fits = fits or estimate.fits
    require(fits, "No circuit fits.")


def _estimate(backend: TimingBackend, circuit: CircuitDescription) -> Estimate:
    try:
        estimate = backend.estimate(circuit)
    except Exception as error:
        raise AssertionError(f"It must answer, with fits=False if need be: {circuit}") from error
    require(isinstance(estimate, Estimate), "It must return a photonas.Estimate.")
    optional = "cost_eur", "setting_ms", "job_seconds", "cloud_shots"
    figures = estimate.terms | {name: getattr(estimate, name) or 0 for name in optional}
    for name, value in figures.items():
        require(0 <= value < math.inf, f"{name} is {value} for {circuit}.")
    require(estimate.job_seconds != 0, "`job_seconds` is None where jobs have no time limit.")
    for name, spread in estimate.spread.items():
        require(name in estimate.terms, f"`spread` has {name!r}, which is not a term.")
        require(spread >= 0, f"The spread of {name} is negative.")
    require(not isinstance(estimate.assumptions, str), "`assumptions` is a list of sentences.")
    return estimate
