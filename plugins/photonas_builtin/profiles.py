"""Devices as their figures, and the files that describe a user's own."""

import json
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from photonas import CircuitDescription, Estimate, InputError

LAYER_MS = 1e-4 / (299_792.458 / 3.44)
"""Light's time through one layer of a mesh, taken as 0.1 mm of silicon waveguide."""
LATENCY_MS = 0.8
SPREAD = {"prep_ms": 0.02, "detection_ms": 0.10, "latency_ms": 0.05}
"""The relative standard deviations in Q-PhotoNAS."""
RAREST = 1e-100
"""A floor on the chance of an event, which keeps hopeless times finite."""

RANGES = {
    "modes": (2, 10_000),
    "photons": (1, 10_000),
    "clock_mhz": (1e-6, 100_000),
    "transmittance": (1e-6, 1),
    "hom": (0, 1),
    "g2": (0, 0.5),
    "phase_error": (0, 3.14),
    "reconfiguration_ms": (0, 1e7),
    "circuit_eur": (0, 1e6),
    "shot_eur": (0, 1e6),
    "job_seconds": (1, 1e7),
}
PRICES = ("circuit_eur", "shot_eur")
OPTIONAL = (*PRICES, "job_seconds")
CLOUD = ("setting_seconds", "job_seconds")
PERCEVAL_KEYS = {
    "Clock (MHz)": ("clock_mhz", 1),
    "Transmittance (%)": ("transmittance", 100),
    "HOM (%)": ("hom", 100),
    "g2 (%)": ("g2", 100),
}


@dataclass(frozen=True)
class Profile:
    """A chip with one universal mesh and uniform loss.

    Attributes:
        clock_mhz: How often the source sends all the photons.
        transmittance: The chance that a photon is emitted, passes and is detected.
        reconfiguration_ms: The time to set the mesh, once for each sample.
        shot_eur: The price of an event with at least one photon detected.
        counts_photons: Its detectors tell one photon from two. Otherwise they are thresholds.
        source: Where the figures are from, as sentences.
        setting_seconds: What a cloud takes to compile and set a circuit of 1, 2, ... photons.
            Beyond the last, it grows in proportion to the photons.
        job_seconds: The cloud's time limit for a job.
    """

    modes: int
    photons: int
    clock_mhz: float
    transmittance: float
    hom: float
    g2: float
    phase_error: float
    reconfiguration_ms: float
    circuit_eur: float | None = None
    shot_eur: float | None = None
    source: tuple[str, ...] = field(default=(), compare=False, repr=False)
    # A run records the repr, so later fields stay out of it.
    counts_photons: bool = field(default=False, repr=False)
    setting_seconds: tuple[float, ...] = field(default=(0.0,), repr=False)
    job_seconds: float | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        priced = (self.circuit_eur, self.shot_eur) != (None, None)
        for name, bounds in RANGES.items():
            value = getattr(self, name)
            if value is not None or name not in OPTIONAL or (priced and name in PRICES):
                _check(name, value, *bounds)
        for seconds in self.setting_seconds or [None]:
            _check("setting_seconds", seconds, 0, 1e6)
        if not isinstance(self.counts_photons, bool):
            raise InputError(f"'counts_photons' is true or false, not {self.counts_photons!r}.")
        if self.photons > self.modes:
            raise InputError(f"'photons' cannot be {self.photons} with {self.modes} modes.")

    def estimate(self, circuit: CircuitDescription) -> Estimate:
        kept = self.transmittance**circuit.photons * circuit.survival
        pulses = circuit.shots / max(kept, RAREST)
        billed = pulses * (1 - (1 - self.transmittance) ** circuit.photons)
        cost, price = None, "The profile names no price."
        if self.circuit_eur is not None and self.shot_eur is not None:
            cost = self.circuit_eur + billed * self.shot_eur
            price = (
                f"A sample costs €{self.circuit_eur:g} for its circuit, and "
                f"€{1e6 * self.shot_eur:g} a million for its {billed:.3g} cloud shots "
                "(events with any photon detected)."
            )
        odds = f"{kept:.3g}" if kept > RAREST else f"less than {RAREST:g}, taken as that,"
        known = min(circuit.photons, len(self.setting_seconds))
        setting = self.setting_seconds[known - 1] * circuit.photons / known
        cloud = (
            [f"Its cloud takes {setting:.3g} s to compile and set a circuit."] if setting else []
        )
        if self.job_seconds:
            cloud.append(f"A job lasts at most {self.job_seconds:g} s, so samples fill several.")
        return Estimate(
            fits=circuit.modes <= self.modes and circuit.photons <= self.photons,
            prep_ms=self.reconfiguration_ms,
            propagation_ms=4 * self.modes * LAYER_MS,
            detection_ms=pulses / (1000 * self.clock_mhz),
            latency_ms=LATENCY_MS,
            cost_eur=cost,
            spread=SPREAD,
            setting_ms=1000 * setting,
            job_seconds=self.job_seconds,
            cloud_shots=billed,
            assumptions=[
                f"The device has {self.modes} modes and {self.photons} photons, at "
                f"{self.clock_mhz:g} MHz, and takes {self.reconfiguration_ms:g} ms to reconfigure.",
                f"Its transmittance from source to detector is {100 * self.transmittance:g}%.",
                f"The times do not depend on its noise: HOM visibility {100 * self.hom:g}%, "
                f"g2 {100 * self.g2:g}% and phase error {self.phase_error:g} rad.",
                f"After loss and post-selection, a pulse has a chance of {odds} to give an event.",
                price,
                *cloud,
                *self.source,
                "The latency and the spread of each term are those of Q-PhotoNAS.",
            ],
        )


