"""What a circuit is, and what disturbs it. Plain data: nothing here imports torch or numba."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from photonas.errors import InputError, unknown
from photonas.memory import available
from photonas.optics import spaces
from photonas.optics.elements import (
    Element,
    Permutation,
    Shifter,
    Splitter,
    Unitary,
    angles_of,
    element_from_json,
    element_to_json,
    matrix_of,
    tuples,
    width_of,
)
from photonas.optics.spaces import Space

Measurement = Literal["probabilities", "mode_expectations", "amplitudes"]
Grouping = Literal["mod", "lex"]

MAX_AMPLITUDES = 10**8
"""Over all photon numbers: 27 modes with 14 photons. Past it, the 32-bit tables could overflow."""
MAX_PHOTONS = 32
"""The factorial of many more does not fit a float32."""
MERLIN_BYTES = 50
"""What MerLin holds for each multiply-add and sample of a batch: 2.3 GB at 17 modes and 64."""


@dataclass(frozen=True)
class Noise:
    """A device's flaws that change the distribution of outcomes.

    Attributes:
        hom: The Hong-Ou-Mandel visibility, from 0 (distinguishable photons) to 1.
        phase_error: Each phase shifter is off by up to this many radians, anew for each sample.
        shots: Post-selected events per sample. None gives the exact probabilities.
    """

    hom: float = 1.0
    phase_error: float = 0.0
    shots: int | None = None

    def __post_init__(self) -> None:
        if not (0 <= self.hom <= 1 and 0 <= self.phase_error < math.inf):
            raise InputError(f"hom must be from 0 to 1, and phase_error at least 0: {self}.")
        if self.shots is not None and self.shots < 1:
            raise InputError(f"shots must be at least 1, not {self.shots}.")


IDEAL = Noise()


class Costs:
    """What simulating a circuit takes. `Circuit` and `MeshCircuit` both have these."""

    modes: int
    photons: Any
    outputs: Any
    space: Space

    @property
    def outcomes(self) -> int:
        """The states of the space that hold all the photons."""
        return spaces.state_count(self.space, self.modes, self.photons)

    def multiply_adds(self, noise: Noise = IDEAL) -> int:
        """Roughly, the complex multiply-adds of one sample's forward pass."""
        steps = sum(min(k, self.modes) * size for k, size in enumerate(self._level_sizes(noise)))
        return self.photons * self._one_photon_cost() + steps

    def memory(self, noise: Noise = IDEAL) -> int:
        """Roughly, the bytes that simulating it takes, whatever the batch."""
        tables = sum(8 * k * size for k, size in enumerate(self._level_sizes(IDEAL)))
        amplitudes = (320 if 0 < noise.hom < 1 else 128) * sum(self._level_sizes(noise))
        return tables + amplitudes + 128 * self.outputs

    def check_memory(self, noise: Noise = IDEAL, copies: int = 1, merlin_batch: int = 0) -> None:
        """Refuse a circuit that `copies` processes could not simulate at once."""
        on_merlin = MERLIN_BYTES * merlin_batch * self.multiply_adds(noise) if merlin_batch else 0
        needed = copies * (self.memory(noise) + on_merlin)
        if needed < 2**20:  # asking the system would take longer than building the layer
            return
        free = available()
        name = f"A circuit of {self.modes} modes and {self.photons} photons"
        if needed > free:
            each = f" in {copies} workers" if copies > 1 else ""
            raise InputError(
                f"{name} needs about {needed / 1e9:,.1f} GB of memory{each}, and "
                f"{free / 1e9:,.1f} GB is free. Use fewer inputs, photons or workers."
            )
        sizes, most = self._level_sizes(noise), 2 ** (31 - spaces.mode_bits(self.modes))
        if sum(sizes) > MAX_AMPLITUDES or max(self._level_sizes(IDEAL)) > most:
            raise InputError(
                f"{name} has more than {min(MAX_AMPLITUDES, most):,} amplitudes, which is the "
                "limit. Use fewer inputs or photons."
            )

    def _one_photon_cost(self) -> int:
        raise NotImplementedError

    def _level_sizes(self, noise: Noise) -> list[int]:
        """Amplitudes held per photon number. Partial distinguishability has a set per subset."""
        return [
            spaces.state_count(self.space, self.modes, k)
            * (math.comb(self.photons, k) if 0 < noise.hom < 1 else 1)
            for k in range(self.photons + 1)
        ]


def groups_of(count: int, groups: int, grouping: Grouping) -> NDArray[np.int32]:
    """The group of each of `count` things: `mod` deals them out in turn, and `lex` in runs."""
    positions = np.arange(count, dtype=np.int32)
    return positions % groups if grouping == "mod" else positions // math.ceil(count / groups)


class Detection(NamedTuple):
    """Detectors that do not count every photon, as a table.

    Attributes:
        readings: What they can report: a count for each mode.
        chances: For each outcome, pairs of a position in `readings` and its probability.
    """

    readings: tuple[tuple[int, ...], ...]
    chances: tuple[tuple[tuple[int, float], ...], ...]


