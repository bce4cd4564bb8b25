"""A circuit and its noise, with the tables that the three simulators follow."""

from functools import cached_property, lru_cache
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

from numpy.typing import NDArray

from photonas.errors import InputError
from photonas.optics import tables
from photonas.optics.circuit import IDEAL, Circuit, Noise
from photonas.optics.mesh import MeshCircuit
from photonas.optics.route import Layers, Route

PLANS: WeakValueDictionary[str, Plan] = WeakValueDictionary()
"""By name, which is all that a graph of `torch.compile` can hold."""
_NUMBERS = count()


class Plan:
    """Tables are built when they are first needed. Get a plan from `plan_for`.

    A superposition is simulated in two stages, `columns` and `measuring`, which are plans too.

    Attributes:
        measures_only: A sample is the outcomes' amplitudes, and they are only measured.
        inputs: The numbers in a sample.
        amplitudes: Whether the outputs are complex.
        simulators: What each simulator has made of the tables, under a key of its choice.
    """

    def __init__(self, circuit: Circuit | MeshCircuit, noise: Noise, stage: str = "") -> None:
        self.circuit, self.noise, self.measures_only = circuit, noise, stage == "measuring"
        self.amplitudes = stage == "columns" or circuit.measurement == "amplitudes"
        self.inputs = circuit.outcomes if self.measures_only else circuit.inputs
        self.outputs = circuit.outcomes if self.amplitudes else circuit.outputs
        self.weight_sizes = [] if self.measures_only else [n for _, n in circuit.weight_sizes]
        self.random = bool(noise.phase_error or noise.shots)
        self.simulators: dict[Any, Any] = {}
        self.name = f"plan{next(_NUMBERS)}"
        PLANS[self.name] = self
        if not stage:
            self.columns = Plan(circuit, IDEAL, "columns")
            self.measuring = Plan(circuit, Noise(shots=noise.shots), "measuring")

    def __reduce__(self) -> tuple[Any, ...]:
        return plan_for, (self.circuit, self.noise)

    @cached_property
    def route(self) -> Route:
        return _route(self.circuit.grouped(None), self.noise.phase_error > 0)

    @cached_property
    def layers(self) -> Layers:
        return self.route.layers()

    @cached_property
    def terms(self) -> tuple[NDArray, NDArray]:
        return tables.padded(self.route.terms())

    @cached_property
    def links(self) -> tables.Links:
        self.circuit.check_memory(self.noise)
        return tables.links(self.circuit.space, self.circuit.modes, self.circuit.photons)

    @cached_property
    def program(self) -> tables.Program:
        return tables.program_for(self.circuit, self.noise)

    @cached_property
    def readout(self) -> tables.Readout:
        return tables.readout_for(self.circuit)

    @cached_property
    def outputs_are_outcomes(self) -> bool:
        circuit = self.circuit
        summed = circuit.measurement == "mode_expectations" or circuit.detection is not None
        return self.amplitudes or (not summed and circuit.outputs == circuit.outcomes)


@lru_cache(maxsize=64)
def _route(circuit: Circuit | MeshCircuit, shaken: bool) -> Route:
    return Route(circuit.general(), shaken)


@lru_cache(maxsize=32)
def plan_for(circuit: Circuit | MeshCircuit, noise: Noise) -> Plan:
    if noise.hom < 1 and circuit.measurement == "amplitudes":
        raise InputError("Distinguishable photons (hom below 1) have no amplitudes.")
    if noise.shots and circuit.measurement != "probabilities":
        raise InputError(f"Noise's shots need probabilities, not {circuit.measurement}.")
    return Plan(circuit, noise)
