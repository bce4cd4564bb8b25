"""The winner's full training, and the only use of the test rows in a search."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

from photonas.errors import InputError, PhotonasError
from photonas.families.family import Candidate, Weights
from photonas.families.job import Outcome, mean_survival
from photonas.optics.circuit import IDEAL
from photonas.runs import probes
from photonas.runs.folder import RunFolder
from photonas.runs.result import Result
from photonas.runs.tables import write_blocks, write_test_predictions
from photonas.searching.session import Session
from photonas.searching.winner import Winner

SURVIVAL_ROWS = 1000


def train_in_full(session: Session, winner: Winner, folder: RunFolder) -> Result:
    """Leave the model and its test predictions as drafts, under their names in `folder.work`."""
    setup, candidate = session.setup, session.setup.candidate(winner.genome)
    job, start = session.full_job(candidate, winner.epochs), None
    with suppress(InputError):  # an extended search often keeps its winner
        saved, notes = Outcome.load(folder.model)
        start = saved if notes["job"] == job.key else None
    title = f"Training for {job.epochs} epochs" if candidate.has_epochs else "Fitting the winner"
    with session.progress.stage(title) as watch:
        [outcome] = session.dispatcher.run([job], folder.work / "final", [start], watch)
    if outcome.error:
        raise PhotonasError(f"The full training failed. {outcome.error}")
    if refusal := setup.size_refusal(outcome.parameters):
        raise PhotonasError(f"The winner grew when it was fitted to all the rows. {refusal}")
    probe = probes.model_probe(setup, candidate, outcome.weights, session.dispatcher.call)
    outcome.save(folder.work / folder.model.name, job=job.key, probe=probe)

    candidate, circuit = measure_circuit(session, candidate, outcome.weights)
    return Result(
        task=setup.task.name,
        family=setup.settings.family,
        metric=setup.settings.metric,
        genome=dict(winner.genome),
        fitness=winner.fitness,
        trial=winner.trial,
        generations=winner.generations,
        time_limit=setup.settings.time_limit,
        cuts=winner.cuts,
        parameters=outcome.parameters,
        final_epochs=job.epochs,
        finalists=winner.standings,
        failures=winner.failures,
        **circuit,
        **_test(session, candidate, outcome.weights, folder),
    )


def measure_circuit(
    session: Session, candidate: Candidate, weights: Weights
) -> tuple[Candidate, dict[str, Any]]:
    """The candidate with the shots that keep the device's limits, and its circuit's figures.

    Longer training can lower the post-selection rate, and so the shots that there is time for.
    """
    if not candidate.describe_circuit():
        return candidate, {}
    qpu, rows = session.setup.qpu, session.parts.proxy_validation[:SURVIVAL_ROWS]
    survival = mean_survival(session.predict(candidate, weights, rows)[1])
    circuit = candidate.describe_fitted(weights, survival)
    assert circuit
    if refusal := qpu.refusal(circuit):
        if not (shots := qpu.most_shots(circuit)):
            raise PhotonasError(f"The trained circuit breaks a limit with any shots. {refusal}")
        candidate = candidate.under(replace(candidate.noise, shots=shots))
    return candidate, vars(circuit) | {"shots": candidate.noise.shots}


def _test(
    session: Session, candidate: Candidate, weights: Weights, folder: RunFolder
) -> dict[str, Any]:
    task, metric, parts = session.setup.task, session.setup.metric, session.parts
    targets, blocks = parts.test.y, parts.test_blocks
    predictions = session.predict(candidate, weights, parts.test, probabilities=True)[0]
    draft = folder.work / folder.test_predictions.name
    write_test_predictions(draft, task, parts.test_rows, targets, predictions)
    write_blocks(folder.test_blocks, parts.test_rows, blocks)
    if not len(targets):
        return {"test_size": 0} | task.own_results(targets, predictions, predictions, {}, blocks)

    ideal = predictions
    if candidate.noise != IDEAL:
        ideal = session.predict(candidate.under(IDEAL), weights, parts.test)[0]
    by_shots = {}
    for shots in session.setup.qpu.shot_counts:
        noisy = candidate.under(replace(candidate.noise, shots=shots))
        by_shots[shots] = session.predict(noisy, weights, parts.test)[0]
    interval = task.interval(metric, targets, predictions, blocks)
    known = interval if all(map(math.isfinite, interval)) else None
    scores = task.scores(targets, predictions)
    scores[session.setup.settings.metric] = score = metric.score(targets, predictions)
    return {
        "test_size": len(targets),
        "test_score": score,
        "test_score_interval": known,
        "test_interval": known,
        "constant_score": task.constant_score(metric, targets),
        "ideal_test_score": metric.score(targets, ideal),
        "test_metrics": scores,
        "score_by_shots": [(n, metric.score(targets, each)) for n, each in by_shots.items()],
    } | task.own_results(targets, predictions, ideal, by_shots, blocks)
