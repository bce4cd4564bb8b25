"""The two classical networks that the hybrid is set against."""

from dataclasses import replace
from functools import cache

from photonas.evaluation import store
from photonas.evaluation.bench import Bench
from photonas.networks.blueprint import Blueprint
from photonas.runs.journal import Recorder, open_journal, open_study
from photonas.searching.coordinator import metrics
from photonas.searching.search import Winner, find_winner

TOLERANCE = 0.01


def matched_classical(hybrid: Blueprint) -> Blueprint:
    """A Linear layer and an activation for the circuit, as wide as makes the counts agree.

    One unit of that layer can be over 1% of a small model. A neighbouring layer then gives or takes
    the fewest units that close the gap. It runs on a worker.
    """
    from photonas.families.loop import restore
    from photonas.networks.network import count_parameters

    genes = hybrid.genes
    second = (
        "clf_width" if genes.clf_depth > 1 else "pre_width" if genes.pre_depth else "dense_width"
    )
    start, wanted = getattr(genes, second), count_parameters(restore(hybrid, {}))

    def classical(width: int, other: int) -> Blueprint:
        changed = genes.model_copy(update={"q_output_size": width, second: other})
        return replace(hybrid.ideal(), genes=changed, variant="classical")

    @cache
    def excess(width: int, other: int) -> int:
        return count_parameters(restore(classical(width, other), {})) - wanted

    options = []
    for other in sorted(
        range(start - start // 4, start + start // 4 + 1), key=lambda n: abs(n - start)
    ):
        # The count is linear in the width.
        width = max(1 + round(excess(1, other) / (excess(1, other) - excess(2, other))), 1)
        options.append((width, other))
        if abs(excess(width, other)) <= TOLERANCE * wanted:
            break
    return classical(*min(options, key=lambda option: abs(excess(*option))))


def searched_classical(bench: Bench) -> Winner:
    """The winner of the run's own search, repeated without a circuit. Its journal resumes."""
    classical = bench.experiment.with_variant("classical")
    # No device limits a classical model: none of its candidates is rejected or traded for time.
    classical.settings = classical.settings.model_copy(update={"qpu": None, "pareto": False})
    path = store.folder(bench.run) / "classical.log"
    path.parent.mkdir(exist_ok=True)
    bench.progress.say("Baseline: the same search, without a circuit")
    journal = open_study(open_journal(path), "classical", metrics(classical.settings))
    with Recorder(journal) as recorder:
        return find_winner(classical, recorder, bench.work, bench.progress)[0]
