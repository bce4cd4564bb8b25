"""From an empty or half-done study to its winner."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import optuna

from photonas.errors import PhotonasError
from photonas.progress import Progress
from photonas.runs.journal import Recorder
from photonas.searching.coordinator import Coordinator, winners
from photonas.searching.experiment import Experiment
from photonas.searching.finalists import Standing, rerank
from photonas.space import Genome


@dataclass(frozen=True)
class Winner:
    """`epochs` is how long to train it in full. A genome that was given has no fitness or trial."""

    genome: Genome
    epochs: int
    fitness: float | None = None
    trial: int | None = None
    standings: Sequence[Standing] = ()


def find_winner(
    experiment: Experiment, recorder: Recorder, work: Path, progress: Progress
) -> tuple[Winner, optuna.Study]:
    """Go on from the recorder's trials, with checkpoints under `work`."""
    study = Coordinator(experiment, recorder, work).run(progress)
    ranked = winners(study)
    if not ranked:
        reasons = (t.user_attrs.get("rejected") or t.user_attrs.get("error") for t in study.trials)
        reason = next(filter(None, reasons), "It was pruned.")
        raise PhotonasError(f"No candidate got a fitness. The first: {reason}")
    plan, best, standings = experiment.plan, ranked[0], []
    if plan.finalists:
        ranked.sort(key=lambda trial: (-trial.values[0], trial.user_attrs.get("loss", 0)))
        starts = [
            t
            for t in study.get_trials(False)[: len(plan.initial)]
            if t.values and "repeat_of" not in t.user_attrs
        ]
        finalists = {trial.number: trial for trial in ranked[: plan.finalists] + starts}
        experiment.service.folder = work / "finalists"
        standings = rerank(experiment, finalists, progress)
        best = finalists[standings[0].trial] if standings else best
    epochs = standings[0].epochs if standings and plan.choose_epochs else plan.final_epochs
    return Winner(best.params, epochs, best.values[0], best.number, standings), study
