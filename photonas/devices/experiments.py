"""The circuits that a sample takes on a device, and how their counts become the model's numbers."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import perceval as pcvl
import torch
from numpy.typing import NDArray

from photonas.devices.estimate import trained_phases
from photonas.optics import spaces
from photonas.optics.circuit import Circuit, Noise
from photonas.optics.convert.perceval import Template
from photonas.optics.layer import PhotonicLayer
from photonas.optics.mesh import MeshCircuit
from photonas.optics.pairs import there_and_back
from photonas.optics.tables import readout_for
from photonas.qpu import events_allowed

Counts = list[tuple[list[int], int]]
"""Each state that was seen, as photons by mode, and how often."""
ENOUGH = 0.9
"""A circuit that got a smaller share of its events is reported, or if it was cut, sent again."""
RARE = 0.01
"""No circuit is given shots for a survival below this share of the model's usual one."""
BATCH = 256


def events_in(counts: Counts) -> int:
    return sum(count for _, count in counts)


def as_counts(results: Any) -> Counts:
    """From Perceval's `BSCount`."""
    return [(list(state), int(count)) for state, count in results.items()]


@dataclass(frozen=True)
class Source:
    """What a processor says of its photons."""

    transmittance: float
    hom: float


@dataclass(frozen=True, slots=True)
class Setting:
    """One set of phases on the chip.

    Attributes:
        sample: What tells it from the model's other settings.
        events: The post-selected events at which it stops.
        most_shots: The cloud shots at which it stops, should those events not come.
        pulses: Of the source, that it is expected to take.
        rare: Post-selection keeps so little that its events may never come.
    """

    sample: bytes
    phases: NDArray
    events: int
    most_shots: int
    pulses: float
    rare: bool = False


class Experiment(ABC):
    """
    Attributes:
        per_sample: How many settings a sample takes.
        outputs: How many numbers they give together.
    """

    per_sample: int
    outputs: int

    def __init__(
        self,
        circuit: Circuit | MeshCircuit,
        weights: list[float],
        shots: int,
        survival: float,
        source: Source,
    ) -> None:
        self.circuit, self.shots, self._rarest = circuit, shots, max(RARE * survival, 1e-12)
        self.template = Template(circuit, weights)
        tensors = torch.tensor(weights).split([size for _, size in circuit.weight_sizes])
        self._layer = PhotonicLayer.from_circuit(circuit, Noise(source.hom), weights=tensors)
        n = circuit.photons
        self._arriving = source.transmittance**n
        self._shots_per_event = (1 - (1 - source.transmittance) ** n) / self._arriving

    @abstractmethod
    def settings(self, rows: NDArray, phases: NDArray) -> Iterator[Setting]:
        """For prepared samples and their phases, sample by sample."""

    @abstractmethod
    def read(self, setting: Setting, counts: Counts) -> tuple[NDArray, int]:
        """The setting's part of the outputs, and how many events post-selection kept."""

    def for_perceval(self) -> pcvl.Experiment:
        """With threshold detectors, the filter lets through only what post-selection keeps, so
        the events that are asked for are post-selected ones."""
        circuit, experiment = self.circuit, pcvl.Experiment(self.template.circuit)
        counting = circuit.space == "fock" and circuit.photons > 1
        for mode in range(circuit.modes):
            experiment.add(mode, pcvl.Detector.pnr() if counting else pcvl.Detector.threshold())
        experiment.min_detected_photons_filter(circuit.photons)
        experiment.with_input(pcvl.BasicState(list(circuit.input_state)))
        return experiment

    @torch.no_grad()
    def _survivals(self, phases: NDArray) -> list[float]:
        batches = torch.from_numpy(phases).split(BATCH)
        return [each for batch in batches for each in self._layer.survival(batch).tolist()]


class Sampling(Experiment):
    """One setting a sample. The model takes the frequencies of its outcomes."""

    per_sample = 1

    def __init__(
        self,
        circuit: Circuit | MeshCircuit,
        layer: Any,
        shots: int,
        survival: float,
        source: Source,
    ) -> None:
        super().__init__(circuit, trained_phases(layer), shots, survival, source)
        outcomes = spaces.occupied_modes(circuit.space, circuit.modes, circuit.photons).tolist()
        self._outcomes = {tuple(modes): place for place, modes in enumerate(outcomes)}
        self._readout, self.outputs = readout_for(circuit.general()), circuit.outputs

    def settings(self, rows: NDArray, phases: NDArray) -> Iterator[Setting]:
        for row, angles, survival in zip(rows, phases, self._survivals(phases), strict=True):
            kept = max(survival, self._rarest)
            most_shots = math.ceil(events_allowed(self.shots) * self._shots_per_event / kept)
            pulses = self.shots / (self._arriving * kept)
            yield Setting(row.tobytes(), angles, self.shots, most_shots, pulses, survival < kept)

    def read(self, setting: Setting, counts: Counts) -> tuple[NDArray, int]:
        seen, outputs = {}, np.zeros(self.outputs)
        for state, count in counts:
            modes = tuple(mode for mode, photons in enumerate(state) for _ in range(photons))
            if (outcome := self._outcomes.get(modes)) is not None:
                seen[outcome] = count
        outcomes, times = list(seen), np.array(list(seen.values()))[:, None]
        np.add.at(outputs, self._readout.targets[outcomes], times * self._readout.shares[outcomes])
        events = int(times.sum())
        return outputs / max(events, 1), events


class Pairs(Experiment):
    """A kernel's: one setting for each stored sample, whose circuit follows backwards.

    The fidelity is the share of all loss-free events in which the photons return to their modes.
    Threshold detectors miss those with two photons in a mode, so the share among the events that
    they see is multiplied by the pair's survival, which is simulated.
    """

    def __init__(
        self, circuit: Circuit, comparisons: Any, shots: int, counts_photons: bool, source: Source
    ) -> None:
        space: spaces.Space = "fock" if counts_photons else "unbunched"
        pair = replace(there_and_back(circuit), space=space, measurement="probabilities")
        super().__init__(pair, trained_phases(comparisons), shots, 1.0, source)
        self._stored = comparisons.stored.numpy()
        self.per_sample = self.outputs = len(self._stored)

    def settings(self, rows: NDArray, phases: NDArray) -> Iterator[Setting]:
        most_shots = math.ceil(events_allowed(self.shots) * self._shots_per_event)
        pulses = self.shots / self._arriving
        for row, angles in zip(rows, phases, strict=True):
            pairs = np.hstack([np.tile(angles, (self.per_sample, 1)), self._stored])
            digest = hashlib.sha256(row.tobytes()).hexdigest()
            for number, survival in enumerate(self._survivals(pairs)):
                events = max(round(self.shots * survival), 1)
                name = f"{digest} with {number}".encode()
                yield Setting(name, pairs[number], events, most_shots, pulses)

    def read(self, setting: Setting, counts: Counts) -> tuple[NDArray, int]:
        home = list(self.circuit.input_state)
        events = sum(count for state, count in counts if sum(state) == self.circuit.photons)
        returns = sum(count for state, count in counts if state == home)
        return np.array(self._survivals(setting.phases[None])) * returns / max(events, 1), events
