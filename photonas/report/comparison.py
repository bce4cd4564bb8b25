"""`photonas compare`: runs side by side, as text, CSV or LaTeX."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from photonas.errors import InputError, unknown
from photonas.evaluation.cross.folder import Evaluation
from photonas.files import to_csv
from photonas.report import evaluation_sheets, latex
from photonas.report.entries import Entry
from photonas.report.sheets import Sheet, heading, lead_cells, number
from photonas.runs.run import Run
from photonas.wording import printable

FORMATS = "table", "csv", "latex"
CLASSES_SHOWN = 30
"""With more, only the CSV has each class's recall."""


class Comparison(str):
    """The text that `photonas compare` prints.

    Attributes:
        rows: The CSV's, as dictionaries with numbers.
        notes: Sentences that belong with them, such as which runs cannot be paired.
    """

    rows: list[dict[str, Any]]
    notes: list[str]

    @classmethod
    def of(
        cls, form: str, sheets: list[Sheet], rows: list[dict[str, Any]], notes: list[str]
    ) -> Self:
        notes = [printable(note) for note in notes]
        if form == "csv":
            header = list(dict.fromkeys(name for row in rows for name in row))
            text = to_csv([header, *([row.get(name) for name in header] for row in rows)])
        elif form == "latex":
            text = latex.tables(sheets, notes)
        else:
            blocks = [*(sheet.text() for sheet in sheets), "\n".join(notes).replace("−", "-")]
            text = "\n\n".join(filter(None, blocks)) + "\n"
        comparison = cls(text)
        comparison.rows, comparison.notes = rows, notes
        return comparison


def compare(runs: Sequence[Run | str | os.PathLike], form: str) -> Comparison:
    if form not in FORMATS:
        raise unknown("format", form, FORMATS)
    if not runs:
        raise InputError("Name the runs to compare.")
    entries = [Entry.of(run) for run in runs]
    if evaluations := [entry.evaluation for entry in entries if entry.evaluation]:
        if len(entries) == 1:
            return of_evaluation(evaluations[0], form)
        if len(evaluations) < len(entries):
            raise InputError(
                f"{evaluations[0].path} is an evaluation, and cannot stand beside single runs. "
                "Compare runs with runs, and evaluations with evaluations."
            )
    leads, notes = _leads(entries)
    sheets = [_scores(entries), *_lead_sheets(leads), *_recalls(entries)]
    notes += [
        f"{each.name} is scored under the noise of {Path(each.qpu).name}."
        for each in entries
        if each.qpu
    ]
    return Comparison.of(form, sheets, [_record(each, leads.get(each)) for each in entries], notes)


def of_evaluation(evaluation: Evaluation, form: str) -> Comparison:
    """Its model beside its controls."""
    sheets = list(evaluation_sheets.sheets(evaluation).values())
    records = list(evaluation_sheets.records(evaluation))
    return Comparison.of(form, sheets, records, evaluation_sheets.notes(evaluation))


def _leads(entries: list[Entry]) -> tuple[dict[Entry, dict[str, Any]], list[str]]:
    """Each against the first that has the same test rows, and a note for each that has none."""
    leads, notes = {}, []
    for place, entry in enumerate(entries):
        other = next(filter(entry.has_the_test_rows_of, entries[:place]), None)
        if not entry.test_size:
            notes.append(f"{entry.name} has no test rows.")
        elif not entry.tested and len(entries) > 1:
            notes.append(
                f"{entry.name} is of format 1 and kept no predictions, so it is not paired."
            )
        elif other:
            metric, lead = entry.lead_over(other)
            if lead:
                leads[entry] = {"against": other, "metric": metric} | lead.to_json()
            else:
                notes.append(f"The test rows of {entry.name} are one group, so it has no interval.")
        elif earlier := [each.name for each in entries[:place] if each.tested]:
            notes.append(
                f"{entry.name} was not tested on the same rows as {' or '.join(earlier)}, so there "
                "is no paired difference: a gap between their scores may come from the rows."
            )
    if leads:
        covered = (
            "the folds and their overlap" if entries[0].evaluation else "the choice of test rows"
        )
        luck = "" if entries[0].evaluation else ", but not the luck of each run's search and seed"
        notes.append(f"The paired intervals cover {covered}{luck}.")
    return leads, notes


def _scores(entries: list[Entry]) -> Sheet:
    metrics = {name: each.metrics[name] for each in entries for name in each.scores}
    folded, rows = bool(entries[0].evaluation), []
    for each in entries:
        cells = [number(m, each.scores.get(n), each.spreads.get(n)) for n, m in metrics.items()]
        size = [] if folded else [f"{each.parameters:,}"]
        constant = number(each.metrics[each.metric], each.constant)
        if constant and len({entry.metric for entry in entries}) > 1:
            constant += f" ({each.metrics[each.metric].label})"
        rows.append([each.name, each.family, *size, f"{each.test_size:,}", *cells, constant])
    header = ["Run", "Family", *([] if folded else ["Parameters"]), "Test rows"]
    header += [*map(heading, metrics.values()), "Constant"]
    chosen = " or ".join(dict.fromkeys(each.metrics[each.metric].label for each in entries))
    spread = ": mean ± standard deviation over the folds" if folded else ""
    title = f"Test scores{spread}. Constant is the {chosen} of an answer that ignores the samples"
    return Sheet(title, header, rows, "ll" + "r" * (len(header) - 2))


def _lead_sheets(leads: dict[Entry, dict[str, Any]]) -> list[Sheet]:
    rows = []
    for entry, lead in leads.items():
        metric = lead["against"].metrics[lead["metric"]]
        rows.append([entry.name, lead["against"].name, metric.label, *lead_cells(metric, lead)])
    header = ["Run", "Against", "Metric", "Lead", "95% interval", "Verdict"]
    title = "Paired differences on the same test rows: a lead above 0 is better"
    return [Sheet(title, header, rows, "lllrrl")] if rows else []


def _recalls(entries: list[Entry]) -> list[Sheet]:
    entries = [each for each in entries if each.recalls]
    classes = dict.fromkeys(label for each in entries for label in each.recalls)
    if not 0 < len(classes) <= CLASSES_SHOWN:
        return []
    rows = [
        [label, *(f"{e.recalls[label]:.4f}" if label in e.recalls else "" for e in entries)]
        for label in classes
    ]
    title = "Recall: the share of each class's test rows that is classified correctly"
    return [Sheet(title, ["Class", *(e.name for e in entries)], rows, "l" + "r" * len(entries))]


def _record(entry: Entry, lead: dict[str, Any] | None) -> dict[str, Any]:
    low, high = entry.interval or (None, None)
    lead = lead or {"against": None, "interval": (None, None)}
    return {
        "run": entry.name,
        "task": entry.task.name,
        "family": entry.family,
        "parameters": entry.parameters,
        "test_size": entry.test_size,
        "metric": entry.metric,
        "test_score": entry.scores.get(entry.metric),
        "low": low,
        "high": high,
        "constant_score": entry.constant,
        **entry.scores,
        **{f"{name}_sd": spread for name, spread in entry.spreads.items()},
        "against": lead["against"] and lead["against"].name,
        "lead_metric": lead.get("metric"),
        "lead": lead.get("difference"),
        "lead_low": lead["interval"][0],
        "lead_high": lead["interval"][1],
        "verdict": lead.get("verdict"),
        **{f"recall_{label}": recall for label, recall in entry.recalls.items()},
    }
