"""How often the verdict is "the circuit helped", on labels that a classical random network made.

python benchmarks/false_alarms.py circuit --max-parameters 100 --generations 4
"""

import argparse
import tempfile
from collections import Counter

import numpy as np

import photonas


def classical_labels(seed, rows=600):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    outputs = np.tanh(X @ rng.normal(size=(4, 8)) + rng.normal(size=8)) @ rng.normal(size=8)
    return photonas.Dataset(X, outputs > np.median(outputs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family")
    for name in ("--max-parameters", "--generations", "--workers"):
        parser.add_argument(name, type=int)
    options, verdicts = vars(parser.parse_args()), Counter()
    for seed in range(20):
        data, common = classical_labels(seed), {"workers": options["workers"], "progress": False}
        with tempfile.TemporaryDirectory() as out:
            run = photonas.search(data, seed=seed, out=out, report=False, **options | common)
            found = photonas.analyze(run, "baseline", data=data, **common)["baseline"]
        verdicts[found["verdict"]] += 1
        print(seed, dict(verdicts), flush=True)


if __name__ == "__main__":
    main()
