"""Ways to score a generation cheaply."""

from collections.abc import Mapping, Sequence

import photonas
from photonas import Genome, Rows, Score, Trainer


class ShortTraining:
    """The paper's proxy: the validation metric after a few epochs on some of the rows."""

    def score(self, candidates: Sequence[Genome], train: Rows, validation: Rows, trainer: Trainer) -> list[Score]:
        return trainer.fit(candidates, train, validation)


@photonas.hookimpl
def photonas_fitness_proxies() -> Mapping[str, object]:
    return {"short-training": ShortTraining()}
