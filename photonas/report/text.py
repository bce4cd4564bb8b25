"""The templates, and how they write numbers."""

import base64
import shlex
from typing import Any

import jinja2

from photonas.wording import counted


def signed(value: float, digits: int = 2) -> str:
    return f"{value:+.{digits}f}".replace("-", "−") if round(value, digits) else f"{0:.{digits}f}"


def duration(ms: float) -> str:
    for unit, size, limit in (
        ("ms", 1, 999.5),
        ("s", 1e3, 120),
        ("min", 6e4, 120),
        ("h", 3.6e6, 48),
    ):
        if ms / size < limit:
            return f"{ms / size:.3g} {unit}"
    return f"{ms / 8.64e7:,.0f} days"


def gene(value: Any) -> str:
    """As a genome's file or a config has it."""
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def data_url(content: str, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.encode()).decode()}"


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("photonas.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "signed": signed,
    "duration": duration,
    "gene": gene,
    "counted": counted,
    "data_url": data_url,
    "quoted": shlex.quote,
    "literal": repr,
    "form": format,
}
