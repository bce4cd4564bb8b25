"""Digits on a device: what noise-aware training is worth, and the front beside the paper's circuit.

    python benchmarks/hardware.py OUT

Runs are kept under OUT, so the script resumes.
"""

import sys
from pathlib import Path

import numpy as np

import photonas
from photonas.devices.estimate import estimate_run
from photonas.evaluation.runner import reopen
from photonas.progress import Progress
from photonas.runs.run import snapshot

QUIET = {"report": False, "progress": False}
PAPER_GENOME = Path(__file__).parents[1] / "examples" / "genomes" / "paper-digits.json"


def both_trainings(run, shots):
    """The winner's test accuracy under noise, after training with that noise and without any."""
    with reopen(snapshot(run), Progress(False)) as session:
        noisy, test = session.setup.candidate(run.genome | {"shots": shots}), session.parts.test
        epochs = run.result["final_epochs"]
        jobs = [session.full_job(each, epochs) for each in (noisy, noisy.under(photonas.Noise()))]
        found = (session.predict(noisy, o.weights, test)[0] for o in session.dispatcher.run(jobs))
        return [session.setup.metric.score(test.y, predictions) for predictions in found]


def show(name, run):
    result, estimate = run.result, estimate_run(snapshot(run), "ascella", classical=False)
    print(
        f"{name}: {result['modes']} modes, {result['photons']} photons, {estimate['shots']} shots, "
        f"{estimate['quantum_ms'] / 1000:.3f} s, €{estimate['cost_eur']:.3f}, "
        f"test {result['test_accuracy']:.4f} (ideal {result['ideal_test_accuracy']:.4f})",
        flush=True,
    )


def main(out):
    runs = [
        photonas.search("digits", qpu="ascella", seed=s, out=out / f"seed-{s}", **QUIET)
        for s in range(3)
    ]
    for seed, run in enumerate(runs):
        show(f"seed {seed}", run)
    for shots in (100, 1000):
        aware, ideal = np.transpose([both_trainings(run, shots) for run in runs])
        print(
            f"{shots} shots: noise-aware {aware.round(4)}, ideal training {ideal.round(4)}",
            flush=True,
        )

    pareto = photonas.search("digits", qpu="ascella", pareto=True, out=out / "pareto", **QUIET)
    show("the front's winner", pareto)
    for genome in sorted((pareto.path / "front").iterdir()):
        fitness = pareto.study.trials[int(genome.stem.removeprefix("trial-"))].values[0]
        point = photonas.train(
            "digits", genome=genome, qpu="ascella", out=out / genome.stem, **QUIET
        )
        show(f"{genome.stem}, fitness {fitness:.4f}", point)
    options = {"preset": "paper", "qpu": "ascella", "max_seconds": 1e6} | QUIET
    show("the paper's", photonas.train("digits", genome=PAPER_GENOME, out=out / "paper", **options))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
