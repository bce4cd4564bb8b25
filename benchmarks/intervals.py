"""How often `evaluate`'s 95% interval calls two equal models different.

python benchmarks/intervals.py [DATASETS]
"""

import sys
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fold_simulation import LEARNERS, verdict

CASES = [
    *({"metric": metric} for metric in ("accuracy", "f1", "roc_auc", "log_loss", "r2", "mae")),
    *({"metric": m, "ties": ties} for m, ties in product(("accuracy", "rmse"), ("groups", "time"))),
    *({"metric": m, "folds": folds} for m, folds in product(("accuracy", "rmse"), (2, 10))),
    *({"metric": "accuracy", "rows": rows} for rows in (50, 1000)),
]

if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("|", " | ".join(["", *(learner.__name__ for learner in LEARNERS)]), "|")
    for case in CASES:
        alarms = [
            sum(verdict(seed, learner, **case) != "no difference" for seed in range(count))
            for learner in LEARNERS
        ]
        name = ", ".join(f"{key} {value}" for key, value in case.items())
        print("|", " | ".join([name, *(f"{each / count:.1%}" for each in alarms)]), "|", flush=True)
