"""Four models designed by hand, beside the searched one: the paper's Figure 1."""

from dataclasses import replace
from typing import Any

from photonas.evaluation.bench import Bench
from photonas.networks.blueprint import Variant
from photonas.searching.final import wilson_interval

STEPS: dict[Variant, str] = {
    "circuit-alone": "Circuit alone",
    "with-mlp": "+ MLPs",
    "with-front-end": "+ front end",
    "hybrid": "+ learnt encoding",
}
BY_HAND = {
    "batch_size": 32,
    "pre_depth": 1, "pre_width": 64, "pre_activation": "relu", "pre_bn": False, "pre_dropout": 0.0,
    "phase_activation": "sigmoid", "phase_scale_init": 1.0, "phase_bias": True,
    "q_output_size": 32,
    "clf_depth": 2, "clf_width": 64, "clf_activation": "relu", "clf_bn": False, "clf_dropout": 0.0,
    "lr": 3e-3, "lr_schedule": "cosine", "weight_decay": 0.0, "grad_clip": None,
}  # fmt: skip
"""The paper only names its four models. These are common defaults, tuned on no data."""


def analyse(bench: Bench) -> dict[str, Any]:
    """All without noise: the hand-designed circuit is the paper's, which a device may not fit."""
    run, result = bench.run, bench.run.finished()
    # The paper's d for large data has 9 photons, which would cost far more than the run itself.
    inputs = min(result["inputs"], run.plan.components)
    size = {"inputs": inputs} if not run.plan.own_circuit else {}
    designed = bench.experiment.blueprint(BY_HAND | size).ideal()
    jobs = [bench.job(replace(designed, variant=variant), run.settings.seed) for variant in STEPS]
    fits = bench.train(f"Ladder: {len(jobs)} hand-designed models", jobs)
    rows = result["test_size"]

    def step(label: str, accuracy: float, parameters: int | None) -> dict[str, Any]:
        interval = wilson_interval(round(accuracy * rows), rows)
        return {
            "label": label,
            "accuracy": accuracy,
            "interval": interval,
            "parameters": parameters,
        }

    models: dict[str, dict[str, Any]] = {}
    notes = []
    for (name, label), fit in zip(STEPS.items(), fits, strict=True):
        if fit.error:
            notes.append(f"{label!r} failed to train, and is left out. {fit.error}")
        else:
            models[name] = step(label, float(fit.right.mean()), fit.parameters)
    by_hand = ", ".join(f"{model['accuracy']:.1%}" for model in models.values())
    own = "searched" if run.manifest["command"] == "search" else "given"
    models["searched"] = step(own.title(), result["ideal_test_accuracy"], result["parameters"])
    return {
        "summary": (
            f"The hand-designed models reach {by_hand or 'nothing'}; "
            f"the {own} one reaches {result['ideal_test_accuracy']:.1%}."
        ),
        "test_size": rows,
        "epochs": result["final_epochs"],
        "notes": notes,
        "models": models,
    }
