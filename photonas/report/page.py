"""What the report says of a run, gathered and put into its template."""

from typing import Any

from markupsafe import Markup
from optuna.trial import FrozenTrial, TrialState

from photonas import files
from photonas.devices.estimate import estimate_run
from photonas.errors import InputError
from photonas.evaluation import store
from photonas.evaluation.importance import gene_importance
from photonas.evaluation.names import NAMES, obstacle
from photonas.families.photonic import Photonic
from photonas.optics.mesh import MeshCircuit
from photonas.qpu import DEFAULT_SECONDS
from photonas.report import (
    analysis_charts,
    classes,
    diagrams,
    elements,
    history,
    repeat,
    run_charts,
    standings,
    task_charts,
)
from photonas.report.chart import Chart, styled
from photonas.report.pages import Page
from photonas.runs.result import Result
from photonas.runs.snapshot import Snapshot
from photonas.runs.trials import front, winners
from photonas.space import Genome
from photonas.tasks.lookup import TASKS, all_metrics

PAPER_QPU = "ascella-paper"
ANALYSIS_CHARTS = {
    "differences": ("baseline", analysis_charts.differences),
    "hybrid-vs-classical": ("baseline", analysis_charts.against_classical),
    "fronts": ("baseline", analysis_charts.fronts),
    "ladder": ("ladder", analysis_charts.ladder),
    "proxy": ("proxy", analysis_charts.proxy),
    "class-cosines": ("contribution", analysis_charts.class_cosines),
    "input-cosines": ("contribution", analysis_charts.input_cosines),
}
NEAR_BEST = 0.005
RUN_CHARTS = "architecture circuit convergence top-five importance pareto accuracy score loss shots"
FIGURES = (*ANALYSIS_CHARTS, *RUN_CHARTS.split(), *task_charts.NAMES, "genome", "time")
"""All that a report may write there. One that this report lacks is out of date."""
TERMS = {
    "prep_ms": "Setting the phases",
    "propagation_ms": "Propagation",
    "detection_ms": "Detection",
    "latency_ms": "Control latency",
}


def render(run: Snapshot, *, classical: bool = False) -> Page:
    result, trials, genome = run.result, run.study.get_trials(deepcopy=False), run.genome
    analyses, metric = {name: store.current(run, name) for name in NAMES}, run.metric
    candidate = run.setup.ideal_candidate(genome) if genome else None
    circuit = candidate.circuit if isinstance(candidate, Photonic) else None
    effects, generations = gene_importance(trials), history.generations(trials, metric.sign)
    estimates, no_estimate = _estimates(run, classical) if result else ([], None)
    against = run.settings.front
    points = front(run.study, against) if against else []

    charts: dict[str, Chart] = {}
    narrow: dict[str, Chart] = {}
    with styled():
        if candidate:
            charts["architecture"] = diagrams.architecture(candidate)
            narrow["upright"] = diagrams.architecture(candidate, upright=True)
        if isinstance(circuit, MeshCircuit):
            charts["circuit"] = diagrams.circuit(circuit)
            narrow["narrow"] = diagrams.circuit(circuit, narrow=True)
        elif circuit and len(circuit.elements) <= elements.MOST_DRAWN:
            charts["circuit"] = elements.drawing(circuit)
        if generations:
            charts["convergence"] = run_charts.convergence(generations, metric)
            charts["top-five"] = run_charts.top_candidates(generations, metric)
        if effects:
            charts["importance"] = run_charts.importance(effects)
        if points and against:
            winner = result.trial if result else None
            charts["pareto"] = run_charts.pareto(
                winners(run.study), points, winner, metric, against
            )
        if result:
            charts |= _model_charts(run, result)
        metrics = all_metrics(run.registry.all("metric"))
        for name, (analysis, draw) in ANALYSIS_CHARTS.items():
            found = analyses[analysis]
            if found and (drawn := draw(found, metrics[found.get("metric", run.settings.metric)])):
                charts[name] = drawn

    tables: dict[str, Any] = {}
    if genome:
        tables["genome"] = [("gene", "value"), *genome.items()]
    if estimates:
        keys = [
            "qpu",
            "fits",
            *TERMS,
            "quantum_ms",
            "quantum_ci95_ms",
            "classical_ms",
            "total_ms",
            "cost_eur",
            "samples",
            "jobs",
            "total_seconds",
            "total_cost_eur",
        ]
        tables["time"] = [keys, *([each.get(key) for key in keys] for each in estimates)]
    config = repeat.config(run)
    counts = getattr(result, "confusion", None)
    return Page.of(
        "report.html",
        charts,
        tables,
        {run.folder.repeat.name: config},
        narrow,
        run=run,
        name=repeat.data_name(run) or run.folder.path.name,
        searched=run.searched,
        result=result,
        metric=metric,
        metrics=metrics,
        task=TASKS[str(run.settings.task)],
        candidate=candidate,
        circuit=circuit,
        obstacles={name: obstacle(run, name) for name in NAMES},
        genome=_genome_rows(run, genome) if genome else {},
        best=next(iter(winners(run.study)), None),
        trials=len(trials),
        tally=history.tally(trials),
        stopped_winner=result is not None
        and any(each.number == result.trial and each.state == TrialState.PRUNED for each in trials),
        near_best=NEAR_BEST * run.setup.score_unit if points else None,
        front=points,
        against=against,
        usual_seconds=DEFAULT_SECONDS,
        photonic=issubclass(run.registry.get("family", run.settings.family), Photonic),
        mesh=isinstance(circuit, MeshCircuit),
        train_point=points and repeat.Commands(run).train_point(_good_and_fast(run, points)),
        analyses=analyses,
        stale=[name for name in NAMES if store.exists(run, name) and not analyses[name]],
        estimates=estimates,
        no_estimate=no_estimate,
        terms=TERMS,
        classes=counts and classes.table(counts, run.setup.task.classes),
        test_size=result and result.test_size,
        standings=result and standings.rows(run),
        rule=result and standings.rule(run),
        commands=repeat.Commands(run),
        config=config,
    )


