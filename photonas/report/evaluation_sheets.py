"""An evaluation's tables: each model's scores, the leads, and the effect of less data."""

from collections.abc import Iterator
from typing import Any

from photonas.evaluation.cross.folder import Evaluation
from photonas.report.sheets import Sheet, heading, lead_cells, number


def sheets(evaluation: Evaluation) -> dict[str, Sheet]:
    result, metric, metrics = evaluation.result, evaluation.metric, evaluation.metrics
    own, *controls = result["models"].values()
    spread = f"mean ± standard deviation over {result['folds']} folds"

    def cell(model: dict[str, Any], name: str) -> str:
        found = model.get("metrics", {}).get(name, {})
        return number(metrics[name], found.get("mean"), found.get("sd"))

    names = sorted(own["metrics"], key=lambda name: name != result["metric"])
    found = {
        "scores": Sheet(
            f"Test scores: {spread}",
            ["Model", *(heading(metrics[name]) for name in names)],
            [[m["label"], *(cell(m, name) for name in names)] for m in (own, *controls)],
            "l" + "r" * len(names),
        ),
        "leads": Sheet(
            f"{own['label']} against each control, in {metric.label}: a lead above 0 is better",
            ["Control", "Lead", "95% interval", "Verdict"],
            [[model["label"], *lead_cells(metric, model)] for model in controls],
            "lrrl",
        ),
    }
    if len(parts := evaluation.by_size) > 1:
        rows = [
            [model["label"], *(cell(p["models"].get(key, {}), result["metric"]) for _, p in parts)]
            for key, model in result["models"].items()
        ]
        if result["verdict"]:
            rows.append(["Verdict on the circuit", *(part["verdict"] for _, part in parts)])
        found["sizes"] = Sheet(
            f"Test {metric.label} by the number of training rows: {spread}",
            ["Model", *(f"{size:,}" for size, _ in parts)],
            rows,
            "l" + "r" * len(parts),
        )
    return found


def records(evaluation: Evaluation) -> Iterator[dict[str, Any]]:
    """One for each model and size of the training set, the largest first."""
    for size, part in evaluation.by_size[::-1]:
        for name, model in part["models"].items():
            record = {"model": name, "label": model["label"], "train_rows": size}
            for metric, found in model["metrics"].items():
                record |= {metric: found["mean"], f"{metric}_sd": found["sd"]}
            low, high = model.get("interval", (None, None))
            lead = {"lead": model.get("difference"), "lead_low": low, "lead_high": high}
            yield record | lead | {"verdict": model.get("verdict")}


def notes(evaluation: Evaluation) -> list[str]:
    result = evaluation.result
    sentences = result["summary"], result["interference_summary"], *result["notes"]
    return [each for each in sentences if each]
