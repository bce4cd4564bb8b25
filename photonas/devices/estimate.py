"""The time and the price of samples on a device."""

import math
import os
import time
from dataclasses import fields, replace
from typing import Any

import numpy as np

from photonas.contracts import DEFAULT_QPU, DEFAULT_SHOTS, CircuitDescription, TimingBackend
from photonas.devices.billing import FILL, QUANDELA
from photonas.errors import InputError
from photonas.families.photonic import Photonic
from photonas.optics.circuit import Circuit
from photonas.optics.mesh import MeshCircuit
from photonas.qpu import estimate_on, events_allowed, lack
from photonas.registry import Registry, is_reader
from photonas.runs.run import Run, snapshot
from photonas.runs.snapshot import Snapshot

DRAWS = 100_000
TIMED_SAMPLES = 100
MOST = {"inputs": 10_000, "photons": 10_001, "shots": 10**12, "samples": 10**12}


def estimate(
    run: Run | str | os.PathLike | None = None,
    *,
    samples: int | None = None,
    qpu: str | None = None,
    shots: int | None = None,
    inputs: int | None = None,
    photons: int | None = None,
) -> dict[str, Any]:
    """Whether a circuit fits a device, and what samples take and cost there.

    The keys are those of `photonas estimate --json`.

    Args:
        run: A finished run, or its folder.
        samples: How many: by default the run's test set, or else one.
        qpu: A device, or a profile's file: by default the run's, or Ascella.
        shots: Post-selected events for each sample: by default the run's, or 1,000.
        inputs: In place of a run, the paper's circuit for so many inputs.
        photons: With `inputs`. By default every other mode has one.
    """
    given = {"inputs": inputs, "photons": photons, "shots": shots, "samples": samples}
    for name, value in given.items():
        whole = isinstance(value, int) and not isinstance(value, bool)
        if value is not None and not (whole and 1 <= value <= MOST[name]):
            raise InputError(f"{name!r} is a whole number from 1 to {MOST[name]:,}, not {value!r}.")
    if inputs and not run:
        registry = Registry()
        figures = estimate_inputs(inputs, qpu, photons=photons, shots=shots, samples=samples or 1)
    elif run and not inputs:
        if photons:
            raise InputError("--photons goes with --inputs. A trained circuit has its own.")
        state = snapshot(run)
        registry, figures = state.registry, estimate_run(state, qpu, shots=shots, samples=samples)
    else:
        raise InputError("Give either a run's folder or --inputs.")
    circuit = CircuitDescription(*(figures[each.name] for each in fields(CircuitDescription)))
    others = [
        _totals(circuit, name, backend, figures["samples"])
        for name, backend in devices(registry).items()
        if name != figures["qpu"]
    ]
    return figures | {"devices": [{key: figures[key] for key in others[0]}, *others]}


def estimate_run(
    run: Snapshot,
    qpu: str | None = None,
    *,
    classical: bool = True,
    shots: int | None = None,
    samples: int | None = None,
) -> dict[str, Any]:
    """For a run's trained circuit, on `qpu` or else the run's own device or else Ascella.

    `classical` also times the rest of the model on this machine, which imports torch.
    """
    circuit = trained_circuit(run)
    circuit = replace(circuit, shots=shots or circuit.shots)
    note = "The survival is the trained circuit's own, on validation rows (a harmonic mean)."
    samples = samples or run.finished().test_size or 1
    figures = _estimate(circuit, *device_of(run, qpu), samples, note)
    if classical and isinstance(run.candidate, Photonic):
        mean, interval = _time_classical_part(run)
        figures |= {
            "classical_ms": mean,
            "classical_ci95_ms": interval,
            "total_ms": figures["quantum_ms"] + mean,
            "total_ci95_ms": math.hypot(figures["quantum_ci95_ms"], interval),
        }
        figures["assumptions"].append(
            "The classical part was timed on this machine: one sample at a time, on one thread."
        )
    return figures


def estimate_inputs(
    inputs: int, qpu: str | None, *, photons: int | None, shots: int | None, samples: int
) -> dict[str, Any]:
    """For an untrained circuit, with the paper's shape: one more mode, every other one filled."""
    modes, name = inputs + 1, qpu or DEFAULT_QPU
    photons = photons or (modes + 1) // 2
    if photons > modes:
        raise InputError(f"{photons} photons do not fit the {modes} modes of {inputs} inputs.")
    # Averaged over Haar-random unitaries, every way to place the bosons is equally likely.
    survival = math.comb(modes, photons) / math.comb(modes + photons - 1, photons)
    circuit = CircuitDescription(inputs, modes, photons, shots or DEFAULT_SHOTS, survival)
    note = "With no trained circuit, the survival is the mean over random unitaries."
    return _estimate(circuit, name, Registry().get("qpu", name), samples, note)


