"""The time of `photonas evaluate`, and of the same work done one search after another.

python benchmarks/evaluate.py DATA [--only together|one-by-one] [evaluate's options as NAME=NUMBER]

Both start their workers once. The first is the whole command in a new process, with its report.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import photonas


def together(data, out, options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = [sys.executable, "-m", "photonas", "evaluate", data, "--out", out, *flags]
    subprocess.run(command, check=True)


def one_by_one(data, out, options):
    """Each search has all the workers to itself, as under `photonas search`."""

    def in_turn(workers, tasks):
        for task in tasks:
            task(workers)

    with patch("photonas.evaluation.cross.command.side_by_side", in_turn):
        photonas.evaluate(data, out=out, report=False, progress=False, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("options", nargs="*")
    parser.add_argument("--only", choices=["together", "one-by-one"])
    given = parser.parse_args()
    options = {name: int(value) for name, value in (each.split("=") for each in given.options)}
    scores = []
    for name, run in {"together": together, "one-by-one": one_by_one}.items():
        if given.only in (None, name):
            with tempfile.TemporaryDirectory() as out:
                started = time.perf_counter()
                run(given.data, out, options)
                print(f"{name}: {time.perf_counter() - started:.1f} s", flush=True)
                scores.append(json.loads(Path(out, "evaluation.json").read_text())["scores"])
    if len(scores) == 2:
        print("The scores are", "the same." if scores[0] == scores[1] else "DIFFERENT.")


if __name__ == "__main__":
    main()
