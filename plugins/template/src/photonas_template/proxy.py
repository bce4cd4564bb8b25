"""A fitness proxy: scores for a generation's candidates. Higher is better."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from photonas import Genome, Rows, Score, Trainer


class MeanCurve:
    """The validation metric averaged over the epochs, which favours those that learn early."""

    def score(
        self, candidates: Sequence[Genome], train: Rows, validation: Rows, trainer: Trainer
    ) -> list[Score]:
        # One call for all of them, so that the trainer can stack them and use every worker.
        scores = trainer.fit(candidates, train, validation)
        return [each if each.error else replace(each, value=fmean(each.curve)) for each in scores]
