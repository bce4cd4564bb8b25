"""The wall time of every command and of the Python interfaces, on a small and a large table.

    python benchmarks/commands.py [ROWS...]

Both tables are generated, and no default was tuned on them. Each call is a new process.
"""

import subprocess
import sys
import tempfile
import time

import pandas as pd
from sklearn.datasets import make_classification

SIZES = (200, 50_000)
READ = "import pandas, photonas; X = pandas.read_csv('t.csv'); y = X.pop('label'); "
CALLS = {
    "--help": "--help",
    "plugins": "plugins",
    "search": "search t.csv --out run",
    "search, finished": "search t.csv --out run",
    "train": "train t.csv --genome run/result.json --out trained",
    "predict": "predict run t.csv --out predictions.csv",
    "estimate": "estimate run",
    "analyze": "analyze run",
    "report": "report run",
    "export --to merlin": "export run --to merlin --out merlin",
    "export --to perceval": "export run --to perceval --out perceval",
    "photonas.search": READ + "photonas.search(photonas.Dataset(X, y), out='python')",
    "PhotoNASClassifier": READ + "photonas.PhotoNASClassifier().fit(X, y).predict(X)",
}


def seconds(call, folder):
    arguments = ["-c", call] if call.startswith(READ) else ["-m", "photonas", *call.split()]
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def dashboard_seconds(folder):
    """Until it prints its address."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "photonas", "dashboard", "run", "--port=0"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        server.stdout.readline()
        elapsed = time.perf_counter() - started
        server.terminate()
    return elapsed


for rows in map(int, sys.argv[1:] or SIZES):
    X, y = make_classification(rows, 30, n_informative=10, n_classes=4, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(f"{folder}/t.csv", index=False)
        for name in CALLS:
            print(f"{rows:7,} rows  {name:22}{seconds(CALLS[name], folder):6.1f} s", flush=True)
        print(f"{rows:7,} rows  {'dashboard':22}{dashboard_seconds(folder):6.1f} s", flush=True)
