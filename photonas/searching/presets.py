"""The space and budgets that suit a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from photonas.data.splits import Splits
from photonas.searching.plan import FOLDS, Plan, changed_space
from photonas.space import PAPER_SPACE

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


START = {
    "pre_depth": 0,
    "pre_width": 64,
    "pre_activation": "silu",
    "pre_bn": False,
    "pre_dropout": 0.0,
    "phase_activation": "sigmoid",
    "phase_scale_init": 0.5,
    "phase_bias": True,
    "q_output_size": 64,
    "q_bn": True,
    "clf_depth": 2,
    "clf_width": 64,
    "clf_activation": "silu",
    "clf_bn": False,
    "clf_dropout": 0.1,
    "lr": 5e-3,
    "lr_schedule": "onecycle",
    "weight_decay": 1e-4,
    "grad_clip": 1.0,
}
"""A genome that does well on most data. The default search starts from it, and has to beat it."""


def default(splits: Splits, encoders: Sequence[str]) -> Plan:
    """Budgets are counted in rows trained on, so that 100 rows get as many steps as they need."""
    rows = len(splits.y)
    batch = 16 if rows < 3000 else 64
    proxy_rows = max(min(rows * 7 // 10, 4000), 1)
    inputs = 8 if len(splits.classes) <= 10 and not splits.images else 11
    space = changed_space(
        PAPER_SPACE,
        {
            "batch_size": [batch, 2 * batch],
            "pre_depth": [0, 1, 2],
            "phase_activation": encoders,
            "q_output_size": [16, 32, 64, 128],
            "inputs": [inputs - 3, inputs],
            "q_bn": [False, True],
            "lr": [1e-3, 2e-3, 3e-3, 5e-3, 8e-3, 1e-2],
            # A schedule that ends at a high rate makes the last epoch's model a matter of luck.
            "lr_schedule": ["cosine", "onecycle"],
            "weight_decay": [0.0, 1e-4, 1e-3, 1e-2],
        },
    )
    plan = Plan(
        space=space,
        fixed={"pool_size": 4},
        components=paper(rows).components,
        population=16,
        generations=6,
        proxy="rungs",
        proxy_rows=proxy_rows,
        proxy_epochs=_epochs(500 * batch, proxy_rows, 5, 100),
        validation_rows=4000,
        finalists=4,
        final_epochs=100,
        initial=[START | {"batch_size": batch, "inputs": inputs}],
    )
    return _for_images(plan, splits) if splits.images else _for_tables(plan, rows)


def _epochs(total_rows: int, rows: int, least: int, most: int) -> int:
    return min(max(round(total_rows / rows), least), most)


def _for_tables(plan: Plan, rows: int) -> Plan:
    """A table is easily overfitted, so the finalists also try how long to train."""
    genes = {"dense_width": [32, 64, 128, 256], "augment": [0.0, 0.5, 1.0, 2.0, 3.0]}
    longest = _epochs(1_000_000, rows, 10, 160)
    return replace(
        plan,
        space=changed_space(plan.space, genes),
        initial=[plan.initial[0] | {"dense_width": 128, "augment": float(n)} for n in range(4)],
        final_epochs=min(longest, 40),
        finalist_rows=100_000,
        finalist_folds=min(max(round(2000 * FOLDS / rows), 1), FOLDS),
        finalist_epochs=sorted({max(longest // 16, 2), longest // 4, longest}),
        choose_epochs=True,
    )


def _for_images(plan: Plan, splits: Splits) -> Plan:
    rows, side = len(splits.y), min(splits.X.shape[1:3])
    genes: dict[str, list[Any]] = {
        "conv_blocks": [2, 3] if side >= 16 else [2],
        "conv_channels": [16, 32],
        "pool_size": sorted({2, max(min(side // 4, 4), 2)}),
        "augment": [0.0, 1.0],
        "label_smoothing": [0.1],
    }
    return replace(
        plan,
        space=changed_space(plan.space, genes),
        initial=[plan.initial[0] | {name: options[-1] for name, options in genes.items()}],
        proxy_epochs=_epochs(5000, plan.proxy_rows, 3, 100),
        final_epochs=_epochs(1_500_000, rows, 10, 100),
        finalist_folds=2 if rows < 3000 else 1,
        finalist_epochs=[_epochs(40_000, min(rows, plan.finalist_rows), 5, 100)],
    )
