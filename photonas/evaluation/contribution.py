"""What the trained circuit does to the samples: the paper's cosines, and CKA."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data.samples import Selection
from photonas.evaluation.analysis import Analysis
from photonas.evaluation.statistics import class_cosines, linear_cka, row_cosines
from photonas.families.family import NetworkFamily, Weights

BINS = np.linspace(-1, 1, 41)


def analyse(analysis: Analysis) -> dict[str, Any]:
    run, session = analysis.run, analysis.session
    task, rows = session.setup.task, session.parts.watched
    session.progress.say("Contribution: the circuit's inputs and outputs")
    arguments = run.candidate, run.outcome.weights, rows
    inputs, outputs = session.dispatcher.call(around_the_circuit, *arguments)
    classes, matrix = class_cosines(outputs, task.strata(rows.y))
    names = task.stratum_names(rows.y)
    pairs = matrix[np.triu_indices(len(classes), 1)]
    between = float(pairs.mean()) if len(pairs) else None
    cosines, cka = row_cosines(outputs, inputs), linear_cka(outputs, inputs)
    return {
        "summary": (
            f"The mean outputs of the {task.strata_name} have a mean cosine of {_text(between)}. "
            f"A sample's output and input have a mean cosine of {_text(cosines.mean())}, and a CKA "
            f"of {_text(cka)}."
        ),
        "rows": len(rows),
        "split": "test" if len(session.parts.test) else "validation",
        "classes": [names[each] for each in classes],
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
    candidate: NetworkFamily, weights: Weights, rows: Selection
) -> tuple[NDArray, NDArray]:
    """The features that enter the phase encoder, and the circuit's outputs. It runs on a worker."""
    import torch

    from photonas.engines.choice import repeatable
    from photonas.engines.stack import scoring_rows

    inputs, outputs, size = [], [], scoring_rows(candidate.shape)
    with repeatable(), torch.no_grad():
        network = candidate.network(weights).eval()
        assert network.encoder is not None
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            z = network.encoder_input(torch.from_numpy(part.X), torch.from_numpy(part.components))
            inputs.append(z.numpy().copy())  # a plugin's encoder may work in place
            outputs.append(network.circuit(network.encoder(z).float()).numpy())
    return np.concatenate(inputs), np.concatenate(outputs)


def _text(value: float | None) -> str:
    return "(undefined)" if value is None else f"{value:.3f}".replace("-", "−")
