"""The families with a circuit, each followed by its classical control."""

from collections.abc import Mapping

import photonas


@photonas.hookimpl
def photonas_families() -> Mapping[str, type]:
    return {
        "hybrid": photonas.Hybrid,
        "classical": photonas.Classical,
        "circuit": photonas.CircuitModel,
        "network": photonas.Network,
        "reservoir": photonas.Reservoir,
        "fourier": photonas.Fourier,
        "kernel": photonas.Kernel,
        "rbf": photonas.Rbf,
    }
