"""The flags of the commands that train."""

from collections.abc import Iterable
from typing import Any, Literal, get_args, get_origin

import click

from photonas.options import ALL, Option


def flags(names: Iterable[str]) -> list[click.Parameter]:
    """A flag that is absent gives None, which leaves the option to the config file."""
    return [_flag(ALL[name]) for name in names if ALL[name].about.metavar]


def data() -> click.Parameter:
    return click.Argument(["data"], required=False)


def _flag(option: Option) -> click.Parameter:
    name, about = option.name.replace("_", "-"), option.about
    if option.type is bool:
        return click.Option([f"--{name}/--no-{name}"], default=None, help=about.help)
    kinds = option.type, *get_args(option.type)
    details: dict[str, Any] = {"metavar": about.metavar, "help": about.help}
    for kind in kinds:
        if kind in (int, float):
            details["type"] = kind
        elif get_origin(kind) is Literal:
            details["metavar"] = "|".join(get_args(kind))
    if get_origin(option.type) is list:
        details |= {"multiple": True, "callback": lambda _, __, given: list(given) or None}
        details["help"] += " The flag may be repeated."
    return click.Option([f"--{name}"], **details)
