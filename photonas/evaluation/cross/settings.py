"""An evaluation's options: a search's, and two more."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, cast

from pydantic import field_validator

from photonas.errors import InputError
from photonas.options import EvaluationOptions
from photonas.settings import Settings


class EvaluationSettings(Settings, EvaluationOptions):
    @field_validator("train_rows", mode="before")
    @classmethod
    def _sizes(cls, value: Any) -> Any:
        several = isinstance(value, Iterable) and not isinstance(value, str)
        return [int(n) if isinstance(n, Integral) else n for n in (value if several else [value])]

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> EvaluationSettings:
        settings = cast(EvaluationSettings, super().parse(options))
        if settings.test is not None:
            raise InputError("`evaluate` tests on each fold in turn. Leave out the option 'test'.")
        if settings.storage:
            raise InputError("`evaluate` makes many studies, so it takes no option 'storage'.")
        return settings
