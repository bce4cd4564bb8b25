"""The few lines that a search or a training ends with."""

from photonas.runs.result import Result
from photonas.runs.run import Run, snapshot
from photonas.runs.snapshot import Snapshot
from photonas.wording import counted


def summary(run: Run) -> str:
    state = snapshot(run)
    result, metric, folder = state.finished(), state.metric, state.folder
    lines = _test_lines(state, result) if result.test_size else {}
    if result.fitness is not None:
        lines["Validation"] = f"{metric.sign * result.fitness:.4f} (trial {result.trial})"
    lines["Model"] = counted(result.parameters, "parameter")
    if result.modes and result.photons:
        circuit = f"{counted(result.modes, 'mode')}, {counted(result.photons, 'photon')}"
        lines["Model"] = f"{circuit}, {lines['Model']}"
    lines["Genome"] = " ".join(f"{name}={value}" for name, value in result.genome.items())
    failed = {"candidate": result.failures.candidates, "finalist": result.failures.finalists}
    if any(failed.values()):
        lines["Failed"] = " and ".join(counted(n, thing) for thing, n in failed.items() if n)
        if folder.failure.exists():
            lines["Failed"] += f"; the first traceback is in {state.path / folder.failure.name}"
    lines["Run"] = str(state.path)
    if folder.report.exists():
        lines["Report"] = str(state.path / folder.report.name)
    return "\n".join(f"{name + ':':14} {line}" for name, line in lines.items())


def _test_lines(run: Snapshot, result: Result) -> dict[str, str]:
    details = [counted(result.test_size, "row")]
    if interval := result.test_score_interval:
        details.insert(0, f"95% interval {interval[0]:.4f} to {interval[1]:.4f}")
    others = {name: score for name, score in result.test_metrics.items() if name != result.metric}
    lines = {
        f"Test {run.metric.label}": f"{result.test_score:.4f} ({', '.join(details)})",
        "Constant": f"{result.constant_score:.4f} (the best answer that ignores the samples)",
        "Other metrics": ", ".join(f"{name} {score:.4f}" for name, score in others.items()),
    }
    if run.settings.qpu:
        lines["Noise"] = f"{run.settings.qpu}, {result.shots:,} shots"
        if result.ideal_test_score is not None:
            lines["Noise"] += f"; without it {result.ideal_test_score:.4f}"
    return lines
