"""A finished run's test accuracy, beside the same model with a Linear layer or a frozen circuit.

    python benchmarks/controls.py RUN...

One seed each, which is affordable on MNIST. `photonas analyze RUN baseline` gives intervals.
"""

import sys
from dataclasses import replace

import numpy as np

import photonas
from photonas.study.final import predict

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
                predicted = e.service.call(predict, model, outcome.weights, e.test)[0].argmax(1)
                line += f", {model.variant} {np.mean(predicted == e.test.y):.4f}"
        print(line, flush=True)
