"""From an empty or half-done study to its winner."""

from dataclasses import dataclass
from pathlib import Path

import optuna

from photonas.errors import PhotonasError
from photonas.space import Genome
from photonas.study.coordinator import Coordinator, winners
from photonas.study.experiment import Experiment
from photonas.study.progress import Progress
from photonas.study.storage import Recorder


@dataclass(frozen=True)
class Winner:
    """`epochs` is how long to train it in full. A genome that was given has no fitness or trial."""

    genome: Genome
    epochs: int
    fitness: float | None = None
    trial: int | None = None


def find_winner(
    experiment: Experiment, recorder: Recorder, work: Path, progress: Progress
) -> tuple[Winner, optuna.Study]:
    """Go on from the recorder's trials, with checkpoints under `work`."""
    study = Coordinator(experiment, recorder, work).run(progress)
    ranked = winners(study)
    if not ranked:
        reasons = (t.user_attrs.get("rejected") or t.user_attrs.get("error") for t in study.trials)
        raise PhotonasError(f"No candidate got a fitness. The first: {next(filter(None, reasons), 'it was pruned.')}")
    best = ranked[0]
    return Winner(best.params, experiment.plan.final_epochs, best.values[0], best.number), study
