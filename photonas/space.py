"""A search space: genes in groups, each gene an ordered list of options."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from photonas.errors import InputError, unknown

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution
    from optuna.trial import BaseTrial

Genome = Mapping[str, Any]
"""Gene name to value."""


@dataclass(frozen=True)
class Gene:
    """One choice. Crossover keeps a group together; mutation steps along `options` in order."""

    name: str
    group: str
    options: Sequence[Any]

    def __post_init__(self) -> None:
        lone = isinstance(self.options, str) or not isinstance(self.options, Iterable)
        given: Iterable[Any] = [self.options] if lone else self.options
        # numpy's scalars become Python's, which JSON and Optuna's storages can hold.
        plain = (option.item() if hasattr(option, "item") else option for option in given)
        object.__setattr__(self, "options", tuple(plain))
        if not self.options:
            raise InputError(f"Gene {self.name!r} has no options.")
        for position, option in enumerate(self.options):
            if not isinstance(option, str | int | float | None):
                raise InputError(
                    f"Gene {self.name!r} has the option {option!r}. "
                    "Options are numbers, text, booleans or None."
                )
            if option in self.options[:position]:
                raise InputError(f"Gene {self.name!r} lists the option {option!r} twice.")


class SearchSpace(Mapping[str, Gene]):
    """Genes by name. A space never changes: its methods return a new one."""

    def __init__(self, genes: Iterable[Gene]) -> None:
        self._genes = {gene.name: gene for gene in genes}

    def __getitem__(self, name: str) -> Gene:
        return self._genes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._genes)

    def __len__(self) -> int:
        return len(self._genes)

    def __repr__(self) -> str:
        return f"SearchSpace({list(self.values())})"

    @property
    def size(self) -> int:
        """The number of genomes."""
        return math.prod(len(gene.options) for gene in self.values())

    @property
    def groups(self) -> dict[str, list[str]]:
        """Each group's gene names."""
        groups: dict[str, list[str]] = {}
        for gene in self.values():
            groups.setdefault(gene.group, []).append(gene.name)
        return groups

    @cached_property
    def distributions(self) -> dict[str, BaseDistribution]:
        """The genes as Optuna describes parameters."""
        from optuna.distributions import CategoricalDistribution

        return {name: CategoricalDistribution(gene.options) for name, gene in self.items()}

    def with_options(self, **options: Any) -> SearchSpace:
        """Give some genes other options: fewer, more, or one value that pins the gene."""
        for name in options:
            if name not in self:
                raise unknown("gene", name, self)
        return self.with_genes(*(replace(self[name], options=new) for name, new in options.items()))

    def with_genes(self, *genes: Gene) -> SearchSpace:
        """Add genes. One whose name is taken replaces the old one, in its place."""
        return SearchSpace([*self.values(), *genes])

    def suggest(self, trial: BaseTrial) -> dict[str, Any]:
        """Ask an Optuna trial for every gene, and return the genome."""
        return {name: trial.suggest_categorical(name, gene.options) for name, gene in self.items()}


PAPER_SPACE = SearchSpace(
    [
        Gene("batch_size", "data", (16, 32, 64)),
        Gene("pre_depth", "pre", (0, 1, 2, 3)),
        Gene("pre_width", "pre", (16, 32, 64, 128)),
        Gene("pre_activation", "pre", ("relu", "silu", "gelu", "tanh")),
        Gene("pre_bn", "pre", (False, True)),
        Gene("pre_dropout", "pre", (0.0, 0.1, 0.2, 0.3)),
        Gene("phase_activation", "phase", ("sigmoid", "tanh", "clamp")),
        Gene("phase_scale_init", "phase", (0.3, 0.5, 0.7, 1.0, 1.5)),
        Gene("phase_bias", "phase", (False, True)),
        Gene("q_output_size", "quantum", (None, 16, 32, 64, 128)),
        Gene("clf_depth", "classifier", (1, 2, 3)),
        Gene("clf_width", "classifier", (32, 64, 128, 256)),
        Gene("clf_activation", "classifier", ("relu", "silu", "gelu")),
        Gene("clf_bn", "classifier", (False, True)),
        Gene("clf_dropout", "classifier", (0.0, 0.1, 0.2, 0.3)),
        Gene("lr", "training", (5e-4, 1e-3, 2e-3, 3e-3, 5e-3, 8e-3, 1e-2)),
        Gene("lr_schedule", "training", ("constant", "cosine", "onecycle", "plateau")),
        Gene("weight_decay", "training", (0.0, 1e-5, 1e-4, 5e-4, 1e-3)),
        Gene("grad_clip", "training", (0.5, 1.0, 5.0, None)),
    ]
)
"""The 19 genes of Q-PhotoNAS."""
