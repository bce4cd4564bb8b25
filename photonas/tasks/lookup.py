"""Tasks and metrics, by their names."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from photonas.errors import InputError, unknown
from photonas.tasks.classification import Classification
from photonas.tasks.metric import Metric
from photonas.tasks.regression import Regression
from photonas.tasks.task import Task

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression)}


def task_from_json(stored: Mapping[str, Any]) -> Task:
    fields = dict(stored)
    return TASKS[fields.pop("name")](**fields)


def all_metrics(offered: Mapping[str, Metric]) -> dict[str, Metric]:
    """The built-in ones and the plugins', each with its label."""
    built_in = {name: each for task in TASKS.values() for name, each in task.metrics.items()}
    for name in built_in.keys() & offered.keys():
        raise InputError(f"A plugin offers the metric {name!r}, which is built in. Rename it.")
    return {
        name: replace(metric, label=metric.label or name.replace("_", " "))
        for name, metric in (built_in | dict(offered)).items()
    }


def find_metric(name: str, task: str, offered: Mapping[str, Metric]) -> Metric:
    metrics = all_metrics(offered)
    suitable = [each for each, metric in metrics.items() if metric.task == task]
    if name not in metrics:
        error = unknown("metric", name, suitable)
        raise InputError(f"{error} If a plugin offers it, install that or pass it in plugins=.")
    if name not in suitable:
        raise InputError(
            f"The metric {name!r} is for {metrics[name].task}, and this is {task}. "
            f"Choose one of {', '.join(suitable)}, or another --task."
        )
    return metrics[name]
