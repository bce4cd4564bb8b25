"""From a model's leads over its controls to "the circuit helped", or not."""

from typing import Any

from photonas.tasks.metric import Metric

Models = dict[str, dict[str, Any]]

LABELS = {
    "classical": "Classical, same size",
    "searched": "Classical, same search",
    "frozen": "Frozen circuit",
    "distinguishable": "Distinguishable photons",
    "svm": "Tuned RBF SVM",
    "boosting": "Gradient boosting",
}
SEARCHED = {
    "circuit": "a network, sines allowed, given the same search",
    "reservoir": "random Fourier features given the same search",
    "kernel": "an RBF kernel given the same search",
}


def rivals(family: str) -> dict[str, str]:
    """The classical controls. Since all must be beaten, no multiple-test penalty is needed."""
    return {
        "classical": "a classical model of the same size",
        "searched": SEARCHED.get(family, "a classical model given the same search"),
        "svm": "a tuned SVM",
        "boosting": "gradient boosting",
        "constant": "a constant answer",
    }


def conclude(family: str, models: Models, metric: Metric) -> tuple[str, str]:
    """The verdict ("better", "worse" or "no difference"), and the sentence that says it."""
    names = {name: words for name, words in rivals(family).items() if name in models}
    subject = "the hybrid" if family == "hybrid" else "the model"

    def with_verdict(verdict: str) -> list[str]:
        """The hardest first."""
        found = [name for name in names if models[name]["verdict"] == verdict]
        return sorted(found, key=lambda name: models[name]["difference"])

    def against(name: str) -> str:
        return f"{names[name]} {_lead(models[name], metric)}"

    if behind := with_verdict("worse"):
        return "worse", f"The circuit did not help: {subject} is behind {against(behind[0])}."
    ahead = with_verdict("better")
    if level := with_verdict("no difference"):
        beaten = [names[name] for name in ahead if name != "constant"]
        caveat = f", though it beats {beaten[0]}" if beaten else ""
        return "no difference", (
            f"The circuit's benefit cannot be told from noise: {subject} shows no difference from "
            f"{against(level[0])}{caveat}."
        )
    return "better", (
        f"The circuit helped: {subject} beats every classical control. The nearest is "
        f"{against(ahead[0])}."
    )


def interference(models: Models, metric: Metric, photons: int | None) -> tuple[str | None, str]:
    """The same for the photons' interference with each other."""
    if photons == 1:
        return "no difference", "The model has one photon, which has no other to interfere with."
    if "distinguishable" not in models:
        return None, ""
    control = models["distinguishable"]
    opening = {
        "better": "Interference between photons helped: the model beats",
        "worse": "Interference between photons did not help: the model is behind",
        "no difference": "Interference between photons made no measurable difference, against",
    }[control["verdict"]]
    return control["verdict"], f"{opening} distinguishable ones {_lead(control, metric)}."


def _lead(model: dict[str, Any], metric: Metric) -> str:
    mean, low, high = map(metric.gap_text, (model["difference"], *model["interval"]))
    unit = "points" if metric.percent else f"in {metric.label}"
    return f"(a lead of {mean} {unit}, 95% interval {low} to {high})"