def _check(name: str, value: Any, low: float, high: float) -> None:
    whole = name in ("modes", "photons")
    if value is None:
        raise InputError(f"{name!r} is missing.")
    number = isinstance(value, int if whole else int | float) and not isinstance(value, bool)
    if not number or not low <= value <= high:
        kind = "a whole number" if whole else "a number"
        hint = " (a fraction: 6% is 0.06)" if high <= 1 else ""
        raise InputError(
            f"{name!r} cannot be {value!r}. It is {kind} from {low:g} to {high:g}{hint}."
        )


_SCALEWAY = "Scaleway's Quantum as a Service documentation"
_LOG = (
    "one user's public log of jobs on Belenos, from October 2026 "
    "(Oichkatzelesfrettschen/gororoba-quantum on GitHub)"
)
_ASCELLA = Profile(
    modes=12,
    photons=6,
    clock_mhz=4.0,
    transmittance=0.06,
    hom=0.85,
    g2=0.01,
    phase_error=0.02,
    reconfiguration_ms=50.0,
    circuit_eur=0.30,
    shot_eur=1e-6,
    # The middles of the log's ranges. It has none for 4 and 5 photons, which are interpolated.
    setting_seconds=(8.5, 14.0, 26.0, 34.2, 42.3, 50.5),
    job_seconds=300,
    source=(
        f"Modes, photons, clock and price are from {_SCALEWAY}.",
        f"The cloud's times are borrowed from {_LOG}.",
        "Transmittance, HOM, g2, phase error and reconfiguration time are assumed, not measured.",
    ),
)
_BELENOS_SOURCE = (
    f"Modes, photons and price are from {_SCALEWAY}.",
    f"Clock, transmittance and the cloud's times are from {_LOG}.",
    "HOM, g2, phase error and reconfiguration time are assumed, not measured.",
)
_WHAT_IF = "This device does not exist: it is Ascella with electro-optic shifters, at 1 ns a layer."
BUILT_IN = {
    "ascella": _ASCELLA,
    "altair": replace(_ASCELLA, modes=20, photons=10, clock_mhz=3.0),
    "belenos": replace(
        _ASCELLA, modes=24, photons=12, clock_mhz=4.94, transmittance=0.027, source=_BELENOS_SOURCE
    ),
    "ascella-eo": replace(_ASCELLA, reconfiguration_ms=50e-6, source=(_WHAT_IF, *_ASCELLA.source)),
}


def from_figures(figures: Mapping[str, Any]) -> Profile:
    """A profile from `Profile`'s fields, Perceval's performance figures, or both.

    `base` names a built-in profile that gives whatever is left out.
    """
    given = _by_our_names(figures)
    base = given.pop("base", None)
    if base is not None and base not in list(BUILT_IN):
        raise InputError(f"'base' cannot be {base!r}. Valid names: {', '.join(BUILT_IN)}.")
    if base:
        assumed = {name: getattr(BUILT_IN[base], name) for name in (*RANGES, *CLOUD)}
    elif figures.keys() & PERCEVAL_KEYS:
        unreported = "phase_error", "reconfiguration_ms", *CLOUD
        assumed = {name: getattr(_ASCELLA, name) for name in unreported}
    else:
        assumed = {}
    values = assumed | given
    if missing := [name for name in RANGES if name not in values and name not in OPTIONAL]:
        raise InputError(
            f"It lacks {', '.join(map(repr, missing))}. Add what is missing, or name a built-in "
            f"profile to take it from as 'base': {', '.join(BUILT_IN)}."
        )
    source = [f"These figures are your own: {', '.join(given)}."] if given else []
    if borrowed := [name for name in assumed if name not in given]:
        source.append(f"These are assumed, as for {base or 'ascella'}: {', '.join(borrowed)}.")
    return Profile(**values, source=tuple(source))


def _by_our_names(figures: Mapping[str, Any]) -> dict[str, Any]:
    names, given = ["base", *RANGES, "counts_photons", "setting_seconds", *PERCEVAL_KEYS], {}
    for key, value in figures.items():
        name = key.strip().lower().replace("-", "_")
        if key in PERCEVAL_KEYS:
            name, scale = PERCEVAL_KEYS[key]
            _check(key, value, *(scale * bound for bound in RANGES[name]))
            value /= scale
        elif name not in names:
            lowered = {each.lower(): each for each in names}
            close = get_close_matches(name, lowered, n=1, cutoff=0.75)
            if figures.keys() & PERCEVAL_KEYS and not close:
                continue  # platforms report more than we use
            hint = f" Did you mean {lowered[close[0]]!r}?" if close else ""
            raise InputError(f"Unknown field {key!r}.{hint} Valid names: {', '.join(names)}.")
        if name in given:
            raise InputError(f"{name!r} is given twice, the second time as {key!r}.")
        if name == "setting_seconds":
            value = tuple(value) if isinstance(value, list) else (value,)
        given[name] = value
    return given


def _read(path: Path, parse: Callable[[str], Any]) -> Profile:
    try:
        figures = parse(path.read_text("utf-8-sig"))
        if not isinstance(figures, dict):
            raise InputError("It must map names to figures.")
        return from_figures(figures)
    except FileNotFoundError:
        raise InputError(f"The device profile {path} does not exist.") from None
    except UnicodeError:
        raise InputError(f"The device profile {path} is not UTF-8 text. Save it as that.") from None
    except (tomllib.TOMLDecodeError, json.JSONDecodeError) as error:
        kind = path.suffix[1:].upper()
        raise InputError(f"The device profile {path} is not valid {kind}: {error}.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"The device profile {path} cannot be used. {error}") from error


def read_toml(path: Path) -> Profile:
    return _read(path, tomllib.loads)


def read_json(path: Path) -> Profile:
    return _read(path, json.loads)
