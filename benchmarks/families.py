"""Each family with a circuit beside its controls, as rows of a Markdown table.

A folder of tables gives one row for each family, with their mean scores. Runs are kept under OUT,
so repeating the command resumes it.

    python benchmarks/families.py OUT digits mnist FOLDER... --mnist-rows 5000
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import mean

import photonas
from photonas_builtin.datasets import photonas_datasets

BUDGET = "population", "generations", "finalists", "final_epochs"
CONTROLS = "searched", "distinguishable", "svm", "boosting"


def sources(data, options):
    if Path(data).is_dir():
        return {path.name.split(".")[0]: str(path) for path in sorted(Path(data).iterdir())}
    if data == "mnist" and (rows := options.mnist_rows):
        whole = photonas_datasets()[data](options.data_dir)
        return {data: replace(whole, X=whole.X[:rows], y=whole.y[:rows])}
    return {data: data}


def baseline(name, data, family, options):
    started, common = time.perf_counter(), {"workers": options.workers, "progress": False}
    budget = {each: getattr(options, each) for each in BUDGET}
    where = {"out": options.out / f"{name}-{family}", "data_dir": options.data_dir}
    run = photonas.search(data, family=family, report=False, **where, **budget, **common)
    found = photonas.analyze(run, "baseline", data=data, **common)["baseline"]
    print(f"{name}, {family}: {time.perf_counter() - started:.0f} s", file=sys.stderr)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--families", default="hybrid,circuit,reservoir,kernel")
    parser.add_argument("--data-dir", type=Path)
    for name in (*BUDGET, "workers", "mnist_rows"):
        parser.add_argument("--" + name.replace("_", "-"), type=int)
    options = parser.parse_args()
    for data in options.data:
        for family in options.families.split(","):
            found = [baseline(*each, family, options) for each in sources(data, options).items()]
            cells = [Path(data).name, family]
            for model in (family, *CONTROLS):
                cells.append(f"{mean(each['models'][model]['score'] for each in found):.3f}")
            for question in ("verdict", "interference"):
                cells.append(str(sum(each[question] == "better" for each in found)))
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
