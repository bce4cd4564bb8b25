"""The paper's three phase encoders."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import photonas


def make(squash: str, features: int, scale_init: float, bias: bool) -> Any:
    return photonas.PhaseEncoder(features, scale_init, bias, squash)


@photonas.hookimpl
def photonas_encoders() -> Mapping[str, Any]:
    return {squash: partial(make, squash) for squash in ("sigmoid", "tanh", "clamp")}
