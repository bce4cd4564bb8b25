"""The time of all four analyses and of the report, beside that of a `--preset paper` search.

python benchmarks/analyses.py DATA OUT
"""

import subprocess
import sys
import time


def timed(*arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "photonas", *arguments], check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    data, out = sys.argv[1:]
    search = timed("search", data, "--preset", "paper", "--out", out, "--no-report")
    analyses = timed("analyze", out, "--no-report")
    report = timed("report", out)
    print(f"search {search:.1f} s, analyses {analyses:.1f} s, report {report:.1f} s")
