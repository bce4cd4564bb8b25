"""An evaluation's options: a search's, and two more."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import BeforeValidator, Field

from photonas.errors import InputError
from photonas.settings import Settings, Whole


def _sizes(value: Any) -> Any:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return [int(n) if isinstance(n, Integral) else n for n in (value if several else [value])]


class EvaluationSettings(Settings):
    folds: Whole = Field(5, ge=2, le=100)
    train_rows: Annotated[list[Whole], BeforeValidator(_sizes)] = Field(default_factory=list)

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> EvaluationSettings:
        settings = cast(EvaluationSettings, super().parse(options))
        if settings.test is not None:
            raise InputError("`evaluate` tests on each fold in turn. Leave out the option 'test'.")
        if settings.storage:
            raise InputError("`evaluate` makes many studies, so it takes no option 'storage'.")
        return settings

    @property
    def folder(self) -> Path:
        name = Path(self.data).stem if isinstance(self.data, str | os.PathLike) else "data"
        return self.out or Path("runs", f"{name}-evaluation")
