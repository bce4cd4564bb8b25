"""One HTML file that answers for a run, and its figures as SVG and CSV."""

import os
from pathlib import Path

from photonas import files
from photonas.runs.run import Run, snapshot


def write_report(run: Run | str | os.PathLike, *, classical: bool = False) -> Path:
    """Write RUN/report.html and RUN/figures. It needs neither the data nor workers.

    `classical` also times the model's classical part on this machine, which imports torch.
    """
    from photonas.report.page import FILES, render

    state = snapshot(run)
    page, home = render(state, classical=classical), state.folder.path
    for name, content in page.files.items():
        files.write(home / name, content)
    for stale in FILES - page.files.keys():
        (home / stale).unlink(missing_ok=True)
    files.write(home / "report.html", page.html)
    return state.path / "report.html"
