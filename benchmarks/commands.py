"""The time and memory of every command and of the Python interfaces, on tables of several sizes.

    python benchmarks/commands.py [ROWSxCOLUMNSxCLASSES...] [--only CALL...]

The tables are generated, and no default was tuned on them. Each call is a new process.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import pandas as pd
from sklearn.datasets import make_classification

READ = "import pandas, photonas; X = pandas.read_csv('t.csv'); y = X.pop('label'); "
CALLS = {
    "import torch": "import torch",
    "--help": "--help",
    "plugins": "plugins",
    "search": "search t.csv --out run",
    "search, finished": "search t.csv --out run",
    "train": "train t.csv --genome run/result.json --out trained",
    "predict": "predict run t.csv --out predictions.csv",
    "predict, 5 rows": "predict run few.csv --out predictions.csv",
    "estimate": "estimate run",
    "analyze": "analyze run",
    "report": "report run",
    "export --to merlin": "export run --to merlin --out merlin",
    "export --to perceval": "export run --to perceval --out perceval",
    "photonas.search": READ + "photonas.search(photonas.Dataset(X, y), out='python')",
    "PhotoNASClassifier": READ + "photonas.PhotoNASClassifier().fit(X, y).predict(X)",
}


def cost(call, folder):
    """The seconds, and the peak memory of its largest process."""
    arguments = ["-c", call] if call.startswith("import") else ["-m", "photonas", *call.split()]
    started, quiet = time.perf_counter(), dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{call} failed"
    return f"{time.perf_counter() - started:6.1f} s{usage.ru_maxrss / 1024:8.0f} MB"


def dashboard_cost(folder):
    """Until it prints its address."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "photonas", "dashboard", "run", "--port=0"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        server.stdout.readline()
        elapsed = time.perf_counter() - started
        server.terminate()
    return f"{elapsed:6.1f} s"


def measure(size, names):
    rows, columns, classes = map(int, size.split("x"))
    X, y = make_classification(rows, columns, n_informative=10, n_classes=classes, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").assign(label=[f"class {n}" for n in y])
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(f"{folder}/t.csv", index=False)
        table.head().to_csv(f"{folder}/few.csv", index=False)
        for name in names:
            taken = cost(CALLS[name], folder) if name in CALLS else dashboard_cost(folder)
            print(f"{size:14}{name:22}{taken}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["200x30x4", "50000x30x4"])
    parser.add_argument("--only", nargs="+", default=[*CALLS, "dashboard"])
    options = parser.parse_args()
    for size in options.sizes:
        measure(size, options.only)
