"""Did the circuit help? The hybrid against its controls, seed by seed and row by row."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.errors import PhotonasError
from photonas.evaluation import controls, svm
from photonas.evaluation.bench import Bench, Fit
from photonas.evaluation.statistics import paired_difference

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


def analyse(bench: Bench) -> dict[str, Any]:
    run, e = bench.run, bench.experiment
    hybrid = e.blueprint(run.finished()["genome"])
    seeds = [(run.settings.seed + step) % 2**32 for step in range(bench.seeds)]
    blueprints = {
        "hybrid": hybrid,
        "classical": e.service.call(controls.matched_classical, hybrid),
        "frozen": replace(hybrid, variant="frozen"),
    }
    if not run.plan.own_circuit:
        # Natively, since MerLin is far slower with distinguishable photons.
        noise = replace(hybrid.noise, hom=0.0)
        blueprints["distinguishable"] = replace(hybrid, noise=noise, simulator="native")
    jobs = {name: [bench.job(each, seed) for seed in seeds] for name, each in blueprints.items()}
    winner = controls.searched_classical(bench) if run.manifest["command"] == "search" else None
    if winner:
        searched = e.with_variant("classical").blueprint(winner.genome).ideal()
        jobs["searched"] = [bench.job(searched, seed, winner.epochs) for seed in seeds]

    title = f"Baseline: {len(jobs)} models, {len(seeds)} seeds each"
    trained = iter(bench.train(title, [job for group in jobs.values() for job in group]))
    fits = {name: [next(trained) for _ in seeds] for name in jobs}
    bench.progress.say("Baseline: tuning an SVM")
    arguments = e.train, e.test, run.settings.metric, run.settings.seed
    fits["svm"] = [bench.once("svm", lambda: e.service.call(svm.fit, *arguments))]

    notes = []
    for name in list(fits):
        if error := next((fit.error for fit in fits[name] if fit.error), None):
            if name == "hybrid" or name in RIVALS:
                raise PhotonasError(
                    f"{LABELS[name]} failed to train, so there is no verdict. {error}"
                )
            notes.append(f"{LABELS[name]} failed to train, and is left out. {error}")
            del fits[name]
    models = {n: _model(n, fits[n], fits["hybrid"], bench.row_weights) for n in LABELS if n in fits}
    if winner:
        models["searched"] |= {"genome": dict(winner.genome), "fitness": winner.fitness}
    else:
        notes.append("This run trained one genome, so there is no classical search to match.")
    if (used := models["svm"]["rows"]) < len(e.train):
        notes.append(f"The SVM was fitted on {used:,} of the {len(e.train):,} training rows.")
    if run.settings.qpu:
        notes.append("The circuits are trained and scored under the device's noise.")
    verdict, summary = conclude(models)
    return {
        "summary": summary,
        "verdict": verdict,
        "metric": run.settings.metric,
        "seeds": seeds,
        "test_size": len(e.test),
        "notes": notes,
        "models": models,
    }


def _model(name: str, fits: list[Fit], hybrid: list[Fit], weights: NDArray) -> dict[str, Any]:
    right = np.stack([fit.right for fit in fits])
    scores = (right * weights).mean(1)
    model = {
        "label": LABELS[name],
        "parameters": fits[0].parameters,
        "accuracy": float(scores.mean()),
        "accuracies": scores.tolist(),
    }
    if name != "hybrid":
        difference = paired_difference([fit.right for fit in hybrid], right, weights)
        model |= {
            "difference": difference.mean,
            "interval": [difference.low, difference.high],
            "verdict": difference.verdict,
        }
    return model | fits[0].notes | {"curves": [fit.curve for fit in fits if fit.curve]}


def conclude(models: dict[str, dict[str, Any]]) -> tuple[str, str]:
    """The verdict ("better", "worse" or "no difference"), and the sentence that says it."""
    ahead, behind, level = (
        [name for name in RIVALS if name in models and models[name]["verdict"] == verdict]
        for verdict in ("better", "worse", "no difference")
    )
    end = "; a tuned SVM beats the hybrid." if models["svm"]["verdict"] == "worse" else "."

    def against(name: str) -> str:
        mean, low, high = map(points, (models[name]["difference"], *models[name]["interval"]))
        return f"{RIVALS[name]} ({mean} points, 95% interval {low} to {high})"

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


def points(share: float) -> str:
    """A signed difference in percentage points."""
    return f"{100 * share:+.2f}".replace("-", "−") if round(share, 4) else "0.00"
