"""Kill searches at seeded moments, and compare each with an undisturbed one.

    python benchmarks/kills.py [KILLS]

Half the kills hit a worker and half the coordinator. The searches take turns: the paper's, and the
default one, which has rungs and finalists.
"""

import itertools
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from helpers import QUIET, assert_same_run
from killing import killed_search

import photonas

BUDGETS = [{"preset": "paper", "generations": 12}, {"generations": 4}]

if __name__ == "__main__":
    wanted, victims = int(sys.argv[1]) if sys.argv[1:] else 100, Counter()
    with tempfile.TemporaryDirectory() as folder:
        expected = [
            photonas.search("digits", out=Path(folder, f"undisturbed-{n}"), **budget, **QUIET)
            for n, budget in enumerate(BUDGETS)
        ]
        for seed in itertools.count():
            out, kind = Path(folder, str(seed)), seed % len(BUDGETS)
            victims.update(killed_search(out, BUDGETS[kind], random.Random(seed), longest=4))
            assert_same_run(photonas.load(out), expected[kind])
            print(f"{seed + 1} searches are unchanged after {dict(victims)}", flush=True)
            if victims.total() >= wanted:
                break
