"""What leaving out g2 costs, and a model's accuracy through Perceval beside ours.

python benchmarks/noise.py
"""

import json
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
import perceval as pcvl
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import photonas
from photonas.devices.estimate import trained_phases
from photonas.devices.local import noise_model
from photonas.devices.processor import ProcessorPredictor
from photonas.optics.convert.perceval import to_perceval
from photonas.runs.run import snapshot
from photonas_builtin.profiles import BUILT_IN

PROFILE = BUILT_IN["ascella"]
GENOME = json.loads((Path(__file__).parents[1] / "examples/genomes/paper-digits.json").read_text())
MODES, SHOTS, DRAWS = 8, 300, 200


def with_g2(layer: photonas.PhotonicLayer, phases: list[float]) -> np.ndarray:
    """Perceval's exact distribution of outcomes under the profile, but for its phase error."""
    circuit, noise = layer.circuit, noise_model(PROFILE)
    noise.phase_error = 0
    processor = pcvl.Processor("SLOS", to_perceval(circuit, trained_phases(layer), phases), noise)
    for mode in range(MODES):
        processor.add(mode, pcvl.Detector.threshold())
    processor.min_detected_photons_filter(circuit.photons)
    processor.with_input(pcvl.BasicState(list(circuit.input_state)))
    results = processor.probs(precision=0)["results"]
    clicks = combinations(range(MODES), circuit.photons)
    chances = [results[pcvl.BasicState([int(m in c) for m in range(MODES)])] for c in clicks]
    return np.array(chances) / sum(chances)


@torch.no_grad()
def compare(run: photonas.Run, X: np.ndarray, y: np.ndarray) -> dict[str, str]:
    network, samples = (
        snapshot(run).predictor.module().network,
        snapshot(run).preprocessor.transform(X),
    )
    phases = network.phases(torch.from_numpy(samples.X), torch.from_numpy(samples.components))
    circuit = network.circuit.circuit
    layer = photonas.PhotonicLayer(
        MODES - 1, photons=circuit.photons, noise=photonas.Noise(PROFILE.hom)
    )
    layer.load_state_dict(network.circuit.state_dict())
    ours = layer(phases).double().numpy()
    theirs = np.array([with_g2(layer, row) for row in phases.tolist()])
    distances = abs(ours - theirs).sum(1) / 2

    def accuracy(outcomes: np.ndarray) -> str:
        grouped = outcomes @ np.eye(circuit.outputs)[circuit.groups]
        grouped /= grouped.sum(1, keepdims=True)
        counts = np.random.default_rng(0).multinomial(SHOTS, grouped, (DRAWS, len(y)))
        logits = network.head(torch.tensor(counts / SHOTS).float().flatten(0, 1))
        return spread(logits.argmax(1).numpy())

    def spread(predicted: np.ndarray) -> str:
        scores = (predicted.reshape(-1, len(y)) == y).mean(1)
        return f"{scores.mean():.4f} ± {scores.std():.4f}"

    return {
        "total variation": f"mean {distances.mean():.4f}, largest {distances.max():.4f}",
        "accuracy without g2": accuracy(ours),
        "accuracy with g2": accuracy(theirs),
        "our noisy layer": spread(run.predict(np.tile(X, (50, 1, 1)), noisy=True)),
        "Perceval's processor": f"{np.mean(ProcessorPredictor(run).predict(X) == y):.4f}",
    }


def main() -> None:
    pcvl.random_seed(0)
    digits = load_digits()
    X, X_test, y, y_test = train_test_split(
        digits.images, digits.target, test_size=0.2, stratify=digits.target, random_state=0
    )
    for photons in (2, 3):
        with tempfile.TemporaryDirectory() as folder:
            run = photonas.train(
                photonas.Dataset(X, y, X_test, y_test),
                genome=GENOME | {"modes": MODES, "photons": photons, "shots": SHOTS},
                qpu="ascella",
                max_seconds=10,
                final_epochs=30,
                out=folder,
                workers=0,
                report=False,
                progress=False,
            )
            for name, figure in compare(run, X_test, y_test).items():
                print(f"{photons} photons, {name}: {figure}", flush=True)


if __name__ == "__main__":
    main()
