"""A new run's setup, made from the user's settings and data, and checked before any training."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from itertools import product
from typing import Any

from photonas.data.options import DataOptions
from photonas.errors import InputError, Mismatch
from photonas.families.family import Candidate, Problem
from photonas.networks.own_circuit import FORMAT_1, OwnCircuits, parameters_of
from photonas.optics.circuit import IDEAL
from photonas.planning import presets, sizes
from photonas.planning.plan import Plan, changed_space
from photonas.planning.setup import Setup, pose_problem
from photonas.registry import Registry
from photonas.settings import Settings
from photonas.space import Genome, SearchSpace
from photonas.splits import Splits
from photonas.tasks.lookup import find_metric

OWN_GROUP = "own circuit"


def data_options(settings: Settings) -> DataOptions:
    derived: dict[str, Any] = {
        "plain": settings.preset == "paper",
        "split_seed": _split_seed(settings),
    }
    names = [field.name for field in fields(DataOptions) if field.name not in derived]
    return DataOptions(**{name: getattr(settings, name) for name in names} | derived)


def _split_seed(settings: Settings) -> int:
    return settings.seed if settings.split_seed is None else settings.split_seed


def make_setup(
    settings: Settings,
    registry: Registry,
    splits: Splits,
    genome: Genome | None = None,
    stored: Plan | None = None,
) -> Setup:
    """For a search or, given a genome, to train that. A `stored` plan takes the preset's place."""
    task, name = splits.task, settings.metric
    if name == "auto":
        name = task.paper_metric if settings.preset == "paper" else task.default_metric(splits.y)
    metric = find_metric(name, task.name, registry.all("metric"))
    filled = {"task": task.name, "metric": name, "split_seed": _split_seed(settings)}
    settings = settings.model_copy(update=filled)

    family, circuit = registry.get("family", settings.family), None
    if settings.circuit is not None:
        if not family.takes_own_circuit:
            raise InputError(f"The family {settings.family!r} has no place for your own circuit.")
        circuit = _read_own_circuits(settings, genome, format_1=stored is not None)
    data = task, splits.sample, len(splits.y)
    problem = pose_problem(settings, registry, metric, *data, circuit, len(splits.y_test))
    family = family.for_problem(problem)
    if splits.weights is not None and not family.takes_weights:
        raise InputError(f"The family {settings.family!r} does not take sample_weight.")
    if splits.weights is not None and not metric.takes_weights:
        raise InputError(f"The function of the metric {name!r} does not take sample_weight.")
    plan = _make_plan(settings, family, problem, genome, stored)
    if plan.proxy_rows < 2:
        raise InputError(f"{problem.rows} training rows are too few to train on and validate.")
    if plan.proxy_rows >= problem.rows:
        raise InputError(
            f"The proxy cannot train on {plan.proxy_rows:,} of the {problem.rows:,} training "
            "rows: it needs some to validate on."
        )
    registry.get("proxy", plan.proxy)
    setup = Setup(settings, plan, problem, family, metric, registry)
    return sizes.within_the_limit(setup) if settings.max_parameters else setup


def _read_own_circuits(settings: Settings, genome: Genome | None, format_1: bool) -> OwnCircuits:
    """A parameter of the function is a gene if the space, or the genome to train, names it."""
    parameters = parameters_of(settings.circuit)
    given = settings.space if genome is None else {name: [genome[name]] for name in genome}
    named = {n: given[n] for n in parameters if isinstance(given, Mapping) and n in given}
    for name in parameters:
        if parameters[name] and name not in named:
            raise InputError(
                f"`circuit` takes the parameter {name!r}. Give its options in `space`, as in "
                f"space={{{name!r}: [...]}}, or give it a default."
            )
    options = {name: getattr(each, "options", each) for name, each in named.items()}
    genes = changed_space(SearchSpace([]), options, dict.fromkeys(options, OWN_GROUP))
    on_merlin = "The option 'simulator' says so." if settings.simulator == "merlin" else ""
    on_merlin = FORMAT_1 if format_1 else on_merlin
    options = {name: gene.options for name, gene in genes.items()}
    circuits = OwnCircuits.of(settings.circuit, options, settings.seed, on_merlin)
    for own in circuits.usable if settings.qpu else ():
        if not own.design:
            raise InputError(
                f"--qpu cannot be used, since your circuit runs on MerLin. {own.unread}"
            )
        if own.noise != IDEAL:
            raise InputError("Your layer has noise of its own. Leave out that, or `qpu`.")
    return circuits


def _make_plan(
    settings: Settings,
    family: type[Candidate],
    problem: Problem,
    genome: Genome | None,
    stored: Plan | None,
) -> Plan:
    plan = stored or presets.preset(family, problem)
    if settings.pareto and not stored:
        # Rungs go by the loss alone, and patience by the fitness. Both neglect the cost.
        proxy = "short-training" if plan.proxy == "rungs" else plan.proxy
        plan = replace(plan, proxy=proxy, patience=0)
    groups = {**family.more_genes, **{name: gene.group for name, gene in plan.space.items()}}
    own = problem.circuit.genes if problem.circuit else ()
    groups |= dict.fromkeys(own, OWN_GROUP)
    idle = {
        name: reason
        for name, reason in family.idle_genes(problem).items()
        if name not in own and not (stored and name in stored.space)
    }
    plan = plan.changed_by(settings, groups)
    if not family.has_epochs:
        plan = presets.without_epochs(plan)
    if genome is not None:  # it may come from a run on other data
        genome = family.completed(genome, problem)
        return plan.only({name: genome[name] for name in genome if name not in idle}, groups)
    for name in plan.space:
        if name in idle:
            raise InputError(f"The gene {name!r} would have no effect, since {idle[name]}.")
    return plan


def check_space(setup: Setup, workers: int) -> None:
    """Refuse a space with an impossible value, or one that memory or the device cannot run."""
    space, first = setup.plan.space, sizes.valid_genome(setup)
    own = setup.problem.circuit.genes if setup.problem.circuit else ()
    names = [name for name in space if name in (*setup.family.size_genes, *own)]
    choices = product(*(space[name].options for name in names))
    found = list(_candidates(setup, (first | dict(zip(names, c, strict=True)) for c in choices)))
    runnable = found
    if not setup.qpu.ideal:
        setup.qpu.check_reachable([candidate.describe_circuit() for candidate in found])
        runnable = [each for each in found if not setup.qpu.refusal(each.describe_circuit())]
    others = (
        runnable[0].genome | {name: option}
        for name, gene in space.items()
        if name not in names
        for option in gene.options
    )
    for candidate in [*_candidates(setup, others), *runnable]:
        candidate.check(workers)


def _candidates(setup: Setup, genomes: Iterable[Genome]) -> Iterator[Candidate]:
    """Genes that do not go together only cost the search one trial."""
    for genome in genomes:
        with suppress(Mismatch):
            yield setup.candidate(genome)
