"""One HTML file that answers for a run, and its figures as SVG and CSV."""

import os
from pathlib import Path

from photonas import files
from photonas.evaluation.store import reload
from photonas.runs.run import Run


def write_report(run: Run | str | os.PathLike, *, classical: bool = False) -> Path:
    """Write RUN/report.html and RUN/figures. It needs neither the data nor workers.

    `classical` also times the model's classical part on this machine, which imports torch.
    """
    from photonas.report.page import FILES, render

    run = reload(run)
    page, home = render(run, classical=classical), run.folder.path
    for name, content in page.files.items():
        files.write(home / name, content)
    for stale in FILES - page.files.keys():
        (home / stale).unlink(missing_ok=True)
    files.write(home / "report.html", page.html)
    return run.path / "report.html"