def trained_circuit(run: Snapshot) -> CircuitDescription:
    result = run.finished()
    if run.manifest.circuit and (own := run.candidate.own_circuit) and not own.design:
        raise InputError(
            f"The circuit of {run.path} is your own, and runs on MerLin. {own.unread} So photonas "
            "cannot estimate its time, export it or send it to a processor."
        )
    if not (result.inputs and result.modes and result.photons and result.survival):
        raise InputError(f"A model of the family {result.family!r} has no circuit.")
    sizes = result.inputs, result.modes, result.photons
    needs = result.counts_photons, result.bunched, result.circuits
    return CircuitDescription(*sizes, result.shots or DEFAULT_SHOTS, result.survival, *needs)


def trained_design(run: Snapshot) -> tuple[Photonic, Circuit | MeshCircuit]:
    """For those who take the model apart, around its circuit."""
    trained_circuit(run)
    if not (isinstance(run.candidate, Photonic) and run.candidate.circuit):
        raise InputError(
            f"photonas does not know the circuit of the family {run.settings.family!r}."
        )
    return run.candidate, run.candidate.circuit


def trained_phases(layer: Any) -> list[float]:
    """Of our layer or MerLin's, in the circuit's order."""
    return [value for weights in layer.parameters() for value in weights.tolist()]


def device_of(run: Snapshot, qpu: str | None = None) -> tuple[str, TimingBackend]:
    """The run keeps its own copy of a profile that was a file."""
    if qpu:
        return qpu, run.registry.get("qpu", qpu)
    return run.settings.qpu or DEFAULT_QPU, run.setup.qpu.backend


def devices(registry: Registry) -> dict[str, TimingBackend]:
    return {name: each for name, each in registry.all("qpu").items() if not is_reader(name)}


def _totals(
    circuit: CircuitDescription, name: str, backend: TimingBackend, samples: int
) -> dict[str, Any]:
    """For all the samples, as the iterations of as few jobs as will hold them."""
    one, sample = backend.estimate(circuit), estimate_on(backend, circuit)
    jobs, credits = 1, None
    if one.job_seconds:
        in_a_job = max(FILL * one.job_seconds // max(one.wait_seconds, 1e-9), 1)
        jobs = math.ceil(samples * circuit.circuits / in_a_job)
        if one.cloud_shots:
            allowed = one.cloud_shots * events_allowed(circuit.shots) / circuit.shots
            credits = float(jobs * QUANDELA.of_job([allowed]))
    return {
        "qpu": name,
        "fits": bool(sample.fits),
        "outlasts_job": bool(one.outlasts_job),
        "jobs": jobs,
        "chip_seconds": float(samples * sample.quantum_ms / 1000),
        "total_seconds": float(samples * sample.wait_seconds),
        "total_cost_eur": None if sample.cost_eur is None else float(samples * sample.cost_eur),
        "total_cost_credits": credits,
    }


def _estimate(
    circuit: CircuitDescription, name: str, backend: TimingBackend, samples: int, survival_note: str
) -> dict[str, Any]:
    estimate = estimate_on(backend, circuit)
    spreads = [ms * estimate.spread.get(term, 0) for term, ms in estimate.terms.items()]
    draws = np.random.default_rng(0).normal(0, spreads, (DRAWS, len(spreads))).sum(1)
    counted = estimate_on(backend, replace(circuit, survival=1.0)).terms != estimate.terms
    totals, notes = _totals(circuit, name, backend, samples), [survival_note] if counted else []
    if totals["total_cost_credits"]:
        notes.append(
            "Euros are billed by Scaleway, for each circuit and for the cloud shots that it is "
            "expected to need. Credits are billed by Quandela's cloud: 1 for a job, and 1 for each "
            "million cloud shots that the job's largest circuit may use at most, which is about "
            f"twice the expected number. Those prices are {QUANDELA.source}."
        )
    return {
        **totals,
        "samples": samples,
        "lack": lack(backend, circuit),
        **vars(circuit),
        **{term: float(ms) for term, ms in estimate.terms.items()},
        "quantum_ms": float(estimate.quantum_ms),
        "quantum_ci95_ms": float(1.96 * draws.std()),
        "setting_ms": float(estimate.setting_ms),
        "cost_eur": None if estimate.cost_eur is None else float(estimate.cost_eur),
        "assumptions": [*estimate.assumptions, *notes],
    }


def _time_classical_part(run: Snapshot) -> tuple[float, float]:
    """From a prepared sample to its phases, and from the circuit's output to the model's."""
    import torch

    from photonas.engines.choice import repeatable

    shape = run.candidate.shape
    network: Any = run.predictor.module().network
    times = []
    with repeatable(), torch.no_grad():
        inputs = torch.zeros(1, *shape.sample), torch.zeros(1, shape.components)
        output = network.circuit(network.phases(*inputs))
        for _ in range(10 + TIMED_SAMPLES):
            started = time.thread_time()  # the wall clock would count other programs' turns
            network.phases(*inputs)
            network.read_out(output, inputs[0])
            times.append(1000 * (time.thread_time() - started))
    warm = times[-TIMED_SAMPLES:]
    return float(np.mean(warm)), float(1.96 * np.std(warm))