@dataclass(frozen=True)
class Circuit(Costs):
    """Any linear-optical circuit, with the light that enters it and what is measured.

    Attributes:
        input_state: The photons in each mode.
        elements: In the order that light meets them.
        inputs: How many numbers a sample has.
        weight_sizes: The name and length of each trained tensor. Angles count through them all.
        space: Outcomes outside it are dropped, and the others renormalised.
        group_count: If given, the results are summed into so many outputs, by `grouping`.
        detection: If given, the probabilities are those of its readings.
    """

    input_state: tuple[int, ...]
    elements: tuple[Element, ...]
    inputs: int = 0
    weight_sizes: tuple[tuple[str, int], ...] = ()
    space: Space = "unbunched"
    measurement: Measurement = "probabilities"
    group_count: int | None = None
    grouping: Grouping = "mod"
    detection: Detection | None = None

    def __post_init__(self) -> None:
        for name, kind in ("space", Space), ("measurement", Measurement), ("grouping", Grouping):
            if getattr(self, name) not in get_args(kind):
                raise unknown(name, getattr(self, name), get_args(kind))
        for name in "input_state", "elements", "weight_sizes":  # a list could not be hashed
            object.__setattr__(self, name, tuple(getattr(self, name)))
        check_input_state(self.input_state, self.space)
        if self.measurement == "amplitudes" and self.group_count:
            raise InputError("Amplitudes cannot be grouped.")
        if self.measurement != "probabilities" and self.detection:
            raise InputError(f"Detectors need probabilities, not {self.measurement}.")
        if self.group_count is not None and self.group_count < 1:
            raise InputError(f"A circuit's outputs must be at least 1, not {self.group_count}.")
        if self.detection:
            readings, chances = self.detection
            named = {position for row in chances for position, _ in row}
            if len(chances) != self.outcomes or not named <= set(range(len(readings))):
                raise InputError("The detection must map each outcome to some of its readings.")
        weights = self.weight_count
        for element in self.elements:
            _check_element(element, self.modes, weights, self.inputs)

    @property
    def modes(self) -> int:  # type: ignore[override]
        return len(self.input_state)

    @property
    def photons(self) -> int:
        return sum(self.input_state)

    @property
    def sources(self) -> list[int]:
        """The mode that each photon enters."""
        return [mode for mode, count in enumerate(self.input_state) for _ in range(count)]

    @property
    def weight_count(self) -> int:
        return sum(size for _, size in self.weight_sizes)

    @property
    def shifters(self) -> int:
        return sum(isinstance(element, Shifter) for element in self.elements)

    @property
    def outputs(self) -> int:
        return self.group_count or self.ungrouped_outputs

    @property
    def states(self) -> list[tuple[int, ...]]:
        """The photon counts that the outputs stand for, in order, before any grouping."""
        if self.detection:
            return list(self.detection.readings)
        return list(map(tuple, spaces.photon_counts(self.space, self.modes, self.photons).tolist()))

    @property
    def groups(self) -> NDArray[np.int32]:
        """The output that each of `states`, or each mode's expectation, is added to."""
        count = self.ungrouped_outputs
        return groups_of(count, self.group_count or count, self.grouping)

    def general(self) -> Circuit:
        """Itself, so that code can take a `MeshCircuit` too."""
        return self

    def grouped(self, outputs: int | None, grouping: Grouping = "mod") -> Circuit:
        """The same circuit with its results summed into so many outputs, or into none."""
        return replace(self, group_count=outputs, grouping=grouping)

    def whole_state(self) -> Circuit:
        """The same optics, giving the amplitude of every Fock state."""
        unread = replace(self, group_count=None, detection=None)
        return replace(unread, space="fock", measurement="amplitudes")

    def to_json(self) -> str:
        return json.dumps(vars(self) | {"elements": list(map(element_to_json, self.elements))})

    @classmethod
    def from_json(cls, text: str) -> Circuit:
        try:
            fields = {name: tuples(value) for name, value in json.loads(text).items()}
            fields["elements"] = tuple(map(element_from_json, fields["elements"]))
            fields["detection"] = fields["detection"] and Detection(*fields["detection"])
            return cls(**fields)
        except (AttributeError, KeyError, TypeError, json.JSONDecodeError) as error:
            raise InputError(f"This is not a stored circuit: {error!r}.") from error

    @property
    def ungrouped_outputs(self) -> int:
        if self.measurement == "mode_expectations":
            return self.modes
        return len(self.detection.readings) if self.detection else self.outcomes

    def _one_photon_cost(self) -> int:
        return sum(width_of(element) ** 2 for element in self.elements)


def check_input_state(state: tuple[int, ...], space: Space) -> None:
    if not 1 <= sum(state) <= MAX_PHOTONS or min(state) < 0:
        raise InputError(f"An input state has 1 to {MAX_PHOTONS} photons, unlike {list(state)}.")
    if space == "unbunched" and sum(state) > len(state):
        raise InputError(f"{sum(state)} photons do not fit {len(state)} modes unbunched.")
    if space == "dual_rail" and len(state) != 2 * sum(state):
        raise InputError(
            f"The dual_rail space has two modes for each photon, unlike {list(state)}."
        )


def _check_element(element: Element, modes: int, weights: int, inputs: int) -> None:
    """The kernels follow these positions unchecked."""
    width, fault = width_of(element), ""
    if not 0 <= element.mode <= modes - width:
        fault = f"does not fit {modes} modes"
    elif isinstance(element, Splitter) and element.convention not in ("Rx", "Ry", "H"):
        fault = f"has the unknown convention {element.convention!r}"
    elif isinstance(element, Permutation) and sorted(element.order) != list(range(width)):
        fault = "does not name each of its modes once"
    elif isinstance(element, Unitary):
        matrix = matrix_of(element)
        square = matrix.shape == (width, width)
        if not (square and np.allclose(matrix @ matrix.conj().T, np.eye(width), atol=1e-5)):
            fault = "is not unitary"
    for angle in angles_of(element):
        for terms, count in (angle.weights, weights), (angle.inputs, inputs):
            if terms and not all(0 <= position < count for position, _ in terms):
                fault = f"reads past the circuit's {weights} weights or {inputs} inputs"
    if fault:
        raise InputError(f"The {type(element).__name__} at mode {element.mode} {fault}.")
