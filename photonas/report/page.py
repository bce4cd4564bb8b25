"""What the report says of a run, gathered and put into its template."""

from __future__ import annotations

import re
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from markupsafe import Markup
from optuna.trial import FrozenTrial
from pydantic import BaseModel, ValidationError

from photonas import files
from photonas.devices.estimate import estimate_run
from photonas.errors import InputError
from photonas.evaluation import NAMES, store
from photonas.evaluation.importance import gene_importance
from photonas.families.genes import Genes
from photonas.report import analysis_charts, diagrams, history, repeat, run_charts
from photonas.report.chart import Chart, styled, to_csv
from photonas.report.text import TEMPLATES
from photonas.runs.run import Run
from photonas.searching.coordinator import front, winners
from photonas.space import Genome

PAPER_QPU = "ascella-paper"
ANALYSIS_CHARTS = {
    "differences": ("baseline", analysis_charts.differences),
    "hybrid-vs-classical": ("baseline", analysis_charts.against_classical),
    "ladder": ("ladder", analysis_charts.ladder),
    "proxy": ("proxy", analysis_charts.proxy),
    "class-cosines": ("contribution", analysis_charts.class_cosines),
    "input-cosines": ("contribution", analysis_charts.input_cosines),
}
RUN_CHARTS = (
    "architecture circuit convergence top-five importance pareto accuracy loss confusion shots"
)
FILES = {
    f"figures/{name}.{kind}"
    for name in (*ANALYSIS_CHARTS, *RUN_CHARTS.split(), "genome", "time")
    for kind in ("svg", "csv")
}
"""All that a report may write there. One that this report lacks is out of date."""
TERMS = {
    "prep_ms": "Setting the phases",
    "propagation_ms": "Propagation",
    "detection_ms": "Detection",
    "latency_ms": "Control latency",
}


@dataclass(frozen=True)
class Page:
    """`files` go beside the page, by their paths in the run."""

    html: str
    files: dict[str, str]


class _Result(BaseModel, strict=True):
    """What the report reads of result.json."""

    genome: dict[str, Any]
    fitness: float | None
    trial: int | None
    shots: int | None
    parameters: int
    final_epochs: int
    test_size: int


class _TestedResult(_Result):
    test_accuracy: float
    test_balanced_accuracy: float
    ideal_test_accuracy: float
    test_interval: list[float]
    confusion: list[list[int]]


def render(run: Run, *, classical: bool = False) -> Page:
    result, trials, genome = _result(run), run.study.get_trials(deepcopy=False), run.genome
    analyses = {name: store.current(run, name) for name in NAMES}
    genes = _genes(run, genome) if genome else None
    effects, generations = gene_importance(trials), history.generations(trials)
    estimates, no_estimate = _estimates(run, classical) if result else ([], None)
    metric = run.settings.metric.replace("_", " ")

    charts: dict[str, Chart] = {}
    with styled():
        if genes:
            charts["architecture"] = diagrams.architecture(genes, run.preprocessor.shape)
        if genes and not run.plan.own_circuit:
            charts["circuit"] = diagrams.circuit(genes.circuit)
        if generations:
            charts["convergence"] = run_charts.convergence(generations, metric)
            charts["top-five"] = run_charts.top_candidates(generations, metric)
        if effects:
            charts["importance"] = run_charts.importance(effects)
        if points := front(run.study) if run.settings.qpu else []:
            charts["pareto"] = run_charts.pareto(
                winners(run.study), points, (result or {}).get("trial"), metric
            )
        if result:
            charts |= _model_charts(run, result, metric)
        for name, (analysis, draw) in ANALYSIS_CHARTS.items():
            if found := analyses[analysis]:
                charts[name] = draw(found)

    tables = {name: to_csv(each.rows) for name, each in charts.items()}
    if genome:
        tables["genome"] = to_csv([("gene", "value"), *genome.items()])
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
        ]
        tables["time"] = to_csv([keys, *([each.get(key) for key in keys] for each in estimates)])
    config = repeat.config(run)
    html = TEMPLATES.get_template("report.html").render(
        run=run,
        name=repeat.data_name(run) or run.folder.path.name,
        searched=run.manifest["command"] == "search",
        result=result,
        metric=metric,
        genes=genes,
        genome=_genome_rows(run, genome) if genome else {},
        best=next(iter(winners(run.study)), None),
        trials=len(trials),
        tally=history.tally(trials),
        front=points,
        train_point=points and repeat.train_point(run, _good_and_fast(points)),
        analyses=analyses,
        stale=[name for name in NAMES if store.exists(run, name) and not analyses[name]],
        estimates=estimates,
        no_estimate=no_estimate,
        terms=TERMS,
        charts=charts,
        drawings={name: _inline(name, each) for name, each in charts.items()},
        upright=genes
        and _inline("upright", diagrams.architecture(genes, run.preprocessor.shape, upright=True)),
        narrow=genes and _inline("narrow", diagrams.circuit(genes.circuit, narrow=True)),
        tables=tables,
        command=repeat.command(run),
        config=config,
        version=version("photonas"),
    )
    beside = {f"figures/{name}.svg": each.svg for name, each in charts.items()}
    beside |= {f"figures/{name}.csv": text for name, text in tables.items()}
    return Page(html, beside | {repeat.CONFIG: config})


