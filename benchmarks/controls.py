"""A finished run's test accuracy, beside the same model with a Linear layer or a frozen circuit.

    python benchmarks/controls.py RUN...

One seed each, which is affordable on MNIST. `photonas analyze RUN baseline` gives intervals.
"""

import sys
from dataclasses import replace

import photonas

VARIANTS = ("classical", "frozen")

if __name__ == "__main__":
    for run in map(photonas.load, sys.argv[1:]):
        with run.reopen() as e:
            e.service.folder = run.folder.work / "controls"
            models = [replace(run.blueprint, variant=variant) for variant in VARIANTS]
            epochs = run.result["final_epochs"]
            jobs = [e.full_job(model, epochs) for model in models]
            line = f"{run.path}: hybrid {run.result['test_accuracy']:.4f}"
            for model, outcome in zip(models, e.service.run(jobs), strict=True):
                line += f", {model.variant} {e.right(model, outcome).mean():.4f}"
        print(line, flush=True)
