"""What the report says of an evaluation."""

from pathlib import Path

from photonas.evaluation.cross.folder import Evaluation
from photonas.report import (
    analysis_charts,
    classes,
    evaluation_charts,
    evaluation_sheets,
    task_charts,
)
from photonas.report.chart import styled
from photonas.report.comparison import of_evaluation
from photonas.report.pages import Page

TABLES = {"tex": "latex", "csv": "csv"}
FIGURES = ("folds", "differences", "train-rows", *task_charts.NAMES)


def render(evaluation: Evaluation) -> Page:
    result, task, source = evaluation.result, evaluation.task, evaluation.manifest.data.source
    counts = evaluation.confusion
    with styled():
        charts = {
            "folds": evaluation_charts.folds(evaluation),
            "differences": analysis_charts.differences(
                _as_a_baseline(evaluation), evaluation.metric
            ),
        }
        if result["train_rows"]:
            charts["train-rows"] = evaluation_charts.train_rows(evaluation)
        charts |= task_charts.draw(task, evaluation.tested, counts)
    texts = {f"table.{suffix}": of_evaluation(evaluation, form) for suffix, form in TABLES.items()}
    return Page.of(
        "evaluation.html",
        charts,
        {},
        texts,
        name=Path(source).name if source else evaluation.folder.path.name,
        evaluation=evaluation,
        manifest=evaluation.manifest,
        result=result,
        metric=evaluation.metric,
        task=task,
        sheets=evaluation_sheets.sheets(evaluation),
        classes=counts and classes.table(counts, task.classes),
        test_size=sum(result["test_sizes"]),
    )


def _as_a_baseline(evaluation: Evaluation) -> dict[str, object]:
    """The lead over the constant answer would squeeze the others together."""
    name, models = evaluation.result["metric"], list(evaluation.result["models"].items())[:-1]
    plain = {n: m | {"score": m["metrics"][name]["mean"], "parameters": None} for n, m in models}
    return {"metric": name, "models": plain}
