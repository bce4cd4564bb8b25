"""A device as a search sees it: its noise, a candidate's time on it, and the user's limits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from photonas.contracts import DEFAULT_SHOTS, CircuitDescription, Estimate, TimingBackend
from photonas.errors import InputError
from photonas.families.genes import Genes
from photonas.optics.circuit import Noise
from photonas.searching.plan import Plan, changed_space
from photonas.space import SearchSpace

DEFAULT_SECONDS = 1.0

CIRCUIT_GENES: dict[str, Sequence[Any]] = {
    "modes": (6, 8, 10, 12, 16, 20, 24),
    "photons": (2, 3, 4, 5, 6),  # one photon would be classical optics
    "mesh_depth": (1, 2),
    "uploads": (1, 2, 3),
    "grouping": ("mod", "lex"),
    "shots": (100, 300, 1000, 3000, 10_000),
}


def describe(genes: Genes, survival: float = 1.0) -> CircuitDescription:
    """With the default survival, the best case: what can be said before training."""
    circuit = genes.circuit
    return CircuitDescription(
        circuit.inputs, circuit.modes, circuit.photons, genes.shots or DEFAULT_SHOTS, survival
    )


@dataclass(frozen=True)
class Device:
    name: str
    backend: TimingBackend
    max_seconds: float = math.inf
    max_cost: float = math.inf

    def noise(self, genes: Genes) -> Noise:
        hom, phase_error = (
            getattr(self.backend, "hom", 1.0),
            getattr(self.backend, "phase_error", 0.0),
        )
        return Noise(hom, phase_error, genes.shots or DEFAULT_SHOTS)

    def objection(self, circuit: CircuitDescription) -> str | None:
        """Why this device, under these limits, cannot run the circuit."""
        estimate = self.backend.estimate(circuit)
        if not estimate.fits:
            return f"{circuit.modes} modes and {circuit.photons} photons do not fit {self.name}."
        if estimate.quantum_ms > 1000 * self.max_seconds:
            seconds = estimate.quantum_ms / 1000
            return f"A sample takes {seconds:.3g} s, over the limit of {self.max_seconds:g} s."
        if estimate.cost_eur is None and self.max_cost < math.inf:
            raise InputError(f"{self.name} has no price, so --max-cost cannot be kept.")
        if (estimate.cost_eur or 0) > self.max_cost:
            return f"A sample costs €{estimate.cost_eur:.4f}, over the limit of €{self.max_cost:g}."
        return None

    def most_shots(self, circuit: CircuitDescription) -> int:
        """The circuit's shots or, if those break a limit, the most that keep it. 0 if none do."""
        low, high = 0, circuit.shots
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (
                (low, middle - 1)
                if self.objection(replace(circuit, shots=middle))
                else (middle, high)
            )
        return low

    def with_circuit_genes(self, plan: Plan) -> Plan:
        """Add the circuit's genes, each with the options that some candidate could run with."""
        sizes = [CIRCUIT_GENES[name] for name in ("modes", "photons", "shots")]
        circuits = [CircuitDescription(m - 1, m, n, shots) for m, n, shots in product(*sizes)]
        usable = [each for each in circuits if not self.objection(each)] or circuits
        options = CIRCUIT_GENES | {
            name: sorted({getattr(each, name) for each in usable})
            for name in ("modes", "photons", "shots")
        }
        others = SearchSpace(gene for gene in plan.space.values() if gene.name != "inputs")
        # Start with the fewest photons, which buy the most shots, and allow for post-selection.
        roomy = [each for each in usable if not self.objection(replace(each, survival=0.6))]
        start = min(roomy or usable, key=lambda c: (c.photons, abs(c.modes - 12), -c.shots))
        genes = {name: values[0] for name, values in options.items()} | vars(start)
        return replace(
            plan,
            space=changed_space(others, options),
            initial=[genome | genes for genome in plan.initial],
        )

    def check_reachable(self, candidates: list[Genes]) -> None:
        """Refuse limits that no candidate can meet, naming the nearest that one can."""
        circuits = [describe(genes) for genes in candidates]
        if not all(map(self.objection, circuits)):
            return
        fitting: list[Estimate] = [e for e in map(self.backend.estimate, circuits) if e.fits]
        if not fitting:
            smallest = min(circuits, key=lambda each: (each.modes, each.photons))
            raise InputError(
                f"No candidate can run, not even the smallest: {self.objection(smallest)}"
            )
        fastest = min(fitting, key=lambda estimate: estimate.quantum_ms)
        price = "" if fastest.cost_eur is None else f" and costs €{fastest.cost_eur:.4f}"
        raise InputError(
            f"No candidate meets the limits on {self.name}. The nearest takes at least "
            f"{fastest.quantum_ms / 1000:.4g} s a sample{price}. Raise --max-seconds or --max-cost."
        )


def circuit_variants(plan: Plan) -> list[Genes]:
    """A genome for each size of circuit in the space. Sizes that cannot be built are left out."""
    names = [name for name in ("inputs", "modes", "photons", "shots") if name in plan.space]
    variants, problem = [], None
    for values in product(*(plan.space[name].options for name in names)):
        genes = plan.genes(plan.first_genome | dict(zip(names, values, strict=True)))
        try:
            genes.circuit  # noqa: B018
            variants.append(genes)
        except InputError as error:
            problem = error
    if problem and not variants:
        raise problem
    return variants