def render_error(error: InputError) -> str:
    return Markup("<!doctype html><title>No report</title><p>{}").format(error)


def _model_charts(run: Snapshot, result: Result) -> dict[str, Chart]:
    charts, tested = {}, bool(result.test_size)
    if run.candidate.has_epochs:
        charts["loss"] = run_charts.loss_curve(run.outcome, run.setup.task.loss_name, tested)
    if run.candidate.has_epochs and result.test_score is not None:
        name = "accuracy" if run.metric.percent else "score"
        charts[name] = run_charts.score_curve(run.outcome, run.metric, result.test_score)
    if tested:
        task, counts = run.setup.task, getattr(result, "confusion", None)
        if task.classes and counts is None:
            raise files.unreadable(run.folder.result, "it lacks 'confusion'")
        charts |= task_charts.draw(task, run.tested, counts)
    if result.score_by_shots:
        charts["shots"] = run_charts.shots(result, run.metric)
    return charts


def _estimates(run: Snapshot, classical: bool) -> tuple[list[dict[str, Any]], str | None]:
    """On the run's device, then by the paper's formula. Without the run's plugins, why not."""
    try:
        own = estimate_run(run, classical=classical)
    except InputError as error:
        return [], str(error)
    if own["qpu"] == PAPER_QPU:
        return [own], None
    paper = estimate_run(run, PAPER_QPU, classical=False)
    if "classical_ms" in own:  # one timing serves both
        paper |= {key: own[key] for key in ("classical_ms", "classical_ci95_ms")}
        paper["total_ms"] = paper["quantum_ms"] + own["classical_ms"]
    return [own, paper], None


def _good_and_fast(run: Snapshot, points: list[FrozenTrial]) -> int:
    """The fastest trial that is nearly the fittest. The very fastest may be useless."""
    enough = points[-1].values[0] - NEAR_BEST * run.setup.score_unit
    return next(each.number for each in points if each.values[0] >= enough)


def _genome_rows(run: Snapshot, genome: Genome) -> dict[str, list[dict[str, Any]]]:
    """By group: each gene's value, its options, and whether all of those build this same model."""
    groups: dict[str, list[dict[str, Any]]] = {}
    chosen = run.setup.ideal_candidate(genome).genes_key
    for name, gene in run.plan.space.items():
        try:
            others = (run.setup.ideal_candidate({**genome, name: each}) for each in gene.options)
            idle = all(other.genes_key == chosen for other in others)
        except InputError:
            idle = False
        row = {"name": name, "value": genome.get(name), "options": gene.options}
        groups.setdefault(gene.group, []).append(row | {"idle": idle and len(gene.options) > 1})
    return groups
