"""A trained model whose circuit runs on a Perceval processor."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import perceval as pcvl
import torch
from numpy.typing import NDArray

from photonas.devices.estimate import device_of, trained_circuit, trained_design, trained_phases
from photonas.devices.jobs import Counts, Jobs, connect
from photonas.draws import own_draws
from photonas.errors import InputError, PhotonasError
from photonas.optics import spaces
from photonas.optics.circuit import Noise
from photonas.optics.convert.perceval import to_perceval
from photonas.optics.layer import PhotonicLayer
from photonas.optics.tables import readout_for
from photonas.qpu import lack
from photonas.runs.run import Run, snapshot
from photonas.tasks.metric import Predictions

HEADROOM = 2
"""A job may take this many times the shots that it is expected to need."""
RARE = 0.01
"""No sample is given shots for a survival below this share of the circuit's usual one."""
FALLBACK_TRANSMITTANCE = 0.06
"""Perceval's own, for a platform that reports none."""
BATCH = 256


@dataclass(frozen=True)
class Quote:
    """What is still to be sent. The price and the cloud shots are upper limits."""

    samples: int
    circuits: int
    events: int
    cloud_shots: int
    eur: float
    processor: str
    prices: str

    @property
    def price(self) -> str:
        """Rounded up, so that it is enough."""
        return f"{math.ceil(100 * self.eur - 1e-9) / 100:.2f}"

    def __str__(self) -> str:
        if not self.circuits:
            return (
                f"{self.samples:,} samples on {self.processor}, with {self.events:,} post-selected "
                "events each. There is nothing to send or to pay."
            )
        return (
            f"{self.samples:,} samples need {self.circuits:,} new circuits on {self.processor}, "
            f"with {self.events:,} post-selected events each. That takes at most "
            f"{self.cloud_shots:,} cloud shots, and at most €{self.price} at the prices of "
            f"the profile {self.prices}."
        )


class NoEventsError(PhotonasError):
    """No event survived post-selection for some samples.

    Attributes:
        samples: Their positions, from 0.
        values: The predictions of all samples, with those masked.
        probabilities: The same of the class probabilities, where the model gives any.
    """

    def __init__(self, samples: list[int], values: NDArray, probabilities: NDArray | None) -> None:
        listed = ", ".join(str(each + 1) for each in samples[:20]) + ", ..." * (len(samples) > 20)
        super().__init__(
            f"No event survived post-selection for {len(samples):,} of the samples (counting "
            f"from 1: {listed}), so they have no prediction. Try again, or leave them out."
        )
        self.samples, self.values, self.probabilities = samples, values, probabilities


