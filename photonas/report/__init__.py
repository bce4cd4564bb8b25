"""One HTML file that answers for a run, and its figures as SVG, PDF and CSV."""

import os
from pathlib import Path

from photonas.evaluation.cross.folder import Evaluation, EvaluationFolder
from photonas.runs.run import Run, snapshot


def write_report(run: Run | str | os.PathLike, *, classical: bool = False) -> Path:
    """Write RUN/report.html and RUN/figures, of a run or of an evaluation.

    It needs neither the data nor workers.
    `classical` also times the model's classical part on this machine, which imports torch.
    """
    if not isinstance(run, Run) and EvaluationFolder.holds_one(Path(run)):
        from photonas.report import evaluation_page

        evaluation_page.render(Evaluation(Path(run))).write(Path(run), evaluation_page.FIGURES)
        return Path(run) / "report.html"
    from photonas.report import page

    state = snapshot(run)
    page.render(state, classical=classical).write(state.folder.path, page.FIGURES)
    return state.path / "report.html"
