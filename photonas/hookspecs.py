"""The hooks. Each takes no argument and returns a mapping from names to things."""

from collections.abc import Mapping

import pluggy

from photonas.contracts import DatasetLoader, EncoderFactory, FitnessProxy, TimingBackend

hookspec = pluggy.HookspecMarker("photonas")
hookimpl = pluggy.HookimplMarker("photonas")


@hookspec
def photonas_datasets() -> Mapping[str, DatasetLoader]:
    """Datasets, each as `load(data_dir)`."""
    raise NotImplementedError


@hookspec
def photonas_encoders() -> Mapping[str, EncoderFactory]:
    """Options of the gene `phase_activation`, each as `make(features, scale_init, bias)`."""
    raise NotImplementedError


@hookspec
def photonas_timing_backends() -> Mapping[str, TimingBackend]:
    """Devices, for `--qpu`."""
    raise NotImplementedError


@hookspec
def photonas_fitness_proxies() -> Mapping[str, FitnessProxy]:
    """Ways to score a generation cheaply, for `--proxy`."""
    raise NotImplementedError


@hookspec
def photonas_families() -> Mapping[str, type]:
    """Kinds of model, for `--family`: subclasses of `Family` or of `NetworkFamily`."""
    raise NotImplementedError


@hookspec
def photonas_metrics() -> Mapping[str, object]:
    """Ways to score predictions, for `--metric`: each a `Metric`."""
    raise NotImplementedError
