"""What the trained circuit does to the samples: the paper's cosines, and CKA."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data.samples import Selection
from photonas.evaluation.bench import Bench
from photonas.evaluation.statistics import class_cosines, linear_cka, row_cosines
from photonas.networks.blueprint import Blueprint

BINS = np.linspace(-1, 1, 41)


def analyse(bench: Bench) -> dict[str, Any]:
    run, rows = bench.run, bench.experiment.watched
    bench.progress.say("Contribution: the circuit's inputs and outputs")
    arguments = run.blueprint.ideal(), run.outcome.weights, rows
    inputs, outputs = bench.experiment.service.call(around_the_circuit, *arguments)
    classes, matrix = class_cosines(outputs, rows.y)
    pairs = matrix[np.triu_indices(len(classes), 1)]
    between = float(pairs.mean()) if len(pairs) else None
    cosines, cka = row_cosines(outputs, inputs), linear_cka(outputs, inputs)
    return {
        "summary": (
            f"The classes' mean outputs have a mean cosine of {_text(between)}. A sample's output "
            f"and input have a mean cosine of {_text(cosines.mean())}, and a CKA of {_text(cka)}."
        ),
        "rows": len(rows),
        "split": "test" if len(bench.experiment.test) else "validation",
        "classes": [run.classes[each] for each in classes],
        "class_cosines": matrix.round(6).tolist(),
        "class_cosine_mean": between,
        "class_cosine_sd": float(pairs.std()) if len(pairs) else None,
        "input_cosine_mean": float(cosines.mean()),
        "input_cosine_sd": float(cosines.std()),
        "input_cosine_edges": BINS.round(6).tolist(),
        "input_cosine_counts": np.histogram(cosines.clip(-1, 1), BINS)[0].tolist(),
        "cka": cka,
    }


def around_the_circuit(
    blueprint: Blueprint, weights: dict[str, NDArray], rows: Selection
) -> tuple[NDArray, NDArray]:
    """The features that enter the phase encoder, and the circuit's outputs. It runs on a worker."""
    import torch

    from photonas.engines.fused.stack import scoring_rows
    from photonas.families import loop

    inputs, outputs, size = [], [], scoring_rows(blueprint.shape)
    with loop.repeatable(), torch.no_grad():
        network = loop.restore(blueprint, weights).eval()
        assert network.encoder is not None
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            z = network.encoder_input(torch.from_numpy(part.X), torch.from_numpy(part.components))
            inputs.append(z.numpy().copy())  # a plugin's encoder may work in place
            outputs.append(network.circuit(network.encoder(z).float()).numpy())
    return np.concatenate(inputs), np.concatenate(outputs)


def _text(value: float | None) -> str:
    return "(undefined)" if value is None else f"{value:.3f}".replace("-", "−")
