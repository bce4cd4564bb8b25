"""The genes that say how any network is trained."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from photonas.errors import InputError, unknown

Share = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
BatchSize = Annotated[int, Field(ge=2, le=65536)]
Schedule = Literal["constant", "cosine", "onecycle", "plateau"]
Decay = Annotated[float, Field(ge=0)]
Shots = Annotated[int, Field(ge=1, le=10**12)] | None
Augment = Annotated[float, Field(ge=0, le=3)]


class CheckedGenes(BaseModel):
    """A genome whose every value has been checked."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, genome: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(dict(genome))
        except ValidationError as error:
            problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
            name = problem["loc"][0]
            if problem["type"] == "extra_forbidden":
                raise unknown("gene", name, cls.model_fields) from None
            if problem["type"] == "missing":
                raise InputError(f"The genome lacks the gene {name!r}.") from None
            reason = problem["msg"].replace("Input should", "It should")
            raise InputError(f"Gene {name!r} cannot be {problem['input']!r}. {reason}.") from None


class TrainingGenes(CheckedGenes):
    batch_size: BatchSize = 32
    lr: Positive = 3e-3
    lr_schedule: Schedule = "cosine"
    weight_decay: Decay = 0.0
    grad_clip: Positive | None = None
    augment: Augment = 0.0
    swap_noise: Share = 0.0
    label_smoothing: Share = 0.0

    @classmethod
    def of(cls, genome: Mapping[str, Any]) -> Self:
        return cls.parse({name: genome[name] for name in cls.model_fields if name in genome})
