"""A whole `--preset paper` study beside the baseline, on the same cores.

Ours is run as a command, in full or for its first generations and epochs. The baseline's total is
extrapolated: a sample of the candidates that ours trained takes some steps on MerLin, one process
per core, and so does the winner.

    python benchmarks/study.py digits
    python benchmarks/study.py mnist --data-dir DIR --sample 8 --steps 4 \\
        --timed-generations 4 --timed-epochs 3
"""

import argparse
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import baseline
import torch

from photonas.runs.run import snapshot

GENERATIONS, FINAL_EPOCHS = 30, 100


def random_rows(count, side, d):
    return torch.randn(count, 1, side, side), torch.randn(count, d), torch.randint(10, (count,))


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def unit_costs(genome, side, d, steps, threads):
    """The baseline's seconds to set a candidate up, for one step, and to score one row."""
    torch.set_num_threads(threads)
    size = genome["batch_size"]
    baseline.fit(genome, random_rows(2 * size, side, d), 1)
    short, _ = timed(baseline.fit, genome, random_rows(2 * size, side, d), 1)
    long, model = timed(baseline.fit, genome, random_rows((2 + steps) * size, side, d), 1)
    step = (long - short) / steps
    scoring, _ = timed(baseline.accuracy, model, random_rows(256, side, d))
    return max(short - 2 * step, 0), step, scoring / 256


def extrapolate(run, sample, steps):
    """The baseline's seconds for the search, and for the final training."""
    plan, cores = run.plan, len(os.sched_getaffinity(0))
    side, d = run.preprocessor.sample[0], plan.components
    rows = run.manifest.data.train_rows
    trained = [trial.params for trial in run.study.trials if "repeat_of" not in trial.user_attrs]
    chosen = random.Random(0).sample(trained, min(sample, len(trained)))
    validation = min(rows - plan.proxy_rows, plan.validation_rows)
    os.environ.update(baseline.ALLOCATOR)
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        futures = [pool.submit(unit_costs, genome, side, d, steps, 1) for genome in chosen]
        each = []
        for genome, future in zip(chosen, futures, strict=True):
            setup, step, score = future.result()
            count = plan.proxy_epochs * math.ceil(plan.proxy_rows / genome["batch_size"])
            each.append(setup + count * step + validation * score)
        # The baseline trains its winner on one thread or on all, whichever is faster.
        step = min(
            pool.submit(unit_costs, run.genome, side, d, 2 * steps, n).result()[1]
            for n in (1, cores)
        )
    final = step * FINAL_EPOCHS * math.ceil(rows / run.genome["batch_size"])
    return statistics.mean(each) * len(trained) / cores, final


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--sample", type=int, default=24)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--timed-generations", type=int, default=GENERATIONS)
    parser.add_argument("--timed-epochs", type=int, default=FINAL_EPOCHS)
    parser.add_argument("--out")
    options, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        out = options.out or folder
        command = [sys.executable, "-m", "photonas", "search", options.data, "--preset=paper"]
        command.append(f"--final-epochs={options.timed_epochs}")
        command.append(f"--generations={options.timed_generations}")
        seconds, _ = timed(
            subprocess.check_call, [*command, "--no-report", f"--out={out}", *others]
        )
        run = snapshot(out)
        rest = run.outcome.seconds * (FINAL_EPOCHS / options.timed_epochs - 1)
        more = GENERATIONS / options.timed_generations
        spent = run.result.seconds
        rest += (spent["training"] + spent["coordination"] - run.outcome.seconds) * (more - 1)
        print(f"photonas: {seconds:.1f} s", {k: round(v, 1) for k, v in run.result.seconds.items()})
        search, final = extrapolate(run, options.sample, options.steps)
        search *= more
    if rest:
        print(f"photonas, extrapolated to the whole study: {seconds + rest:.0f} s")
    print(f"baseline, extrapolated: {search:.0f} s to search + {final:.0f} s to train the winner")
    print(f"ratio: {(search + final) / (seconds + rest):.0f}")


if __name__ == "__main__":
    main()
