"""The score that `photonas predict` gives for data that comes with its labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data import sources
from photonas.data.columns import spare_index
from photonas.data.labels import Labels
from photonas.data.tables import Table
from photonas.errors import InputError
from photonas.runs.snapshot import Snapshot
from photonas.tasks.metric import Predictions
from photonas.wording import counted


def labels_of(run: Snapshot, X: Any, y: Any, source: str, written: bool) -> Labels | None:
    """Those that came with the samples `X`, or that a table has in the training label's column."""
    try:
        if y is not None:
            return Labels.read(y, source, range(1, len(X) + 1), written=written)
        if isinstance(X, Table) and (place := _label_column(run, X)) is not None:
            source = f"{source}, {X.title(place)}"
            return Labels.read(X.columns[place], source, X.rows, written=True, mark=X.mark)
    except InputError:  # predictions need no labels
        pass
    return None


def _label_column(run: Snapshot, table: Table) -> int | None:
    columns, name = run.preprocessor.columns, run.manifest.data.label or run.settings.target
    if columns and columns.named and table.names:
        if name:
            return table.find(name)
        # Format 1 did not store the name. Its labels are classes, which no other column would fit.
        others = [n for n, each in enumerate(table.names) if each not in columns.names]
        return others[0] if len(others) == 1 and run.manifest.data.format == 1 else None
    if columns and columns.label is not None and not table.array:
        places = spare_index(table, len(columns.names))
        return places[columns.label] if len(places) == len(columns.names) + 1 else None
    return None


class Scorer:
    """Keeps of each labelled row only what the run's metric needs."""

    def __init__(self, run: Snapshot, data: sources.Source) -> None:
        self._task, self._metric, stored = run.setup.task, run.metric, run.manifest.data
        self._is_training_data = bool(stored.source) and (
            sources.locate(data, run.registry) == stored.source
        )
        self._kind = np.int16 if self._task.classes else float
        self._targets: list[NDArray] = []
        self._predictions: list[Predictions] = []
        self._fault: InputError | None = None

    def add(self, labels: Labels | None, predictions: Predictions) -> None:
        if labels is None or self._fault:
            return
        try:
            classes = list(self._task.classes)
            targets = labels.places(classes) if classes else labels.numbers()
        except InputError as error:
            self._fault = error
            return
        known = targets >= 0 if classes else ~np.isnan(targets)
        probabilities = predictions.probabilities if self._metric.probabilities else None
        self._targets.append(targets[known].astype(self._kind))
        kept = Predictions(predictions.values.astype(self._kind), probabilities)
        self._predictions.append(kept[known])

    def sentence(self) -> str | None:
        if self._fault:
            return f"The predictions are not scored. {self._fault}"
        if not sum(map(len, self._targets)):
            return None
        targets, metric = np.concatenate(self._targets), self._metric
        score = metric.plain(metric.score(targets, Predictions.joined(self._predictions)))
        constant = metric.plain(self._task.constant_score(metric, targets))
        warning = " The model was trained on this data, so that is no test score."
        return (
            f"The {metric.label} on the {counted(len(targets), 'labelled row')} is {score}; the "
            f"best constant answer scores {constant}.{warning * self._is_training_data}"
        )
