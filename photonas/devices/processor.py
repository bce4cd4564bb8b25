"""A trained model whose circuit runs on a Perceval processor."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import perceval as pcvl
import torch
from numpy.typing import NDArray

from photonas.contracts import DEFAULT_QPU
from photonas.devices import providers
from photonas.devices.billing import Quote
from photonas.devices.cloud import Cloud, Pace
from photonas.devices.estimate import device_of, devices, trained_circuit, trained_design
from photonas.devices.experiments import BATCH, ENOUGH, Experiment, Pairs, Sampling, Setting, Source
from photonas.devices.jobs import Jobs
from photonas.devices.local import Local, noise_model, simulator
from photonas.errors import InputError, PhotonasError
from photonas.optics.circuit import Noise
from photonas.qpu import counts_photons, lack
from photonas.runs.run import Run, snapshot
from photonas.runs.snapshot import Snapshot
from photonas.tasks.metric import Predictions

FALLBACK_TRANSMITTANCE = 0.06
"""Perceval's own, for a platform that reports none."""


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
        processor: "local" simulates the profile's noise in Perceval. "scaleway:NAME" is a platform
            of Scaleway, and any other name one of Quandela's cloud. It may also be your own
            `SimulatedComputer` or `RemoteComputer`, or a legacy `Processor` or `RemoteProcessor`.
        qpu: The profile that gives the local noise, and what a platform does not say of itself.
            By default it is the one that the platform is named after, or the run's, or Ascella.
        shots: Post-selected events for each sample: by default the run's, or 1,000.
        url: The cloud's address, in place of the one in Perceval's settings.
        project: The id of the Scaleway project that pays.
        spend: What this object may still spend, in the unit that the provider bills: credits on
            Quandela's cloud, and euros on Scaleway. Without it, no remote job is sent.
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
        project: str | None = None,
        spend: float | None = None,
        on_sample: Callable[[], object] = lambda: None,
    ) -> None:
        self.run, self.spend, self.on_sample, self.short = run, spend, on_sample, 0
        self._run = state = snapshot(run)
        self._description, self._circuit = trained_circuit(state), trained_design(state)[1]
        self.shots = Noise(shots=self._description.shots if shots is None else shots).shots or 0
        self._predictor = state.predictor
        self._network: Any = self._predictor.module().network

        name = processor if isinstance(processor, str) else None
        if url and name in (None, "local"):
            raise InputError("A url goes with the name of a remote platform.")
        if project and not (name and name.startswith(providers.SCALEWAY)):
            raise InputError("A project goes with a platform of Scaleway, named 'scaleway:NAME'.")
        self.qpu, self._profile = device_of(state, qpu or _namesake(state, name))
        if name and (lacking := lack(self._profile, self._description)):
            raise InputError(f"{self.qpu} cannot run the circuit. {lacking}")

        self._backend: Local | Cloud
        if name == "local":
            if not self._profile.estimate(self._description).fits:
                raise self._too_large(self.qpu)
            computer = simulator("CliffordClifford2017", noise_model(self._profile))
            self._use_local(computer, f"a local simulation of {self.qpu}")
        elif name is not None:
            self._use_cloud(providers.connect(name, url, project))
        elif isinstance(processor, pcvl.RemoteComputer):
            self._use_cloud(providers.Platform(processor))
        elif isinstance(processor, pcvl.AComputer) and not processor.is_remote:
            self._use_local(processor, processor.name)
        # The legacy classes are not named, so that they can leave Perceval.
        elif hasattr(processor, "get_rpc_handler"):
            self._use_cloud(providers.from_legacy(processor))
        elif hasattr(processor, "backend"):
            self._use_local(simulator(processor.backend, processor.noise), processor.name)
        else:
            raise InputError(
                "The processor is 'local', a platform's name, or one of Perceval's computers or "
                f"processors, not a {type(processor).__name__}."
            )

    def quote(self, X: Any) -> Quote:
        """What these raw samples would cost. No job is sent."""
        return self.quote_batches([X])

    def quote_batches(self, batches: Iterable[Any]) -> Quote:
        return self._quote([each for X in batches for each in self._settings(X)])

    def can_pay(self, quote: Quote) -> bool:
        return self._covers(quote.amount)

    def send_batches(self, batches: Iterable[Any], update: Callable[..., None]) -> None:
        """Have a cloud measure them all, in shared jobs. `update` is told the share done."""
        self._send([each for X in batches for each in self._settings(X)], update)

    def predict(self, X: Any) -> NDArray:
        """Each raw sample's likeliest label, or its number."""
        return self._predictor.candidate.task.in_users_terms(self.predictions(X).values)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Class probabilities for raw samples."""
        self._predictor.predict_proba([])  # a model that has none is refused before any job
        return self.predictions(X).required_probabilities()

    def predictions(self, X: Any, *, sent: bool = False) -> Predictions:
        """Raises `NoEventsError` once all samples were tried. `sent`: by `send_batches`."""
        (frequencies, empty), task = self._measure(X, sent), self._predictor.candidate.task
        samples = torch.from_numpy(self._predictor.preprocessor.transform(X).X)
        with torch.no_grad():
            outputs = self._network.read_out(torch.from_numpy(frequencies).float(), samples)
        found = task.predictions(outputs.numpy())
        if empty:
            values = _masked(task.in_users_terms(found.values), empty)
            table = None if found.probabilities is None else _masked(found.probabilities, empty)
            raise NoEventsError(empty, values, table)
        return found

    def frequencies(self, X: Any) -> NDArray[np.float64]:
        """The circuit's measured outputs, or a kernel's fidelities. With no event they are zero."""
        return self._measure(X, sent=False)[0]

    def _measure(self, X: Any, sent: bool) -> tuple[NDArray[np.float64], list[int]]:
        """Each sample's outputs, and the samples that have a circuit without any event."""
        experiment, settings = self._experiment, list(self._settings(X))
        if not sent:
            self._send(settings, lambda share: None)
        size, empty = experiment.per_sample, []
        outputs = np.zeros((len(settings) // size, experiment.outputs))
        for row in range(len(outputs)):
            own = settings[row * size : (row + 1) * size]
            parts, events = zip(
                *(experiment.read(each, self._backend.counts(each)) for each in own), strict=True
            )
            outputs[row] = np.concatenate(parts)
            self.short += int(sum(events) < ENOUGH * sum(each.events for each in own))
            if not all(events):
                empty.append(row)
            self.on_sample()
        return outputs, empty

    def _quote(self, settings: list[Setting]) -> Quote:
        samples = len(settings) // self._experiment.per_sample
        return self._backend.quote(Quote(samples, self.shots, self._name), settings)

    def _send(self, settings: list[Setting], update: Callable[..., None]) -> None:
        if (quote := self._quote(settings)).circuits and not self.can_pay(quote):
            raise InputError(f"{quote} Nothing was sent. To agree, set `spend` to that price.")
        self._backend.measure(settings, self._pay, update)

    def _covers(self, amount: float) -> bool:
        return self.spend is not None and amount <= self.spend + 1e-9

    def _pay(self, amount: float) -> bool:
        if self.spend is None or not self._covers(amount):
            return False
        self.spend -= amount
        return True

    def _settings(self, X: Any) -> Iterator[Setting]:
        prepared = self._predictor.preprocessor.transform(X)
        for start in range(0, len(prepared.X), BATCH):
            rows, components = (
                each[start : start + BATCH] for each in (prepared.X, prepared.components)
            )
            with torch.no_grad():
                phases = self._network.phases(torch.from_numpy(rows), torch.from_numpy(components))
            yield from self._experiment.settings(rows, phases.float().numpy())

    def _use_local(self, computer: Any, name: str) -> None:
        self.processor, self._name, noise = computer, name, computer.noise
        source = Source(noise.brightness * noise.transmittance, noise.indistinguishability)
        self._experiment = self._make_experiment(source)
        self._backend = Local(computer, self._experiment)

    def _use_cloud(self, platform: providers.Platform) -> None:
        self.processor, self._name = platform.computer, platform.name
        limits, circuit = platform.computer.specs.constraints, self._circuit
        for name, size in (("mode", circuit.modes), ("photon", circuit.photons)):
            low, high = (limits.get(f"{end}_{name}_count", size) for end in ("min", "max"))
            if not low <= size <= high:
                raise self._too_large(platform.name)
        profile, reported = self._profile, platform.performance
        assumed = 100 * getattr(profile, "transmittance", FALLBACK_TRANSMITTANCE)
        source = Source(
            reported.get("Transmittance (%)", assumed) / 100,
            reported.get("HOM (%)", 100 * getattr(profile, "hom", 1)) / 100,
        )
        self._experiment = self._make_experiment(source)
        model = b"".join(array.tobytes() for _, array in sorted(self._run.outcome.weights.items()))
        experiment = f"{self.shots} {platform.noise}".encode() + model
        jobs = Jobs(self._run.folder.path / "jobs", experiment, platform.identity, self.shots)
        tariff = platform.tariff(self.qpu, profile)
        self._backend = Cloud(platform, self._experiment, jobs, tariff, self._pace(platform))

    def _pace(self, platform: providers.Platform) -> Pace:
        """What the profile does not say of a cloud is taken from the default one."""
        usual = self._run.registry.get("qpu", DEFAULT_QPU)
        own, default = self._profile.estimate(self._description), usual.estimate(self._description)
        setting_ms = (own.setting_ms or default.setting_ms) + own.quantum_ms - own.detection_ms
        assumed = getattr(self._profile, "clock_mhz", usual.clock_mhz)
        clock_mhz = platform.performance.get("Clock (MHz)") or assumed
        clock_hz = math.inf if platform.simulated else 1e6 * clock_mhz
        return Pace(own.job_seconds or usual.job_seconds, setting_ms / 1000, clock_hz)

    def _make_experiment(self, source: Source) -> Experiment:
        if not source.transmittance > 0:
            raise InputError(f"{self._name} reports that no photon gets through.")
        circuit, module = self._circuit, self._network.circuit
        if circuit.measurement != "amplitudes":
            return Sampling(circuit, module, self.shots, self._description.survival, source)
        counting = counts_photons(self._profile) or self._description.bunched
        return Pairs(circuit.general(), module, self.shots, counting, source)

    def _too_large(self, device: str) -> InputError:
        c = self._circuit
        return InputError(
            f"The circuit's {c.modes} modes and {c.photons} photons do not fit {device}. "
            "A search with --qpu finds one that does."
        )


def _namesake(run: Snapshot, platform: str | None) -> str | None:
    """The profile that a platform is named after. A run's own file takes precedence."""
    if platform is None or run.folder.profile(run.settings.qpu):
        return None
    words = platform.lower().replace(":", "-").split("-")
    return next((name for name in devices(run.registry) if name in words), None)


def _masked(array: NDArray, rows: list[int]) -> NDArray:
    masked = np.ma.masked_array(array)
    masked[rows] = np.ma.masked
    return masked
