"""What a comparison needs of a run or of an evaluation, and the paired difference of two."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.evaluation.cross.folder import Evaluation, EvaluationFolder
from photonas.runs.folder import RunFolder
from photonas.runs.manifest import DataRecord
from photonas.runs.run import Run, snapshot
from photonas.runs.tables import Tested, read_blocks
from photonas.tasks.intervals import Difference, across_folds
from photonas.tasks.lookup import all_metrics, task_from_json
from photonas.tasks.metric import Metric
from photonas.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Entry:
    """
    Attributes:
        scores, spreads: By the metric's name. Only an evaluation has spreads.
        metrics: All that it may name.
        tested: Its test predictions. Format 1 stored none.
    """

    name: str
    family: str
    metric: str
    metrics: dict[str, Metric]
    test_size: int
    scores: dict[str, float]
    spreads: dict[str, float]
    interval: tuple[float, float] | None
    constant: float | None
    parameters: int | None
    confusion: Any
    data: DataRecord
    folder: RunFolder
    tested: Tested | None
    evaluation: Evaluation | None = None
    qpu: str | None = None

    @classmethod
    def of(cls, source: Run | str | os.PathLike) -> Entry:
        if not isinstance(source, Run) and EvaluationFolder.holds_one(Path(source)):
            return cls._of_evaluation(Evaluation(Path(source)))
        run = snapshot(source)
        result = run.finished()
        return cls(
            name=str(run.path),
            family=result.family,
            metric=result.metric,
            metrics=all_metrics({}) | {result.metric: run.metric},
            test_size=result.test_size,
            scores=result.test_metrics,
            spreads={},
            interval=result.test_score_interval,
            constant=result.constant_score,
            parameters=result.parameters,
            confusion=getattr(result, "confusion", None),
            data=run.manifest.data,
            folder=run.folder,
            tested=run.tested,
            qpu=run.settings.qpu,
        )

    @classmethod
    def _of_evaluation(cls, evaluation: Evaluation) -> Entry:
        result, own = evaluation.result, evaluation.own
        return cls(
            name=str(evaluation.path),
            family=result["family"],
            metric=result["metric"],
            metrics=evaluation.metrics,
            test_size=sum(result["test_sizes"]),
            scores={name: each["mean"] for name, each in own["metrics"].items()},
            spreads={name: each["sd"] for name, each in own["metrics"].items()},
            interval=None,
            constant=evaluation.constant_score,
            parameters=None,
            confusion=evaluation.confusion,
            data=evaluation.manifest.data,
            folder=evaluation.folder,
            tested=evaluation.tested,
            evaluation=evaluation,
            qpu=evaluation.manifest.settings["qpu"],
        )

    @cached_property
    def task(self) -> Task:
        return task_from_json(self.data.task or {})

    @cached_property
    def recalls(self) -> dict[str, float]:
        """Of each class that has test rows: the share of them that is classified correctly."""
        rows = enumerate(zip(self.task.classes, self.confusion or (), strict=False))
        return {str(label): row[place] / sum(row) for place, (label, row) in rows if any(row)}

    def has_the_test_rows_of(self, other: Entry) -> bool:
        """The rows' numbers and labels alone may agree by chance, as in two sorted tables."""
        ours, theirs = self.data, other.data
        same = ours.fingerprint == theirs.fingerprint or (ours.test_key or 0) == theirs.test_key
        if not (same and self.task.classes == other.task.classes and self.tested and other.tested):
            return False
        return all(
            np.array_equal(getattr(self.tested, name), getattr(other.tested, name))
            for name in ("rows", "targets", "folds")
        )

    def lead_over(self, other: Entry) -> tuple[str, Difference | None]:
        """By the other's metric or, if that cannot be computed here, by the task's first.

        Test rows that are all one group leave the difference unknown.
        """
        ours, theirs, task = self.tested, other.tested, self.task
        assert ours and theirs
        name, metric = other.metric, other.metrics[other.metric]
        lacking = metric.probabilities and ours.predictions.probabilities is None
        if lacking or (other.evaluation and name not in task.metrics):
            name = next(iter(task.metrics))
            metric = task.metrics[name]
        # If either knows that some rows belong together, they do.
        known = (read_blocks(each.folder.test_blocks, len(ours.rows)) for each in (self, other))
        blocks = min(known, key=np.max)

        def difference(rows: NDArray | slice) -> Difference:
            pair = [ours.predictions[rows]], [theirs.predictions[rows]]
            numbered = np.unique(blocks[rows], return_inverse=True)[1]
            return task.difference(metric, ours.targets[rows], *pair, numbered)

        if not self.evaluation or ours.folds is None:
            return name, difference(slice(None)) if blocks.any() else None
        leads = [difference(ours.folds == fold) for fold in np.unique(ours.folds)]
        return name, across_folds(leads, self.evaluation.result["overlap"])
