"""Did the circuit help? The hybrid against its controls, seed by seed and row by row."""

from dataclasses import replace
from typing import Any, cast

from photonas.errors import InputError, PhotonasError
from photonas.evaluation import controls, svm
from photonas.evaluation.analysis import Analysis, Fit
from photonas.families.family import Candidate
from photonas.families.hybrid import Frozen, Hybrid
from photonas.tasks.metric import Metric

LABELS = {
    "hybrid": "Hybrid",
    "classical": "Classical, same size",
    "searched": "Classical, same search",
    "frozen": "Frozen circuit",
    "distinguishable": "Distinguishable photons",
    "svm": "Tuned RBF SVM",
}
RIVALS = {
    "classical": "a classical model of the same size",
    "searched": "a classical model given the same search",
}
"""The hybrid must beat both for the circuit to have helped. That needs no multiple-test penalty."""


def analyse(analysis: Analysis) -> dict[str, Any]:
    run, session, result = analysis.run, analysis.session, analysis.run.finished()
    setup, parts = session.setup, session.parts
    if not parts.test_blocks.any():
        raise InputError(f"The test rows of {run.path} are one group, so no interval can be given.")
    seeds = [(run.settings.seed + step) % 2**32 for step in range(analysis.seeds)]
    jobs = {
        name: [analysis.job(candidate, seed) for seed in seeds]
        for name, candidate in _candidates(analysis).items()
    }
    winner = None
    if run.searched:
        searched, winner = controls.searched_classical(analysis)
        jobs["searched"] = [analysis.job(searched, seed, winner.epochs) for seed in seeds]

    title = f"Baseline: {len(jobs)} models, {len(seeds)} seeds each"
    trained = iter(analysis.train(title, [job for group in jobs.values() for job in group]))
    fits = {name: [next(trained) for _ in seeds] for name in jobs}
    session.progress.say("Baseline: tuning an SVM")
    arguments = parts.train, parts.splitter, parts.test, setup.task, setup.metric, seeds[0]
    fits["svm"] = [analysis.once("svm", lambda: session.dispatcher.call(svm.fit, *arguments))]

    notes = _drop_failures(fits)
    models = {name: _model(analysis, name, fits) for name in LABELS if name in fits}
    if winner:
        models["searched"] |= {"genome": dict(winner.genome), "fitness": winner.fitness}
    else:
        notes.append("This run trained one genome, so there is no classical search to match.")
    if (used := models["svm"]["rows"]) < len(parts.train):
        notes.append(f"The SVM was fitted on {used:,} of the {len(parts.train):,} training rows.")
    if not setup.qpu.ideal:
        notes.append("The circuits are trained and scored under the device's noise.")
    verdict, summary = conclude(models, setup.metric)
    return {
        "summary": summary,
        "verdict": verdict,
        "metric": result.metric,
        "constant_score": result.constant_score,
        "seeds": seeds,
        "test_size": len(parts.test),
        "notes": notes,
        "models": models,
    }


def _candidates(analysis: Analysis) -> dict[str, Candidate]:
    setup, result = analysis.session.setup, analysis.run.finished()
    hybrid = cast(Hybrid, setup.candidate(result.genome))
    candidates: dict[str, Candidate] = {
        "hybrid": hybrid,
        "classical": controls.matched_classical(hybrid, result.parameters, setup.problem),
        "frozen": Frozen(hybrid.genome, setup.problem).under(hybrid.noise),
    }
    if hybrid.circuit:
        # Natively, since MerLin is far slower with distinguishable photons.
        native = Hybrid(hybrid.genome, replace(setup.problem, simulator="native"))
        candidates["distinguishable"] = native.under(replace(hybrid.noise, hom=0.0))
    return candidates


def _drop_failures(fits: dict[str, list[Fit]]) -> list[str]:
    """Return a note for each model that is dropped."""
    notes = []
    for name in list(fits):
        if error := next((fit.error for fit in fits[name] if fit.error), None):
            if name == "hybrid" or name in RIVALS:
                raise PhotonasError(
                    f"{LABELS[name]} failed to train, so there is no verdict. {error}"
                )
            notes.append(f"{LABELS[name]} failed to train, and is left out. {error}")
            del fits[name]
    return notes


def _model(analysis: Analysis, name: str, fits: dict[str, list[Fit]]) -> dict[str, Any]:
    setup, parts, own = analysis.session.setup, analysis.session.parts, fits[name]
    model = {"label": LABELS[name], "parameters": own[0].parameters} | analysis.scores(own)
    if name != "hybrid":
        hybrid, control = ([fit.predictions for fit in fits[each]] for each in ("hybrid", name))
        lead = setup.task.difference(setup.metric, parts.test.y, hybrid, control, parts.test_blocks)
        model |= {"difference": lead.mean, "interval": [lead.low, lead.high]}
        model["verdict"] = lead.verdict
    return model | own[0].notes | {"curves": [fit.curve for fit in own if fit.curve]}


def conclude(models: dict[str, dict[str, Any]], metric: Metric) -> tuple[str, str]:
    """The verdict ("better", "worse" or "no difference"), and the sentence that says it."""
    ahead, behind, level = (
        [name for name in RIVALS if name in models and models[name]["verdict"] == verdict]
        for verdict in ("better", "worse", "no difference")
    )
    end = "; a tuned SVM beats the hybrid." if models["svm"]["verdict"] == "worse" else "."

    def against(name: str) -> str:
        gaps = models[name]["difference"], *models[name]["interval"]
        mean, low, high = map(metric.gap_text, gaps)
        unit = "points" if metric.percent else f"in {metric.label}"
        return f"{RIVALS[name]} (a lead of {mean} {unit}, 95% interval {low} to {high})"

    if behind:
        return "worse", f"The circuit did not help: the hybrid is behind {against(behind[0])}{end}"
    if level:
        caveat = f", though it beats {RIVALS[ahead[0]]}" if ahead else ""
        return "no difference", (
            "The circuit's benefit cannot be told from noise: the hybrid shows no difference from "
            f"{against(level[0])}{caveat}{end}"
        )
    beaten = " and ".join(map(against, ahead))
    return "better", f"The circuit helped: the hybrid beats {beaten}{end}"
