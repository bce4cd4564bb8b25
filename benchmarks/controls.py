"""A finished run's test score, beside the same model with a Linear layer or a frozen circuit.

    python benchmarks/controls.py RUN...

One seed each, which is affordable on MNIST. `photonas analyze RUN baseline` gives intervals.
"""

import sys

from photonas import Classical
from photonas.evaluation.runner import reopen
from photonas.families.hybrid import Frozen
from photonas.progress import Progress
from photonas.runs.run import snapshot

if __name__ == "__main__":
    for run in map(snapshot, sys.argv[1:]):
        hybrid, problem = run.noisy_predictor.candidate, run.setup.problem
        controls = Classical(hybrid.genome, problem), Frozen(hybrid.genome, problem)
        line = f"{run.path}: hybrid {run.result.test_score:.4f}"
        with reopen(run, Progress(False)) as session:
            jobs = [
                session.full_job(c.under(hybrid.noise), run.result.final_epochs) for c in controls
            ]
            outcomes, test = session.dispatcher.run(jobs, run.folder.work), session.parts.test
            for job, outcome in zip(jobs, outcomes, strict=True):
                predictions = session.predict(job.candidate, outcome.weights, test)[0]
                name = type(job.candidate).__name__.lower()
                line += f", {name} {run.metric.score(test.y, predictions):.4f}"
        print(line, flush=True)