class ProcessorPredictor:
    """A run's model, with its classical parts here and its circuit on a processor.

    Args:
        processor: "local" simulates the profile's noise in Perceval. Any other name is a platform
            of Quandela's cloud. A Perceval processor of your own has its circuit replaced.
        qpu: The profile that gives the local noise and the prices: the run's, or Ascella.
        shots: Post-selected events for each sample: by default the run's, or 1,000.
        url: The cloud's address, in place of the one in Perceval's settings.
        spend: The euros that this object may spend in all. Without it, no remote job is sent.
        on_sample: Called after each sample.

    Attributes:
        short: How many samples so far got under 90% of their events.
    """

    def __init__(
        self,
        run: Run,
        processor: Any = "local",
        *,
        qpu: str | None = None,
        shots: int | None = None,
        url: str | None = None,
        spend: float | None = None,
        on_sample: Callable[[], object] = lambda: None,
    ) -> None:
        self.run, self.spend, self.on_sample = run, spend, on_sample
        self.short, state = 0, snapshot(run)
        description = trained_circuit(state)
        self.shots = Noise(shots=description.shots if shots is None else shots).shots or 0
        self.qpu, self._profile = device_of(state, qpu)
        self._rarest = max(RARE * description.survival, 1e-12)
        self._predictor, self._circuit = state.predictor, trained_design(state)[1]
        self._network: Any = self._predictor.module().network
        self._weights = trained_phases(self._network.circuit)
        circuit, self._counts_photons = self._circuit, description.counts_photons
        if circuit.measurement == "amplitudes":
            raise InputError("photonas cannot run a kernel's pairs of circuits on a processor.")
        if isinstance(processor, str) and (lacking := lack(self._profile, description)):
            raise InputError(f"{self.qpu} cannot run the circuit. {lacking}")
        outcomes = spaces.occupied_modes(circuit.space, circuit.modes, circuit.photons).tolist()
        self._outcomes = {tuple(modes): place for place, modes in enumerate(outcomes)}
        self._readout = readout_for(circuit.general())

        if url and (processor == "local" or not isinstance(processor, str)):
            raise InputError("A url goes with the name of a remote platform.")
        if processor == "local":
            if not self._profile.estimate(description).fits:
                raise self._too_large(self.qpu)
            processor = pcvl.Processor(
                "CliffordClifford2017",
                noise=noise_model(self._profile),
                name=f"a local simulation of {self.qpu}",
            )
        self.processor = connect(processor, url) if isinstance(processor, str) else processor
        self._jobs = None
        if self.processor.is_remote:
            model = b"".join(array.tobytes() for _, array in sorted(state.outcome.weights.items()))
            experiment = f"{self.shots} {self.processor.noise}".encode() + model
            self._jobs = Jobs(self.processor, state.folder.path / "jobs", experiment)
        self._calibrate()

    def quote(self, X: Any) -> Quote:
        """What these raw samples would cost. No job is sent."""
        return self.quote_batches([X])

    def quote_batches(self, batches: Iterable[Any]) -> Quote:
        return self._quote(map(self._prepare, batches))

    def can_pay(self, quote: Quote) -> bool:
        return self.spend is not None and quote.eur <= self.spend + 1e-9

    def predict(self, X: Any) -> NDArray:
        """Each raw sample's likeliest label, or its number."""
        return self._predictor.candidate.task.in_users_terms(self.predictions(X).values)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Class probabilities for raw samples."""
        self._predictor.predict_proba([])  # a model that has none is refused before any job
        return self.predictions(X).required_probabilities()

    def predictions(self, X: Any) -> Predictions:
        """Raises `NoEventsError` once all samples were tried."""
        frequencies, task = self.frequencies(X), self._predictor.candidate.task
        samples = torch.from_numpy(self._predictor.preprocessor.transform(X).X)
        with torch.no_grad():
            outputs = self._network.read_out(torch.from_numpy(frequencies).float(), samples)
        found = task.predictions(outputs.numpy())
        empty = np.flatnonzero(~frequencies.any(1)).tolist()
        if empty:
            values = _masked(task.in_users_terms(found.values), empty)
            table = None if found.probabilities is None else _masked(found.probabilities, empty)
            raise NoEventsError(empty, values, table)
        return found

    def frequencies(self, X: Any) -> NDArray[np.float64]:
        """The circuit's measured outputs. If no event survived, a row is all zeros."""
        samples = self._prepare(X)
        result = np.zeros((len(samples), self._circuit.outputs))
        with self._jobs.lock() if self._jobs else nullcontext():
            if (quote := self._quote([samples])).circuits and not self.can_pay(quote):
                raise InputError(f"{quote} Nothing was sent. To agree, set `spend` to that price.")
            try:
                for row, sample in zip(result, samples, strict=True):
                    events = self._add_events(row, self._measure(sample))
                    row /= max(events, 1)
                    self.on_sample()
                    self.short += int(events < 0.9 * self.shots)
                    sample.empty = not row.any()
            finally:
                for sample in samples:
                    if sample.empty and sample.record:  # so that it can be tried again
                        sample.record.unlink(missing_ok=True)
        return result

    def _add_events(self, outputs: NDArray, counts: Counts) -> int:
        """Those that post-selection keeps. Return how many they are."""
        events, readout = 0, self._readout
        for state, count in counts:
            modes = tuple(mode for mode, photons in enumerate(state) for _ in range(photons))
            if (outcome := self._outcomes.get(modes)) is not None:
                np.add.at(outputs, readout.targets[outcome], count * readout.shares[outcome])
                events += count
        return events

    def _calibrate(self) -> None:
        """Learn how many of the processor's shots an event takes, and that it has the room."""
        processor, circuit = self.processor, self._circuit
        if processor.is_remote:
            limits = processor.constraints
            for name, size in (("mode", circuit.modes), ("photon", circuit.photons)):
                low, high = (limits.get(f"{end}_{name}_count", size) for end in ("min", "max"))
                if not low <= size <= high:
                    raise self._too_large(processor.name)
            assumed = 100 * getattr(self._profile, "transmittance", FALLBACK_TRANSMITTANCE)
            transmittance = processor.performance.get("Transmittance (%)", assumed) / 100
            hom = processor.performance.get("HOM (%)", 100 * getattr(self._profile, "hom", 1)) / 100
        else:
            noise = processor.noise
            transmittance, hom = noise.brightness * noise.transmittance, noise.indistinguishability
        if not transmittance > 0:
            raise InputError(f"{processor.name} reports that no photon gets through.")
        n = circuit.photons
        self._shots_per_event = (1 - (1 - transmittance) ** n) / transmittance**n
        with own_draws(0):
            self._layer = PhotonicLayer.from_circuit(circuit, Noise(hom))
        torch.nn.utils.vector_to_parameters(torch.tensor(self._weights), self._layer.parameters())

    def _too_large(self, device: str) -> InputError:
        c = self._circuit
        return InputError(
            f"The circuit's {c.modes} modes and {c.photons} photons do not fit {device}. "
            "A search with --qpu finds one that does."
        )

    @torch.no_grad()
    def _prepare(self, X: Any) -> list[_Sample]:
        prepared, samples = self._predictor.preprocessor.transform(X), []
        for start in range(0, len(prepared.X), BATCH):
            rows, components = (
                each[start : start + BATCH] for each in (prepared.X, prepared.components)
            )
            phases = self._network.phases(
                torch.from_numpy(rows), torch.from_numpy(components)
            ).float()
            survivals = self._layer.survival(phases).tolist()
            for row, angles, survival in zip(rows, phases.tolist(), survivals, strict=True):
                # The few events more keep a small number of shots from giving none by chance.
                expected = (self.shots + 10) * self._shots_per_event / max(survival, self._rarest)
                record = self._jobs.record(row.tobytes()) if self._jobs else None
                samples.append(_Sample(angles, math.ceil(HEADROOM * expected), record))
        return samples

    def _quote(self, batches: Iterable[list[_Sample]]) -> Quote:
        count = 0
        unsent: dict[Path, int] = {}
        for samples in batches:
            count += len(samples)
            unsent |= {
                t.record: t.most_shots for t in samples if t.record and not t.record.exists()
            }
        shots = sum(unsent.values())
        eur = self._price(len(unsent), shots) if unsent else 0.0
        return Quote(count, len(unsent), self.shots, shots, eur, self.processor.name, self.qpu)

    def _price(self, circuits: int, shots: int) -> float:
        prices = [getattr(self._profile, name, None) for name in ("circuit_eur", "shot_eur")]
        if prices[0] is None or prices[1] is None:
            raise InputError(
                f"The profile {self.qpu} has no price, so none can be stated. Name one that has "
                "'circuit_eur' and 'shot_eur' with --qpu."
            )
        return circuits * prices[0] + shots * prices[1]

    def _measure(self, sample: _Sample) -> Counts:
        if not (self._jobs and sample.record):
            self._load(sample.phases)
            states = self.processor.samples(self.shots, min(sample.most_shots, 2**62))["results"]
            return [(list(state), count) for state, count in Counter(states).items()]
        if not sample.record.exists():
            assert self.spend is not None
            self._load(sample.phases)
            self.spend -= self._price(1, sample.most_shots)
            self._jobs.send(sample.record, self.shots, sample.most_shots)
        return self._jobs.collect(sample.record)

    def _load(self, phases: list[float]) -> None:
        """With threshold detectors, the filter lets through only what post-selection keeps, so
        the events that are asked for are post-selected ones."""
        processor, circuit = self.processor, self._circuit
        processor.clear_input_and_circuit(circuit.modes)
        processor.set_circuit(to_perceval(circuit, self._weights, phases))
        detector = pcvl.Detector.pnr if self._counts_photons else pcvl.Detector.threshold
        for mode in range(circuit.modes):
            processor.add(mode, detector())
        processor.min_detected_photons_filter(circuit.photons)
        processor.with_input(pcvl.BasicState(list(circuit.input_state)))


@dataclass
class _Sample:
    phases: list[float]
    most_shots: int
    record: Path | None
    empty: bool = False


def _masked(array: NDArray, rows: list[int]) -> NDArray:
    masked = np.ma.masked_array(array)
    masked[rows] = np.ma.masked
    return masked


def noise_model(profile: object) -> pcvl.NoiseModel:
    """A profile's flaws, as far as it states them."""
    names = {"transmittance": "transmittance", "indistinguishability": "hom"}
    names |= {"g2": "g2", "phase_error": "phase_error"}
    return pcvl.NoiseModel(
        **{theirs: getattr(profile, ours, None) for theirs, ours in names.items()}
    )
