"""Each family with a circuit beside its controls, as rows of a Markdown table.

Runs are kept under OUT, so repeating the command resumes it.

    python benchmarks/families.py OUT digits TABLE.csv...
"""

import argparse
from pathlib import Path

import photonas

CONTROLS = "searched", "distinguishable", "svm", "boosting"
VERDICTS = {"better": "yes", "worse": "no", "no difference": "unclear"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--families", default="hybrid,circuit,reservoir,kernel")
    parser.add_argument("--data-dir")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    common = {"workers": options.workers, "progress": False}
    for data in options.data:
        name = Path(data).name.split(".")[0]
        for family in options.families.split(","):
            where = {"out": options.out / f"{name}-{family}", "data_dir": options.data_dir}
            try:
                run = photonas.search(data, family=family, report=False, **where, **common)
            except photonas.InputError as error:
                print(f"| {name} | {family} | {error} |", flush=True)
                continue
            found = photonas.analyze(run, "baseline", **common)["baseline"]
            scores = [f"{found['models'][each]['score']:.3f}" for each in (family, *CONTROLS)]
            verdicts = [VERDICTS[found[each]] for each in ("verdict", "interference")]
            print("|", " | ".join([name, family, *scores, *verdicts]), "|", flush=True)


if __name__ == "__main__":
    main()
