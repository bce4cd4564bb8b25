"""Circuits beside networks with sines, under a limit on size, on two generated shapes.

python benchmarks/small.py
"""

import argparse
import tempfile
import time

import numpy as np
import shapes

import photonas

MODELS = ("circuit", 100), ("circuit", 50), ("network", 100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for shape in (shapes.spirals, shapes.chequerboard):
        for family, limit in MODELS:
            found = []
            for seed in range(options.seeds):
                with tempfile.TemporaryDirectory() as out:
                    started = time.perf_counter()
                    model = {"family": family, "max_parameters": limit, "seed": seed}
                    run = photonas.search(shape(seed), out=out, progress=False, **model)
                    seconds = time.perf_counter() - started
                    found.append((run.result["test_score"], run.result["parameters"], seconds))
            scores, sizes, times = np.transpose(found)
            print(
                f"{shape.__name__:13} {family:8} at most {limit:3}: {scores.mean():.4f} "
                f"{scores.round(4)}, {sizes.astype(int)} weights, at most {times.max():.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