def render_error(error: InputError) -> str:
    return Markup("<!doctype html><title>No report</title><p>{}").format(error)


def _result(run: Run) -> dict[str, Any] | None:
    if result := run.result:
        try:
            (_TestedResult if result["test_size"] else _Result).model_validate(result)
        except ValidationError as error:
            problem = error.errors()[0]
            raise files.unreadable(
                run.folder.result, f"{problem['loc'][0]}: {problem['msg']}"
            ) from None
    return result


def _genes(run: Run, genome: Genome) -> Genes:
    return run.plan.genes(genome).canonical(run.preprocessor.shape.sample)


def _model_charts(run: Run, result: dict[str, Any], metric: str) -> dict[str, Chart]:
    charts = {"loss": run_charts.loss_curve(run.outcome, bool(result["test_size"]))}
    if result["test_size"]:
        charts["accuracy"] = run_charts.accuracy_curve(run.outcome, metric)
        charts["confusion"] = run_charts.confusion(result["confusion"], run.classes)
    if result.get("accuracy_by_shots"):
        charts["shots"] = run_charts.shots(result)
    return charts


def _estimates(run: Run, classical: bool) -> tuple[list[dict[str, Any]], str | None]:
    """On the run's device, then by the paper's formula. Without the run's plugins, why not."""
    try:
        own = estimate_run(run, classical=classical)
    except InputError as error:
        return [], str(error)
    if own["qpu"] == PAPER_QPU:
        return [own], None
    paper = estimate_run(run, PAPER_QPU, classical=False)
    if classical:  # one timing serves both
        paper |= {key: own[key] for key in ("classical_ms", "classical_ci95_ms")}
        paper["total_ms"] = paper["quantum_ms"] + own["classical_ms"]
    return [own, paper], None


def _good_and_fast(points: list[FrozenTrial]) -> int:
    """The fastest trial within half a point of the fittest. The very fastest may be useless."""
    return next(each.number for each in points if each.values[0] >= points[-1].values[0] - 0.005)


def _genome_rows(run: Run, genome: Genome) -> dict[str, list[dict[str, Any]]]:
    """By group: each gene's value, its options, and whether all of those build this same model."""
    groups: dict[str, list[dict[str, Any]]] = {}
    chosen = _genes(run, genome)
    for name, gene in run.plan.space.items():
        try:
            idle = all(_genes(run, {**genome, name: option}) == chosen for option in gene.options)
        except InputError:
            idle = False
        row = {"name": name, "value": genome.get(name), "options": gene.options}
        groups.setdefault(gene.group, []).append(row | {"idle": idle and len(gene.options) > 1})
    return groups


def _inline(name: str, chart: Chart) -> Markup:
    """Ids are for the whole page, so each figure's get its name. Its text is escaped already."""

    def rename(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|href="#|url\(#)', rf"\1{name}-", tag[0])

    return Markup(re.sub(r"<[^>]+>", rename, chart.svg))
