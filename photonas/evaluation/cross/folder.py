"""An evaluation's folder."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

from photonas import files
from photonas.errors import InputError
from photonas.runs.folder import RunFolder
from photonas.runs.manifest import Manifest
from photonas.runs.tables import Tested
from photonas.tasks.classification import confusion_counts
from photonas.tasks.lookup import all_metrics, task_from_json
from photonas.tasks.metric import Metric
from photonas.tasks.task import Task


class EvaluationFolder(RunFolder):
    """Its manifest is that of the first fold's search, with a fingerprint of all the folds.

    `rows` is a number of training rows, or None for all that a fold has.
    """

    kind = "evaluation"

    def __init__(self, name: Path) -> None:
        super().__init__(name)
        self.manifest = self.path / "settings.json"
        self.result = self.path / "evaluation.json"

    @classmethod
    def holds_one(cls, path: Path) -> bool:
        return cls(path).manifest.is_file() and not RunFolder(path).manifest.exists()

    def fold(self, number: int, rows: int | None) -> Path:
        return self.path / "folds" / (f"{rows}-rows-{number}" if rows else str(number))

    def predictions(self, model: str, rows: int | None = None) -> Path:
        return self.path / "predictions" / (f"{rows}-rows" if rows else "") / f"{model}.csv"


class Evaluation:
    """A finished one, as it is read from its folder.

    Attributes:
        result: The contents of evaluation.json.
    """

    def __init__(self, path: Path) -> None:
        self.folder, self.path = EvaluationFolder(path), path
        self.manifest = Manifest.read(self.folder)
        if not self.folder.result.exists():
            raise InputError(f"{path} is unfinished. Repeat its command to finish it.")
        self.result: dict[str, Any] = files.read_sealed_json(self.folder.result)

    @cached_property
    def task(self) -> Task:
        return task_from_json(self.manifest.data.task or {})

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """A plugin's own can be named and written, but not computed."""
        own = Metric(lambda targets, predicted: math.nan, **self.result["metric_traits"])
        return {self.result["metric"]: own} | all_metrics({})

    @property
    def metric(self) -> Metric:
        return self.metrics[self.result["metric"]]

    @property
    def own(self) -> dict[str, Any]:
        """The searched model."""
        return self.result["models"][self.result["family"]]

    @property
    def constant_score(self) -> float:
        *_, constant = self.result["models"].values()
        return constant["metrics"][self.result["metric"]]["mean"]

    @property
    def by_size(self) -> list[tuple[int, dict[str, Any]]]:
        """The results for each mean number of training rows, the smallest first."""
        parts = (*self.result["train_rows"].values(), self.result)
        return [(round(sum(each["train_sizes"]) / self.result["folds"]), each) for each in parts]

    @cached_property
    def tested(self) -> Tested:
        """The searched model's predictions, of all folds."""
        return Tested.read(self.folder.path / self.own["predictions"], self.task)

    @cached_property
    def confusion(self) -> list[list[int]] | None:
        if not self.task.classes:
            return None
        return confusion_counts(self.tested.targets, self.tested.predictions, self.task)
