"""All that is fixed about a run. It needs no samples, so a stored run has one too."""

import math
from dataclasses import dataclass
from functools import partial

from photonas.contracts import DEFAULT_QPU, FitnessProxy
from photonas.data.samples import Shape
from photonas.errors import InputError
from photonas.families.family import Candidate, Problem
from photonas.networks.own_circuit import OwnCircuits
from photonas.planning import presets
from photonas.planning.plan import Plan
from photonas.qpu import DEFAULT_SECONDS, IdealQpu, Qpu
from photonas.registry import Registry
from photonas.settings import Settings
from photonas.space import Genome
from photonas.tasks.metric import Metric
from photonas.tasks.task import Task


@dataclass(frozen=True)
class Setup:
    """
    Attributes:
        settings: What the user asked for, with the task, the metric and the split's seed filled in.
        plan: The space and the budgets that follow from that.
        problem: What the family is told.
        registry: The plugins.
    """

    settings: Settings
    plan: Plan
    problem: Problem
    family: type[Candidate]
    metric: Metric
    registry: Registry

    @property
    def task(self) -> Task:
        return self.problem.task

    @property
    def qpu(self) -> Qpu:
        return self.problem.qpu

    @property
    def score_unit(self) -> float:
        """Scores over this are on the scale of an accuracy, whatever the target's unit."""
        return self.task.unit if self.metric.in_units else 1.0

    @property
    def proxy(self) -> FitnessProxy:
        return self.registry.get("proxy", self.plan.proxy)

    def ideal_candidate(self, genome: Genome) -> Candidate:
        """Without any noise."""
        return self.family({**self.plan.fixed, **genome}, self.problem)

    def candidate(self, genome: Genome) -> Candidate:
        """Under the noise of the run's device."""
        candidate = self.ideal_candidate(genome)
        return candidate.under(self.qpu.noise(candidate.shots))

    def refusal(self, candidate: Candidate, survival: float = 1.0) -> str | None:
        """Why it breaks one of the run's limits. Before training, only the best case is known."""
        if self.problem.max_parameters and (refusal := self.size_refusal(candidate.parameters())):
            return refusal
        return None if self.qpu.ideal else self.qpu.refusal(candidate.describe_circuit(survival))

    def size_refusal(self, parameters: int | None) -> str | None:
        limit = self.problem.max_parameters
        if limit and parameters and parameters > limit:
            return f"It has {parameters:,} parameters, over the limit of {limit:,}."
        return None


def objectives(metric: Metric, second: str | None) -> dict[str, str]:
    """The names of a study's objectives, and their directions."""
    name = metric.label if metric.higher_is_better else f"negative {metric.label}"
    directions = {f"validation {name}": "maximize"}
    if second:
        directions["ms per sample" if second == "time" else second] = "minimize"
    return directions


def open_qpu(settings: Settings, registry: Registry, test_rows: int = 0) -> Qpu:
    if not settings.qpu:
        return IdealQpu(DEFAULT_QPU, partial(registry.get, "qpu", DEFAULT_QPU))
    if settings.budget and not test_rows:
        raise InputError("--budget is for the test set, and there is none. Use --max-cost.")
    return Qpu(
        settings.qpu,
        partial(registry.get, "qpu", settings.qpu),
        max_seconds=settings.max_seconds or DEFAULT_SECONDS,
        max_cost=settings.max_cost or math.inf,
        budget=settings.budget or math.inf,
        test_samples=test_rows,
    )


def pose_problem(
    settings: Settings,
    registry: Registry,
    metric: Metric,
    task: Task,
    sample: tuple[int, ...],
    rows: int,
    circuit: OwnCircuits | None,
    test_rows: int = 0,
) -> Problem:
    phases = presets.components(rows)
    return Problem(
        task=task,
        shape=Shape(sample, min(phases, rows, math.prod(sample))),
        rows=rows,
        phases=phases,
        encoders=registry.all("encoder"),
        metric=metric,
        preset=settings.preset,
        qpu=open_qpu(settings, registry, test_rows),
        simulator=settings.simulator,
        circuit=circuit,
        max_parameters=settings.max_parameters,
        small=bool(settings.max_parameters) or settings.second_objective == "parameters",
    )
