"""A search's trials, summed up by generation. The dashboard draws these numbers too."""

from collections.abc import Sequence
from dataclasses import dataclass

from optuna.trial import FrozenTrial, TrialState

TOP = 5


@dataclass(frozen=True)
class Generation:
    """The fitness of a generation's candidates that were scored in full.

    Attributes:
        number: From 0, as the trials' attribute.
        record: The best of all generations so far.
        improved: Whether this generation set that record.
    """

    number: int
    top: list[float]
    mean: float
    worst: float
    record: float
    improved: bool


def generations(trials: Sequence[FrozenTrial], sign: int = 1) -> list[Generation]:
    """With a metric's `sign`, in its scores."""
    fitness: dict[int, list[float]] = {}
    for trial in trials:
        if trial.state == TrialState.COMPLETE:
            fitness.setdefault(trial.user_attrs["generation"], []).append(sign * trial.values[0])
    history: list[Generation] = []
    for number, values in sorted(fitness.items()):
        values.sort(reverse=sign > 0)
        improved = not history or sign * values[0] > sign * history[-1].record
        record = values[0] if improved else history[-1].record
        history.append(
            Generation(
                number, values[:TOP], sum(values) / len(values), values[-1], record, improved
            )
        )
    return history


def tally(trials: Sequence[FrozenTrial]) -> dict[str, int]:
    """What became of the trials. Outcomes that none had are left out."""
    counts = dict.fromkeys(["scored in full", "stopped early", "repeats", "rejected", "failed"], 0)
    for trial in trials:
        if "repeat_of" in trial.user_attrs:
            counts["repeats"] += 1
        elif trial.state == TrialState.PRUNED:
            counts["stopped early" if trial.values else "rejected"] += 1
        else:
            counts["scored in full" if trial.state == TrialState.COMPLETE else "failed"] += 1
    return {outcome: count for outcome, count in counts.items() if count}
