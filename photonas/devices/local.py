"""Settings on one of Perceval's simulators, in this process."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import perceval as pcvl

from photonas.devices.billing import Quote
from photonas.devices.experiments import Counts, Experiment, Setting, as_counts

MOST_SHOTS = 2**31 - 1
"""The largest limit that Perceval's sampler takes. Five photons need more for 1,000 events."""


class Local:
    """It costs nothing, so each setting is measured when its counts are asked for."""

    def __init__(self, computer: Any, experiment: Experiment) -> None:
        self._computer, self._template = computer, experiment.template
        self._experiment = experiment.for_perceval()
        self._parameters = self._experiment.get_circuit_parameters()

    def quote(self, nothing: Quote, settings: Iterable[Setting]) -> Quote:
        return nothing

    def measure(
        self, settings: Iterable[Setting], pay: Callable[[float], bool], update: Callable[..., None]
    ) -> None:
        pass

    def counts(self, setting: Setting) -> Counts:
        for name, value in self._template.values(setting.phases).items():
            self._parameters[name].set_value(value)
        # Not "sample_count", which SLOS draws from a normal approximation.
        computation = pcvl.Computation(self._computer.get_command("samples"), self._experiment)
        computation.add_params(max_samples=setting.events)
        if setting.rare or setting.most_shots <= MOST_SHOTS:
            computation.add_params(max_shots=min(setting.most_shots, MOST_SHOTS))
        return as_counts(Counter(self._computer.execute(computation)["results"]))


def simulator(backend: Any, noise: pcvl.NoiseModel) -> pcvl.SimulatedComputer:
    computer = pcvl.SimulatedComputer(backend)
    computer.noise = noise
    return computer


def noise_model(profile: object) -> pcvl.NoiseModel:
    """A profile's flaws, as far as it states them."""
    names = {"transmittance": "transmittance", "indistinguishability": "hom"}
    names |= {"g2": "g2", "phase_error": "phase_error"}
    return pcvl.NoiseModel(
        **{theirs: getattr(profile, ours, None) for theirs, ours in names.items()}
    )
