"""The winner's full training, and the only use of the test split in a search."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from photonas.devices.qpu import describe
from photonas.errors import InputError, PhotonasError
from photonas.families.job import Outcome, class_weights, mean_survival
from photonas.networks.blueprint import Blueprint
from photonas.progress import Progress
from photonas.runs.folder import RunFolder
from photonas.searching.experiment import Experiment
from photonas.searching.search import Winner

SURVIVAL_ROWS = 1000
SHOTS = (10, 30, 100, 300, 1000, 3000, 10_000)


def train_in_full(
    experiment: Experiment, winner: Winner, folder: RunFolder, progress: Progress
) -> dict[str, Any]:
    """Save the trained model, and return what result.json says of it."""
    blueprint, epochs = experiment.blueprint(winner.genome), winner.epochs
    job = experiment.full_job(blueprint, epochs)
    start = None
    with suppress(InputError):  # an extended search often keeps its winner
        saved, key = Outcome.load(folder.model)
        start = saved if key == job.key else None
    experiment.service.folder = folder.work / "final"
    with progress.stage(f"Training for {epochs} epochs") as update:
        [outcome] = experiment.service.run([job], [start], update)
    if outcome.error:
        raise PhotonasError(f"The full training failed. {outcome.error}")
    outcome.save(folder.model, job.key)

    rows = experiment.proxy_validation[:SURVIVAL_ROWS]
    survival = mean_survival(experiment.predict(blueprint, outcome, rows)[1])
    if experiment.settings.qpu:
        blueprint = _within_limits(experiment, blueprint, survival)
    circuit = blueprint.genes.circuit
    return {
        "genome": dict(winner.genome),
        "fitness": winner.fitness,
        "trial": winner.trial,
        **_test(experiment, blueprint, outcome),
        "inputs": circuit.inputs,
        "modes": circuit.modes,
        "photons": circuit.photons,
        "shots": blueprint.noise.shots,
        "survival": survival,
        "parameters": outcome.parameters,
        "final_epochs": epochs,
        "finalists": [vars(standing) for standing in winner.standings],
    }


def _within_limits(experiment: Experiment, blueprint: Blueprint, survival: float) -> Blueprint:
    """Longer training can lower the post-selection rate. Fewer shots then keep the limits."""
    device, circuit = experiment.recipe.device, describe(blueprint.genes, survival)
    shots = device.most_shots(circuit)
    if not shots:
        raise PhotonasError(
            f"The trained circuit breaks a limit with any shots. {device.objection(circuit)}"
        )
    return replace(blueprint, noise=replace(blueprint.noise, shots=shots))


def _test(experiment: Experiment, blueprint: Blueprint, outcome: Outcome) -> dict[str, Any]:
    test, classes = experiment.test, blueprint.shape.classes
    if not len(test):
        return {"test_accuracy": None, "test_size": 0}

    labels, predicted = test.y, experiment.predict(blueprint, outcome, test)[0]
    right, exact = predicted == labels, blueprint.ideal()
    ideal = right if blueprint == exact else experiment.right(exact, outcome)
    confusion = np.bincount(labels * classes + predicted, minlength=classes**2).reshape(
        classes, classes
    )
    by_shots = {}
    if experiment.settings.qpu:
        noises = [replace(blueprint.noise, shots=shots) for shots in SHOTS]
        accuracies = [
            float(experiment.right(replace(blueprint, noise=n), outcome).mean()) for n in noises
        ]
        by_shots = {"accuracy_by_shots": list(zip(SHOTS, accuracies, strict=True))}
    return by_shots | {
        "test_accuracy": float(right.mean()),
        "test_interval": wilson_interval(int(right.sum()), len(test)),
        "test_size": len(test),
        "test_balanced_accuracy": float(
            np.mean(right * class_weights(labels, classes, "balanced_accuracy")[labels])
        ),
        "ideal_test_accuracy": float(ideal.mean()),
        "confusion": confusion.tolist(),
    }


def wilson_interval(successes: int, trials: int) -> list[float]:
    """95%. Unlike the normal approximation, it holds near an accuracy of 1."""
    z2 = 1.959963984540054**2
    centre = (successes + z2 / 2) / (trials + z2)
    half = (z2 * successes * (trials - successes) / trials + z2**2 / 4) ** 0.5 / (trials + z2)
    return [max(centre - half, 0.0), min(centre + half, 1.0)]
