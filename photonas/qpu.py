"""A quantum processor as a search sees it: its noise, a circuit's time on it, and the limits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from photonas.contracts import DEFAULT_SHOTS, CircuitDescription, Estimate, TimingBackend
from photonas.errors import InputError
from photonas.optics.circuit import Noise

DEFAULT_SECONDS = 1.0
HEADROOM = 2


def events_allowed(shots: int) -> int:
    """A cloud may stop a circuit only after the time of so many events, and is paid for them.

    The few more keep a small number of shots from giving none by chance.
    """
    return HEADROOM * (shots + 10)


def rounded_up(price: float) -> float:
    """To hundredths, so that it is enough."""
    return math.ceil(100 * price - 1e-9) / 100


def counts_photons(backend: TimingBackend) -> bool:
    return bool(getattr(backend, "counts_photons", False))


def lack(backend: TimingBackend, circuit: CircuitDescription) -> str | None:
    """What keeps a device from running the circuit, whatever its size."""
    if circuit.bunched:
        return "Its input has several photons in one mode, and the device's sources give one each."
    if circuit.counts_photons and not counts_photons(backend):
        return (
            "Its Fock-space readout counts the photons in each mode, and the device has threshold "
            "detectors, which cannot."
        )
    return None


def estimate_on(backend: TimingBackend, circuit: CircuitDescription) -> Estimate:
    """For a whole sample."""
    one, count, lacking = backend.estimate(circuit), circuit.circuits, lack(backend, circuit)
    notes = [lacking] if lacking else []
    if count > 1:
        notes.append(
            f"A sample is compared with {count:,} stored ones, and each pair is a circuit. "
            "The tables count all pairs. In the assumptions that follow, a sample is one pair."
        )
    terms: Any = {name: count * ms for name, ms in one.terms.items()}
    return replace(
        one,
        **terms,
        fits=one.fits and not lacking,
        cost_eur=one.cost_eur and count * one.cost_eur,
        setting_ms=count * one.setting_ms,
        cloud_shots=one.cloud_shots and count * one.cloud_shots,
        assumptions=[*notes, *one.assumptions],
    )


@dataclass(frozen=True)
class Qpu:
    """The device that a run keeps to. A circuit of None stands for a model that has none.

    Attributes:
        find: Gives its timing backend. That may be a plugin's, so it is found only when needed.
        interferes: False makes the photons distinguishable, for the control of that name.
        budget: The euros that `test_samples` samples may cost together.
    """

    name: str
    find: Callable[[], TimingBackend] = field(compare=False, repr=False)
    max_seconds: float = math.inf
    max_cost: float = math.inf
    interferes: bool = True
    budget: float = math.inf
    test_samples: int = 0

    ideal = False
    shot_counts = (10, 30, 100, 300, 1000, 3000, 10_000)
    """A trained model is also scored with each of these."""

    @cached_property
    def backend(self) -> TimingBackend:
        return self.find()

    def noise(self, shots: int | None) -> Noise:
        hom = getattr(self.backend, "hom", 1.0) if self.interferes else 0.0
        return Noise(hom, getattr(self.backend, "phase_error", 0.0), shots or DEFAULT_SHOTS)

    def estimate(self, circuit: CircuitDescription) -> Estimate:
        return estimate_on(self.backend, circuit)

    def refusal(self, circuit: CircuitDescription | None) -> str | None:
        """Why this device, under these limits, cannot run the circuit."""
        if circuit is None:
            return f"The model has no circuit that {self.name} could run."
        if lacking := lack(self.backend, circuit):
            return f"{self.name} cannot run the circuit. {lacking}"
        estimate = self.estimate(circuit)
        if not estimate.fits:
            return f"{circuit.modes} modes and {circuit.photons} photons do not fit {self.name}."
        if estimate.quantum_ms > 1000 * self.max_seconds:
            seconds, limit = estimate.quantum_ms / 1000, self.max_seconds
            return f"A sample takes {seconds:.3g} s on the chip, over the limit of {limit:g} s."
        if estimate.cost_eur is None and self.max_cost < math.inf:
            raise InputError(f"{self.name} has no price, so --max-cost cannot be kept.")
        if (estimate.cost_eur or 0) > self.max_cost:
            return f"A sample costs €{estimate.cost_eur:.4f}, over the limit of €{self.max_cost:g}."
        return self._over_budget(circuit) if self.budget < math.inf else None

    def _over_budget(self, circuit: CircuitDescription) -> str | None:
        if (price := self._test_price(circuit)) > self.budget:
            return f"The test set costs up to €{price:,.2f}, over the budget of €{self.budget:g}."
        if (one := self.backend.estimate(circuit)).outlasts_job:
            return (
                f"A circuit takes {one.wait_seconds:,.0f} s in the cloud, and a job is cut at "
                f"{one.job_seconds:g} s."
            )
        return None

    def _test_price(self, circuit: CircuitDescription) -> float:
        """The upper limit that `predict` would ask consent for, in whole cents."""
        cost = self.estimate(replace(circuit, shots=events_allowed(circuit.shots))).cost_eur
        if cost is None:
            raise InputError(f"{self.name} has no price, so --budget cannot be kept.")
        return rounded_up(self.test_samples * cost)

    def most_shots(self, circuit: CircuitDescription) -> int:
        """The circuit's shots or, if those break a limit, the most that keep it. 0 if none do."""
        low, high = 0, circuit.shots
        while low < high:
            middle = (low + high + 1) // 2
            if self.refusal(replace(circuit, shots=middle)):
                high = middle - 1
            else:
                low = middle
        return low

    def check_reachable(self, circuits: Sequence[CircuitDescription | None]) -> None:
        """Refuse limits that no candidate can meet, naming the nearest that one can."""
        if not all(map(self.refusal, circuits)):
            return
        real = [each for each in circuits if each]
        if not real:
            raise InputError(f"{self.refusal(None)} Leave out --qpu, or choose another --family.")
        fitting = [each for each in map(self.estimate, real) if each.fits]
        if not fitting:
            smallest = min(real, key=lambda each: (each.modes, each.photons))
            raise InputError(
                f"No candidate can run, not even the smallest: {self.refusal(smallest)}"
            )
        unbudgeted = replace(self, budget=math.inf)
        if kept := [each for each in real if not unbudgeted.refusal(each)]:
            cheapest = min(kept, key=self._test_price)
            raise InputError(
                f"No candidate keeps to --budget on {self.name}, with {self.test_samples:,} test "
                f"samples. Not even the cheapest does: {self.refusal(cheapest)}"
            )
        fastest = min(fitting, key=lambda estimate: estimate.quantum_ms)
        price = "" if fastest.cost_eur is None else f" and costs €{fastest.cost_eur:.4f}"
        raise InputError(
            f"No candidate meets the limits on {self.name}. The nearest takes at least "
            f"{fastest.quantum_ms / 1000:.4g} s a sample on the chip{price}. Raise --max-seconds "
            "or --max-cost."
        )


class IdealQpu(Qpu):
    """What a run without `--qpu` keeps to: no noise and no limits. Its backend only gives times."""

    ideal = True
    shot_counts = ()  # type: ignore[assignment]

    def noise(self, shots: int | None) -> Noise:
        return Noise(float(self.interferes), shots=shots)

    def refusal(self, circuit: CircuitDescription | None) -> str | None:
        return None
