"""The few lines that a search, a training or an evaluation ends with."""

from pathlib import Path

from photonas.evaluation.cross.folder import Evaluation
from photonas.report.comparison import of_evaluation
from photonas.runs.result import Result
from photonas.runs.run import Run, snapshot
from photonas.runs.snapshot import Snapshot
from photonas.tasks.lookup import all_metrics
from photonas.wording import counted


def summary(run: Run) -> str:
    state = snapshot(run)
    result, metric, folder = state.finished(), state.metric, state.folder
    lines = _test_lines(state, result) if result.test_size else {}
    if result.finalists:
        won = result.finalists[0]
        where = f"trial {won.trial}, as a finalist"
        lines["Validation"] = f"{metric.plain(metric.sign * won.metric)} ({where})"
    elif result.fitness is not None:
        lines["Validation"] = f"{metric.plain(metric.sign * result.fitness)} (trial {result.trial})"
    lines["Model"] = counted(result.parameters, "parameter")
    if result.modes and result.photons:
        circuit = f"{counted(result.modes, 'mode')}, {counted(result.photons, 'photon')}"
        lines["Model"] = f"{circuit}, {lines['Model']}"
    genes = [n for n in result.genome if not state.searched or len(state.plan.space[n].options) > 1]
    if genes:
        lines["Genome"] = " ".join(f"{name}={result.genome[name]}" for name in genes)
    failed = {"candidate": result.failures.candidates, "finalist": result.failures.finalists}
    if any(failed.values()):
        lines["Failed"] = " and ".join(counted(n, thing) for thing, n in failed.items() if n)
        if folder.failure.exists():
            lines["Failed"] += f"; the first traceback is in {state.path / folder.failure.name}"
    lines["Run"] = str(state.path)
    if folder.report.exists():
        lines["Report"] = str(state.path / folder.report.name)
    return "\n".join(f"{name + ':':14} {line}" for name, line in lines.items())


def evaluation_summary(path: Path) -> str:
    evaluation = Evaluation(path)
    lines = [of_evaluation(evaluation, "table"), f"Evaluation: {path}"]
    if evaluation.folder.report.exists():
        lines.append(f"Report:     {path / evaluation.folder.report.name}")
    return "\n".join(lines)


def _test_lines(run: Snapshot, result: Result) -> dict[str, str]:
    assert result.test_score is not None and result.constant_score is not None
    plain, details = run.metric.plain, [counted(result.test_size, "row")]
    if interval := result.test_score_interval:
        details.insert(0, f"95% interval {plain(interval[0])} to {plain(interval[1])}")
    metrics = all_metrics(run.registry.all("metric"))
    others = [
        f"{name} {metrics[name].plain(score)}"
        for name, score in result.test_metrics.items()
        if name != result.metric
    ]
    lines = {
        f"Test {run.metric.label}": f"{plain(result.test_score)} ({', '.join(details)})",
        "Constant": f"{plain(result.constant_score)} (the best answer that ignores the samples)",
        "Other metrics": ", ".join(others),
    }
    if run.settings.qpu:
        lines["Noise"] = f"{run.settings.qpu}, {result.shots:,} shots"
        if result.ideal_test_score is not None:
            lines["Noise"] += f"; without it {plain(result.ideal_test_score)}"
    return lines
