"""The hooks. Each returns a mapping from names to things. Keep those that you need."""

import photonas

from .dataset import spirals
from .family import RandomWaves
from .proxy import MeanCurve
from .qpu import Benchtop


def arctan(features: int, scale_init: float, bias: bool) -> object:
    # Every command imports every plugin, so torch is imported only when a network is built.
    from .encoder import ArctanEncoder

    return ArctanEncoder(features, scale_init, bias)


@photonas.hookimpl
def photonas_datasets() -> dict[str, object]:
    return {"spirals": spirals}


@photonas.hookimpl
def photonas_encoders() -> dict[str, object]:
    return {"arctan": arctan}


@photonas.hookimpl
def photonas_timing_backends() -> dict[str, object]:
    return {"benchtop": Benchtop()}


@photonas.hookimpl
def photonas_fitness_proxies() -> dict[str, object]:
    return {"mean-curve": MeanCurve()}


@photonas.hookimpl
def photonas_families() -> dict[str, type]:
    return {"random-waves": RandomWaves}


@photonas.hookimpl
def photonas_metrics() -> dict[str, object]:
    def worst_error(targets, predicted):
        return abs(targets - predicted).max()

    options = {"task": "regression", "higher_is_better": False, "in_units": True}
    return {"worst_error": photonas.Metric(worst_error, **options)}
