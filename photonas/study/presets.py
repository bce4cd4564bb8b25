"""The space and budgets that suit a dataset."""

from collections.abc import Sequence
from dataclasses import replace

from photonas.data.splits import Splits
from photonas.space import PAPER_SPACE
from photonas.study.plan import Plan

LARGE = 10_000
"""From this many training rows, the paper's MNIST settings replace its Digits settings."""


def paper(rows: int) -> Plan:
    """Q-PhotoNAS as published. Stored runs and the paper's reproduction rely on these numbers."""
    large = rows >= LARGE
    return Plan(
        space=PAPER_SPACE,
        fixed={},
        components=16 if large else 8,
        population=20,
        generations=30,
        proxy="short-training",
        proxy_rows=5000 if large else min(1000, rows * 7 // 10),
        proxy_epochs=3 if large else 5,
        validation_rows=5000,
        finalists=0,
        final_epochs=100,
    )


def default(splits: Splits, encoders: Sequence[str]) -> Plan:
    plan = paper(len(splits.y))
    space = plan.space.with_options(phase_activation=encoders)
    return replace(plan, space=space, fixed={"pool_size": 4})
