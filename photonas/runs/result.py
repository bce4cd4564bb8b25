"""result.json: the winner, and how its saved model did on the test rows."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from photonas import files

Interval = tuple[float, float]


def merit(fitness: float, loss: float, unit: float) -> float:
    """The metric is what counts, but on few rows only the loss tells two models apart."""
    return fitness / unit - loss / 2


class Standing(BaseModel, frozen=True):
    """A finalist trained for `epochs`: its fitness and its loss, averaged over so many folds."""

    trial: int
    epochs: int
    metric: float
    loss: float
    folds: int | None = None


class Failures(BaseModel):
    """How many distinct candidates failed in the search, and how many finalists did."""

    candidates: int = 0
    finalists: int = 0


class Result(BaseModel):
    """docs/runs.md describes each key. Those that only one task has are extras."""

    model_config = ConfigDict(extra="allow")

    task: str
    family: str
    metric: str
    genome: dict[str, Any]
    fitness: float | None
    trial: int | None
    generations: int | None = None
    time_limit: float | None = None
    cuts: dict[str, int] = {}

    test_size: int
    test_score: float | None = None
    test_score_interval: Interval | None = None
    test_interval: Interval | None = None
    constant_score: float | None = None
    ideal_test_score: float | None = None
    test_metrics: dict[str, float] = {}
    score_by_shots: list[tuple[int, float]] = []

    inputs: int | None = None
    modes: int | None = None
    photons: int | None = None
    shots: int | None = None
    survival: float | None = None
    counts_photons: bool = False
    bunched: bool = False
    circuits: int = 1

    parameters: int
    final_epochs: int
    finalists: list[Standing]
    failures: Failures = Failures()
    seconds: dict[str, float] = {}

    def stands_under(self, time_limit: float | None) -> bool:
        """What a time limit cut short is taken up again under another limit, or none."""
        return not self.cuts or self.time_limit == time_limit

    @classmethod
    def parse(cls, stored: dict[str, Any], metric: str, path: Path) -> Result:
        """`metric` is the run's, which format 1 did not repeat here."""
        try:
            return cls.model_validate(
                stored if "task" in stored else _from_format_1(stored, metric)
            )
        except (KeyError, TypeError, ValueError) as error:
            raise files.invalid(path, error) from error


def _from_format_1(stored: dict[str, Any], metric: str) -> dict[str, Any]:
    """Its interval, its ideal score and its scores by shots are all plain accuracies."""
    result = stored | {"task": "classification", "family": "hybrid", "metric": metric}
    if not stored["test_size"]:
        return result
    counts = [sum(row) for row in stored["confusion"] if any(row)]
    scores = {name: stored[f"test_{name}"] for name in ("accuracy", "balanced_accuracy")}
    result |= {"test_metrics": scores, "test_score": scores[metric]}
    if metric == "balanced_accuracy":
        return result | {"constant_score": 1 / len(counts)}
    return result | {
        "constant_score": max(counts) / sum(counts),
        "test_score_interval": stored["test_interval"],
        "ideal_test_score": stored["ideal_test_accuracy"],
        "score_by_shots": stored.get("accuracy_by_shots", []),
    }
