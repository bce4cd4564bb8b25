"""What a run will do: its space and its budgets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from photonas.errors import InputError, unknown
from photonas.settings import Settings, from_toml, read_genome
from photonas.space import Gene, Genome, SearchSpace

BUDGETS = (
    "population",
    "generations",
    "proxy",
    "proxy_rows",
    "proxy_epochs",
    "finalists",
    "final_epochs",
)
FOLDS = 5
"""A finalist is validated on one of so many parts of the training rows at a time."""


@dataclass(frozen=True)
class Plan:
    """The budgets are named as their options.

    Attributes:
        fixed: The values of the genes that a genome leaves out.
        components: The paper's d: the principal components, and by default the phases.
        initial: Genomes for the first slots. The best of them are finalists too.
        patience: The search ends after so many generations without a record. 0 is never.
        brood: As in `GroupedGASampler`.
        redraws: That sampler draws again for a genome that would be rejected, or that was tried.
        finalist_folds: The most folds that a finalist is trained on.
        finalist_epochs: The lengths that finalists are trained for, rising.
        choose_epochs: The winner's best length replaces `final_epochs`.
        all_starts_race: Unless the search has one generation, every initial genome is a finalist.
        refine: Finalists and the winner go on from the proxy's weights, and do not start anew.
    """

    space: SearchSpace
    fixed: dict[str, Any]
    components: int
    population: int
    generations: int
    proxy: str
    proxy_rows: int
    proxy_epochs: int
    validation_rows: int
    finalists: int
    final_epochs: int
    initial: list[dict[str, Any]] = field(default_factory=list)
    finalist_rows: int = 20_000
    finalist_folds: int = 1
    finalist_epochs: list[int] = field(default_factory=lambda: [20])
    choose_epochs: bool = False
    all_starts_race: bool = False
    refine: bool = False
    patience: int = 0
    brood: int = 1
    redraws: bool = False

    def changed_by(self, settings: Settings, groups: Mapping[str, str]) -> Plan:
        """`groups` has the group of every gene that the family understands."""
        budgets = {
            name: getattr(settings, name) for name in BUDGETS if getattr(settings, name) is not None
        }
        space = changed_space(self.space, settings.space, groups)
        plan = replace(self.with_budgets(budgets), space=space)
        if settings.finalists is None:  # a small search should be a quick one
            plan = replace(plan, finalists=min(plan.finalists, plan.population // 4))
        own = [
            {n: v for n, v in genome.items() if n in plan.space and v in plan.space[n].options}
            for genome in self.initial
        ]
        given = [read_genome(genome)[0] for genome in settings.initial or ()]
        return replace(plan, initial=given or own[: plan.population * 3 // 4 or 1])

    def with_budgets(self, budgets: Mapping[str, Any]) -> Plan:
        """A budget that is named is no longer the search's to choose."""
        plan = replace(self, **budgets)
        if "generations" in budgets:
            plan = replace(plan, patience=0)
        if "final_epochs" in budgets:
            longest = min(plan.final_epochs, max(plan.finalist_epochs))
            plan = replace(plan, finalist_epochs=[longest], choose_epochs=False)
        return plan

    def only(self, genome: Genome, groups: Mapping[str, str]) -> Plan:
        """The plan that trains this one genome."""
        options = {name: [value] for name, value in genome.items()}
        return replace(self, space=changed_space(SearchSpace([]), options, groups), initial=[])

    @property
    def most_folds(self) -> int:
        """Of a finalist. A short search should be a quick one."""
        return min(self.finalist_folds, 2 * self.generations)

    @property
    def finalist_starts(self) -> int:
        if self.all_starts_race and self.generations > 1:
            return len(self.initial)
        return min(len(self.initial), self.finalists)

    @property
    def shorter_epochs(self) -> int:
        """The length that a winner tries first, since it suits noisy targets. 0 is none."""
        races_in_full = self.finalist_epochs[0] == self.final_epochs
        return self.final_epochs // 3 if self.choose_epochs and races_in_full else 0

    @property
    def first_genome(self) -> dict[str, Any]:
        return {name: gene.options[0] for name, gene in self.space.items()}

    def to_json(self) -> dict[str, Any]:
        space = {
            name: {"group": gene.group, "options": list(gene.options)}
            for name, gene in self.space.items()
        }
        return vars(self) | {"space": space}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Plan:
        space = SearchSpace(Gene(name, **gene) for name, gene in stored["space"].items())
        return replace(cls(**stored), space=space)


def changed_space(space: SearchSpace, changes: object, groups: Mapping[str, str]) -> SearchSpace:
    """A whole space replaces the old one. A mapping gives some genes, old or new, their options."""
    if changes is None:
        return space
    if not isinstance(changes, Mapping):
        raise InputError(
            "Option 'space' is a SearchSpace, or a mapping from genes to their options."
        )
    for name in changes:
        if name not in groups:
            raise unknown("gene", name, groups)
    if isinstance(changes, SearchSpace):
        return changes
    genes = []
    for name, options in changes.items():
        gene = Gene(name, groups[name], [options] if isinstance(options, Mapping) else options)
        genes.append(replace(gene, options=[from_toml(option) for option in gene.options]))
    return space.with_genes(*genes)
