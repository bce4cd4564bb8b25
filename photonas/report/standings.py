"""How a search's winner was chosen. The report and the dashboard both say it."""

from typing import Any

from photonas.runs.result import merit
from photonas.runs.snapshot import Snapshot
from photonas.tasks.lookup import task_from_json


def rows(run: Snapshot) -> list[dict[str, Any]]:
    """The finalists, the winner first. Scores are by the metric, not negated."""
    metric, trials = run.metric, run.study.get_trials(deepcopy=False)
    searched = {trial.number: metric.sign * trial.values[0] for trial in trials if trial.values}
    unit = task_from_json(run.manifest.data.task or {}).unit if metric.in_units else 1.0
    return [
        {
            "trial": each.trial,
            "searched": searched.get(each.trial),
            "folds": each.folds,
            "epochs": each.epochs,
            "score": metric.sign * each.metric,
            "loss": each.loss,
            "merit": merit(each.metric, each.loss, unit),
        }
        for each in run.finished().finalists
    ]


def rule(run: Snapshot) -> str:
    metric = run.metric
    if not run.finished().finalists:
        return f"No finalists were ranked, so the best validation {metric.label} won."
    score = f"the {metric.label}" if metric.higher_is_better else f"minus the {metric.label}"
    score += " in standard deviations of the target," if metric.in_units else ""
    choice = (
        "Close rivals got more folds. Of those within a standard error of the best merit, the "
        "fastest on the device won, and a starting genome came before a new one. A circuit "
        "that takes over a second a sample needed a lead of two standard errors."
    )
    finalists = run.finished().finalists
    if len({each.trial for each in finalists}) < len(finalists):
        choice += (
            " The winner then tried other numbers of epochs, and has a row for each. Among those, "
            f"the {metric.label} alone decided, on the folds that they share."
        )
    if finalists[0].folds is None:  # format 1
        choice = "The highest merit won."
    return (
        "The best of many noisy scores is partly luck, so the best candidates and starting genomes "
        f"were trained again as finalists, with new seeds. A finalist's merit is {score} less half "
        f"the loss. {choice} The test rows had no part in it."
    )
