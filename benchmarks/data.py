"""Time and peak memory of loading a CSV file and of predicting it, at several sizes.

    python benchmarks/data.py [ROWS...]

The table has an identifier, ten numbers with 1% of gaps, a text column and a text label. Each
measurement is a new process, whose clock starts after a first pass over 1,000 rows has paid for
the imports. Loading is reading, splitting, fitting the preprocessor and applying it.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import photonas

GENOME = Path(__file__).parents[1] / "examples" / "genomes" / "paper-digits.json"


def write_table(path, rows):
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, rows)
    columns = {"id": np.arange(rows)}
    for i in range(10):
        columns[f"x{i}"] = pa.array(rng.normal(y / 2).round(4), mask=rng.random(rows) < 0.01)
    columns["site"] = rng.choice(["north", "south", "east", "west"], rows)
    pyarrow.csv.write_csv(pa.table(columns | {"label": np.array(["a", "b", "c"])[y]}), path)


def load(path):
    from photonas.data.options import DataOptions
    from photonas.data.preprocess import Preprocessor
    from photonas.registry import Registry
    from photonas.splits import read_splits

    splits = read_splits(path, DataOptions(), Registry())
    preprocessor = Preprocessor.fit(splits.X, 8)
    return (
        splits.fingerprint,
        preprocessor.transform(splits.X),
        preprocessor.transform(splits.X_test),
    )


def predict(path):
    from photonas.prediction import write_predictions

    write_predictions(photonas.load(path.with_name("run")), path, path.with_name("out.csv"))


def measure(task, path):
    task(path.with_name("first.csv"))
    start = time.perf_counter()
    task(path)
    seconds = time.perf_counter() - start
    # Unlike getrusage's peak, this one is not inherited from the parent.
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    print(json.dumps([seconds, int(peak) / 1024]))


def main(sizes):
    with tempfile.TemporaryDirectory() as name:
        first, path = Path(name, "first.csv"), Path(name, "table.csv")
        write_table(first, 1000)
        quiet = {"workers": 0, "report": False, "progress": False}
        photonas.train(first, genome=GENOME, out=Path(name, "run"), final_epochs=2, **quiet)
        print(f"{'task':8}{'rows':>11}{'seconds':>9}{'µs a row':>10}{'peak MB':>9}")
        for rows in sizes:
            write_table(path, rows)
            for task in ("load", "predict"):
                output = subprocess.check_output([sys.executable, __file__, task, path])
                seconds, peak = json.loads(output)
                print(f"{task:8}{rows:11,}{seconds:9.2f}{seconds / rows * 1e6:10.1f}{peak:9.0f}")


if __name__ == "__main__":
    if sys.argv[1:2] in (["load"], ["predict"]):
        measure({"load": load, "predict": predict}[sys.argv[1]], Path(sys.argv[2]))
    else:
        main([int(rows) for rows in sys.argv[1:]] or [10_000, 100_000, 1_000_000])
