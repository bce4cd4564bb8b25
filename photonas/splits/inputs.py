"""A dataset's samples and labels, checked and brought to one of three forms."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data import images, limits
from photonas.data.labels import Labels
from photonas.data.sources import Loaded
from photonas.data.tables import Table, as_array, as_table, is_frame, without_channel
from photonas.errors import InputError
from photonas.splits.groups import given_groups
from photonas.wording import counted

KEYED_SAMPLES = 100


@dataclass(frozen=True, eq=False)
class Input:
    """
    Attributes:
        X: A `Table`, a list of image files or an array of images.
        target: What messages call the label's column.
        groups: Those that came with the dataset, as text.
        notes: What is left out.
    """

    data: Loaded
    X: Any
    labels: Labels
    target: str
    groups: NDArray | None
    notes: list[str]

    @classmethod
    def of(cls, data: Loaded, format_1: bool = False) -> Input:
        """Format 1 knew neither groups nor images with their channels first."""
        X, name = data.X, data.name
        if X is None:
            raise InputError(f"{name} has labels but no samples.")
        rows: Any
        if images.are_files(X):
            limits.check(name, len(X), limits.IMAGE_FILES, "images")
            X, rows = list(X), [str(path) for path in X]
        else:
            if not (isinstance(X, Table) or is_frame(X)):
                array = without_channel(as_array(X, name))
                limits.check(name, array.size, limits.NUMBERS, "numbers")
                X = array if array.ndim > 1 else X
            if getattr(X, "ndim", 2) > 2:
                X = images.check(X if format_1 else images.channels_last(X), name)
            else:
                X = as_table(X, name)
            limits.check(name, len(X), limits.ROWS, "rows")
            rows = X.rows if isinstance(X, Table) else range(1, len(X) + 1)
        if not len(rows):
            raise InputError(f"{name} is empty: it has no rows of data.")
        target = ""
        if data.label is not None:
            target = f"column {data.target if X.names is None else repr(data.target)}"
        labels = Labels.read(
            data.y,
            f"{name}, {target}" if target else name,
            rows,
            written=data.written,
            categorical=data.categorical,
            name=data.target or str(getattr(data.y, "name", "")),
            mark=X.mark if isinstance(X, Table) else "",
        )
        grouped = data.groups is not None and not format_1
        groups = given_groups(data.groups, len(X), name) if grouped else None
        return cls(data, X, labels, target, groups, list(data.notes))

    def take(self, rows: NDArray) -> Any:
        if len(rows) == len(self.X) and (np.diff(rows) > 0).all():
            return self.X
        return [self.X[row] for row in rows] if isinstance(self.X, list) else self.X[rows]

    def key(self, rows: NDArray) -> str:
        """A digest of an even sample of these rows, as they stand in the input."""
        some = self.take(np.sort(rows)[:: len(rows) // KEYED_SAMPLES + 1])
        if isinstance(some, Table):
            parts = [repr(column.tolist()).encode() for column in some.columns]
        elif isinstance(some, list):
            parts = [f"{Path(path).name} {Path(path).stat().st_size}".encode() for path in some]
        else:
            parts = [some.tobytes()]
        return hashlib.sha256(b"\n".join(parts)).hexdigest()[:24]

    def labelled(self, rows: NDArray) -> Input:
        """Only these samples, the others having no label."""
        count, thing = len(self.X) - len(rows), "row" if isinstance(self.X, Table) else "image"
        if not count:
            return self
        groups = None if self.groups is None else self.groups[rows]
        notes = [*self.notes, f"{counted(count, thing)} with no label"]
        return replace(self, X=self.take(rows), groups=groups, notes=notes)
