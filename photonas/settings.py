"""The options of a run, from keywords, the command line or a TOML file."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from photonas import files
from photonas.errors import InputError, unknown

Device = Literal["cpu", "cuda"]
DEVICES = get_args(Device)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Columns = Annotated[list[str], BeforeValidator(_as_list)]
Limit = Annotated[float, BeforeValidator(_not_boolean), Field(gt=0)]


class Settings(BaseModel):
    """An option that is None is left to the preset. docs/search.md describes them all."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    data: Any
    target: str | None = None
    test: Any = None
    test_fraction: float = Field(0.2, ge=0, lt=1)
    data_dir: Path | None = None
    out: Path | None = None

    task: Literal["classification", "regression"] | None = None
    groups: str | None = None
    time: str | None = None
    drop: Columns = []
    keep: Columns = []
    categorical: Columns = []
    image_size: Whole | None = Field(None, ge=1)

    family: str = "hybrid"
    preset: Literal["default", "paper"] = "default"
    seed: Whole = Field(0, ge=0, lt=2**32)
    split_seed: Whole | None = Field(None, ge=0, lt=2**32)
    metric: str = "auto"
    sampler: Literal["ga", "tpe", "nsga2", "random"] = "ga"
    population: Whole | None = Field(None, ge=1, le=10_000)
    generations: Whole | None = Field(None, ge=1, le=100_000)
    proxy: str | None = None
    proxy_rows: Whole | None = Field(None, ge=2)
    proxy_epochs: Whole | None = Field(None, ge=1, le=100_000)
    finalists: Whole | None = Field(None, ge=0, le=1000)
    final_epochs: Whole | None = Field(None, ge=1, le=100_000)
    space: Any = None
    initial: list[Any] | None = None

    qpu: str | None = None
    max_seconds: Limit | None = None
    max_cost: Limit | None = None
    budget: Limit | None = None
    max_parameters: Whole | None = Field(None, ge=1)
    pareto: bool = False
    against: Literal["time", "parameters"] = "time"

    simulator: Literal["native", "merlin"] = "native"
    circuit: Any = None
    workers: Whole | None = Field(None, ge=0, le=1024)
    device: Device = "cpu"
    scheduler: Any = None
    timeout: Annotated[float, Field(ge=1, le=1e7)] | None = None
    storage: str | None = Field(None, repr=False)
    plugins: list[Any] = []
    report: bool = True
    progress: bool = True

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
