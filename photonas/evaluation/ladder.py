"""Four models designed by hand, beside the searched one: the paper's Figure 1."""

import math
from dataclasses import replace
from typing import Any

from photonas.evaluation.analysis import Analysis, Fit
from photonas.families.hybrid import Hybrid
from photonas.networks.parts import Dense, Encoding, Logarithm, Optics, Part
from photonas.optics.mesh import MeshCircuit

BY_HAND = {
    "batch_size": 32,
    "pre_depth": 1, "pre_width": 64, "pre_activation": "relu", "pre_bn": False, "pre_dropout": 0.0,
    "phase_activation": "sigmoid", "phase_scale_init": 1.0, "phase_bias": True,
    "q_output_size": 32,
    "clf_depth": 2, "clf_width": 64, "clf_activation": "relu", "clf_bn": False, "clf_dropout": 0.0,
    "lr": 3e-3, "lr_schedule": "cosine", "weight_decay": 0.0, "grad_clip": None,
}  # fmt: skip
"""The paper only names its four models. These are common defaults, tuned on no data."""


class WithFrontEnd(Hybrid):
    """The hybrid with a fixed sigmoid for its encoder."""

    def encoding(self) -> Encoding:
        return replace(super().encoding(), scale_init=1.0, bias=False, trained=False)


class WithMlps(WithFrontEnd):
    """It sees the principal components alone."""

    def before(self) -> dict[str, Part]:
        return {"pre": Dense(self.pre_layers(self.shape.components))}


class CircuitAlone(WithFrontEnd):
    """The principal components are its phases, and its outcomes are grouped into the outputs."""

    @property
    def phases(self) -> int:
        return self.shape.components

    def before(self) -> dict[str, Part]:
        return {}

    def optics(self) -> Part:
        photons = min(self.describe_circuit().photons, self.phases // 2 + 1)
        return Optics(MeshCircuit.of(self.phases, max(self.task.outputs, 2), photons=photons))

    def head(self, size: int) -> Part:
        return Logarithm(self.task.outputs)


STEPS = {
    "circuit-alone": ("Circuit alone", CircuitAlone),
    "with-mlp": ("+ MLPs", WithMlps),
    "with-front-end": ("+ front end", WithFrontEnd),
    "hybrid": ("+ learnt encoding", Hybrid),
}


def analyse(analysis: Analysis) -> dict[str, Any]:
    """All without noise: the hand-designed circuit is the paper's, which a device may not fit."""
    run, result, setup = analysis.run, analysis.run.finished(), analysis.session.setup
    # The paper's d for large data has 9 photons, which would cost far more than the run itself.
    inputs = min(result.inputs or 1, run.plan.components)
    photons = min(result.photons or 1, inputs // 2 + 1)
    genome = run.plan.fixed | BY_HAND | {"inputs": inputs, "photons": photons}
    designs = [family(genome, setup.problem) for _, family in STEPS.values()]
    jobs = [replace(analysis.job(design, run.settings.seed), curve=False) for design in designs]
    fits = analysis.train(f"Ladder: {len(jobs)} hand-designed models", jobs)

    models, notes = {}, []
    for (name, (label, _)), fit in zip(STEPS.items(), fits, strict=True):
        if fit.error:
            notes.append(f"{label!r} failed to train, and is left out. {fit.error}")
        else:
            models[name] = _step(analysis, label, fit)
    by_hand = ", ".join(setup.metric.text(model["score"]) for model in models.values())
    own = "searched" if run.searched else "given"
    models["searched"] = _step(analysis, own.title(), analysis.test(run.candidate, run.outcome))
    return {
        "summary": (
            f"In {setup.metric.label}, the hand-designed models reach {by_hand or 'nothing'}; "
            f"the {own} one reaches {setup.metric.text(models['searched']['score'])}."
        ),
        "metric": result.metric,
        "constant_score": result.constant_score,
        "test_size": result.test_size,
        "epochs": result.final_epochs,
        "notes": notes,
        "models": models,
    }


def _step(analysis: Analysis, label: str, fit: Fit) -> dict[str, Any]:
    setup, parts = analysis.session.setup, analysis.session.parts
    interval = setup.task.interval(setup.metric, parts.test.y, fit.predictions, parts.test_blocks)
    known = list(interval) if all(map(math.isfinite, interval)) else None
    return {"label": label, "parameters": fit.parameters, "interval": known} | analysis.scores(
        [fit]
    )
