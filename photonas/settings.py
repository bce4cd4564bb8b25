"""The options of a run, from keywords, the command line or a TOML file."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from photonas import files
from photonas.errors import InputError, unknown
from photonas.options import ALL, Options

NUMBERS = int, float, int | None, float | None


class Settings(BaseModel, Options):
    """The data and the options, checked."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    data: Any

    def __repr_args__(self) -> list[tuple[str | None, Any]]:
        """A database's address may hold a password."""
        return [(name, value) for name, value in super().__repr_args__() if name != "storage"]

    @field_validator("*", mode="before")
    @classmethod
    def _as_people_write_it(cls, value: Any, info: ValidationInfo) -> Any:
        kind = ALL[info.field_name].type if info.field_name in ALL else None
        if kind in NUMBERS and isinstance(value, bool):
            raise ValueError("it must be a number")
        return [value] if kind == list[str] and isinstance(value, str | int) else value

    @property
    def second_objective(self) -> str | None:
        return self.against if self.pareto else None

    @property
    def front(self) -> str | None:
        """What the run's Pareto front sets the score against, if it has one."""
        if self.pareto or self.qpu:
            return self.against
        return "parameters" if self.max_parameters else None

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Settings:
        """Options that are given override those of the file that `config` names."""
        given = {name: value for name, value in options.items() if value is not None}
        config = given.pop("config", None)
        merged = (_read_config(Path(config)) if config else {}) | given
        try:
            settings = cls.model_validate(merged)
        except ValidationError as error:
            problem = error.errors()[0]
            name = problem["loc"][0]
            if problem["type"] == "extra_forbidden":
                raise unknown("option", name, cls.model_fields) from None
            if problem["type"] == "missing":
                raise InputError(
                    "Name the data: a dataset, a file or a folder of images."
                ) from None
            raise InputError(
                f"Option {name!r} cannot be {problem['input']!r}. {problem['msg']}."
            ) from None
        for name in ("max_seconds", "max_cost", "budget"):
            if getattr(settings, name) and not settings.qpu:
                raise InputError(f"Option {name!r} is about a device. Name one with --qpu.")
        if settings.second_objective == "time" and not settings.qpu:
            raise InputError(
                "Option 'pareto' is about a device. Add --qpu NAME, or --against parameters."
            )
        if settings.against != "time" and not settings.pareto:
            raise InputError("Option 'against' says what --pareto trades the score for. Add that.")
        return settings


def _read_config(path: Path) -> dict[str, Any]:
    try:
        options = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise files.unreadable(path, error) from error
    options = {name.replace("-", "_"): value for name, value in options.items()}
    if "no_report" in options:
        options["report"] = not options.pop("no_report")
    return options


def read_genome(genome: Mapping[str, Any] | str | os.PathLike) -> tuple[dict[str, Any], int | None]:
    """Genes, given or in a JSON file; and, if that is a run's result.json, its epochs."""
    if not isinstance(genome, Mapping | str | os.PathLike):
        raise InputError(f"A genome is a mapping or the path of a JSON file, not {genome!r}.")
    genes = genome if isinstance(genome, Mapping) else files.read_json(Path(genome))
    epochs = None
    if isinstance(genes.get("genome"), Mapping):
        genes, epochs = genes["genome"], genes.get("final_epochs")
    return {name: from_toml(value) for name, value in genes.items()}, epochs


def from_toml(value: Any) -> Any:
    """TOML has no null, so "none" stands for it."""
    return None if value in ("none", "None") else value
