"""The budgets that suit a dataset. The family gives the space."""

from dataclasses import replace

from photonas.families.around import AroundACircuit
from photonas.families.family import Candidate, Problem
from photonas.families.table_space import batch_size
from photonas.planning.plan import FOLDS, Plan
from photonas.planning.samplers import BROOD

LARGE = 10_000
"""From this many training rows, the paper's MNIST settings replace its Digits settings."""
FEW_ROWS = 1800
"""Below so many rows of classes the proxy can hardly rank, so the time goes to the finalists."""
STEPS, PROXY_STEPS = 1000, 600
"""Of a finalist's training on a table, and of the proxy's."""


def components(rows: int) -> int:
    """The paper's d."""
    return 16 if rows >= LARGE else 8


def preset(family: type[Candidate], problem: Problem) -> Plan:
    plan = _paper(family, problem)
    if problem.preset == "paper":
        return plan
    return replace(_default(plan, problem), **family.budgets(problem))


def without_epochs(plan: Plan) -> Plan:
    """For a family that is fitted in one step."""
    return replace(plan, proxy_epochs=1, final_epochs=1, finalist_epochs=[1], choose_epochs=False)


def _paper(family: type[Candidate], problem: Problem) -> Plan:
    """Q-PhotoNAS as published. Stored runs and the paper's reproduction rely on these numbers."""
    large = problem.rows >= LARGE
    return Plan(
        space=family.space(problem),
        fixed=dict(family.fixed_genes(problem)),
        initial=[dict(genome) for genome in family.starts(problem)],
        components=problem.phases,
        population=20,
        generations=30,
        proxy="short-training",
        proxy_rows=5000 if large else min(1000, problem.rows * 7 // 10),
        proxy_epochs=3 if large else 5,
        validation_rows=5000,
        finalists=0,
        final_epochs=100,
        redraws=not issubclass(family, AroundACircuit),
    )


def _default(paper: Plan, problem: Problem) -> Plan:
    """Budgets are counted in rows trained on, so that 100 rows get as many steps as they need."""
    rows = problem.rows
    plan = replace(
        paper,
        population=16,
        generations=5,
        proxy="rungs",
        proxy_rows=max(min(rows * 7 // 10, 4000), 1),
        validation_rows=4000,
        finalists=4,
        patience=2,
        brood=BROOD,
        redraws=True,
    )
    if problem.shape.images:
        return _for_images(plan, rows)
    if problem.task.has_classes and rows < FEW_ROWS and len(plan.initial) > plan.finalists:
        plan = replace(plan, generations=3, all_starts_race=True)
    return _for_tables(plan, rows)


def _epochs(total_rows: int, rows: int, least: int, most: int) -> int:
    return min(max(round(total_rows / rows), least), most)


def _for_tables(plan: Plan, rows: int) -> Plan:
    """A short training says little about a long one here, so the proxy's is a whole one."""
    batch = batch_size(rows)
    epochs = _epochs(STEPS * batch, rows, 3, 100)
    return replace(
        plan,
        proxy="whole-training",
        proxy_epochs=_epochs(PROXY_STEPS * batch, plan.proxy_rows, 3, 100),
        final_epochs=epochs,
        finalist_rows=100_000,
        finalist_folds=min(max(round(2000 * FOLDS / rows), 2), 2 * FOLDS),
        finalist_epochs=[n for n in (epochs, 3 * epochs, 9 * epochs) if n <= 400],
        choose_epochs=True,
    )


def _for_images(plan: Plan, rows: int) -> Plan:
    """A finalist sees few rows often. In a few passes over many, `augment` would look useless."""
    finalist_rows = 3000
    return replace(
        plan,
        proxy_epochs=_epochs(5000, plan.proxy_rows, 3, 100),
        final_epochs=_epochs(2_000_000, rows, 10, 100),
        finalists=2,
        finalist_rows=finalist_rows,
        finalist_folds=3 if rows < 3000 else 2,
        finalist_epochs=[_epochs(30_000, min(rows, finalist_rows), 3, 100)],
    )
