"""The paper's model, and the same without its circuit."""

from collections.abc import Mapping

import photonas


@photonas.hookimpl
def photonas_families() -> Mapping[str, type]:
    return {"hybrid": photonas.Hybrid, "classical": photonas.Classical}
