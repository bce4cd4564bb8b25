"""Reading a dataset, and sealing its test set."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data import images, limits, sources
from photonas.data.columns import Encoded, listed
from photonas.data.intake import Intake
from photonas.data.options import NONE, DataOptions
from photonas.data.splitter import VALIDATION_SHARE, Splitter
from photonas.data.survey import Survey
from photonas.data.tables import Table
from photonas.errors import InputError
from photonas.registry import Registry
from photonas.splits import copies, doubts, overlap
from photonas.splits.inputs import Input
from photonas.splits.splits import Splits, fingerprint
from photonas.splits.ties import Ties
from photonas.tasks.targets import Targets
from photonas.wording import counted


def read_splits(data: sources.Source, options: DataOptions, registry: Registry) -> Splits:
    """With the dataset's own test set or, without one, a share of its rows held out."""
    loaded = sources.load(data, registry, options)
    reading = Reading.of(loaded, options)
    train, held = _hold_out(reading, 0.0 if loaded.test else options.test_fraction)
    if unused := len(reading.rows) - len(train) - len(held):
        note = f"{counted(unused, 'row')} that would put a group or a later time on both sides"
        reading = replace(reading, notes=[*reading.notes, note])
    return reading.splits(train, held)


@dataclass(frozen=True, eq=False)
class Reading:
    """A dataset that is read and checked, and not yet divided.

    Attributes:
        samples: A table's `Survey`, or the images' pixels.
        rows: The positions, among the labelled samples, of those that can be used.
        splitter: Of those rows.
    """

    given: Input
    options: DataOptions
    targets: Targets
    samples: Any
    ties: Ties
    rows: NDArray
    splitter: Splitter
    notes: list[str]
    remarks: list[str]

    @classmethod
    def of(cls, loaded: sources.Loaded, options: DataOptions) -> Reading:
        given = Input.of(loaded)
        _check_options(given, options)
        targets = Targets.read(given.labels, options.task)
        targets.check_spelling()
        given = given.labelled(targets.positions)
        rows, notes = np.arange(len(given.X)), list(given.notes)
        remarks = [targets.inference] if targets.inference else []
        if loaded.label is not None and given.X.names is None:
            remarks.insert(0, "No header was found, so the first row is read as a sample.")

        strata = targets.task(rows).strata(targets.values)
        samples, ties = _read_samples(given, options, targets)
        if ties.time is not None and (undated := np.isnan(ties.time)).any():
            notes.append(f"{counted(int(undated.sum()), 'row')} with no time")
            rows, strata = rows[~undated], strata[~undated]
        if not len(rows):
            raise InputError(f"{targets.labels.source} has no row with both a label and a time.")
        splitter = ties.splitter(rows, strata)
        remarks += ties.remarks
        return cls(given, options, targets, samples, ties, rows, splitter, notes, remarks)

    def splits(self, train: NDArray, held: NDArray) -> Splits:
        """All that is learnt comes from `train`. The dataset's own test set replaces `held`."""
        given, targets, samples, ties = self.given, self.targets, self.samples, self.ties
        loaded, notes = given.data, list(self.notes)
        remarks = self.remarks + _on_absent_classes(targets, train)
        X: Any
        if isinstance(samples, Survey):
            columns = samples.fit(train, self.options.plain)
            X, X_test = samples.encode(columns, train), samples.encode(columns, held)
        else:
            X, X_test = samples if len(train) == len(samples) else samples[train], samples[held]
        test, of_test, test_ties = given, targets, ties
        if loaded.test:
            test = Input.of(loaded.test)
            of_test = targets.of_test_set(test.labels)
            test, held = test.labelled(of_test.positions), np.arange(len(of_test.positions))
            X_test = _like_training(test.X, X, test.data.name)
            notes += [f"{note} in {test.data.name}" for note in test.notes]
            on_copies, found = overlap.shared_samples(X, X_test, test.data.name)
            test_ties = replace(ties.in_test_set(test, given), copies=found)
            remarks += on_copies + overlap.shared_ties(ties, train, test_ties, held)

        task, y, y_test = targets.task(train), targets.values[train], of_test.values[held]
        splitter, blocks = ties.splitter(train, task.strata(y)), test_ties.blocks(held)
        weights = None if loaded.weights is None else loaded.weights[targets.positions[train]]
        extras = [part for part in (splitter.groups, splitter.time, weights) if part is not None]
        meaning = targets.classes, splitter.groups is None, splitter.time is None
        return Splits(
            X,
            y,
            X_test,
            y_test,
            task,
            splitter,
            test_rows=of_test.positions[held],
            test_blocks=blocks,
            fingerprint=fingerprint(meaning, X, (X, y, X_test, y_test, blocks, *extras)),
            target=given.target,
            notes=notes,
            remarks=remarks,
            weights=weights,
            label=loaded.target or None,
            test_key=test.key(held),
        )

    def check_training_rows(self, train: NDArray, cause: str) -> None:
        """`cause` is what messages blame for a class that these rows lack."""
        targets, ties = self.targets, self.ties
        # That a class first appears late is a fact about the data, so the test may hold it.
        absent = targets.absent(train)
        if absent and (ties.time is None or not np.ptp(targets.values[train])):
            raise InputError(
                f"{targets.labels.source}: {cause} leaves the class {absent[0]!r} nothing to "
                "train on." + "".join(f" {remark}" for remark in ties.remarks)
            )


def _check_options(given: Input, options: DataOptions) -> None:
    name, side = given.data.name, options.image_size
    if side is not None and not isinstance(given.X, list):
        raise InputError(f"--image-size resizes image files, and {name} holds none.")
    if side is not None and not images.SMALLEST <= side <= limits.IMAGE_SIDE:
        raise InputError(
            f"--image-size must be from {images.SMALLEST} to {limits.IMAGE_SIDE}, not {side}."
        )
    if isinstance(given.X, np.ndarray) and max(given.X.shape[1:3]) > limits.IMAGE_SIDE:
        raise InputError(
            f"{name} has images of {given.X.shape[1]} × {given.X.shape[2]}, and the limit is "
            f"{limits.IMAGE_SIDE} pixels a side. Shrink them first."
        )
    if not isinstance(given.X, Table):
        for option in ("groups", "time", "drop", "keep", "categorical"):
            if getattr(options, option) and getattr(options, option) != NONE:
                raise InputError(f"{name} is not a table, so it has no column for --{option}.")


def _read_samples(given: Input, options: DataOptions, targets: Targets) -> tuple[Any, Ties]:
    """A table's `Survey` or the images' pixels, and what ties the samples together."""
    if isinstance(given.X, Table):
        survey = Survey.of(given.X, options)
        ties = Ties.of(given, survey, options, targets)
        survey = survey.without(ties.roles)
        doubts.ask(survey, ties, targets, options)
        tables = (each.values.reshape(len(given.X), -1) for each in survey.features)
        features = [column for table in tables for column in table.T]
        found = copies.find(copies.keys(features), features)
        return survey, ties.with_copies(found, "row", options)
    pixels, ties = given.X, Ties.of(given, None, options, targets)
    if isinstance(given.X, list):
        pixels, remarks = _decoded(given.X, options.image_size, given.data.name)
        ties = replace(ties, remarks=[*remarks, *ties.remarks])
    flat = np.asarray(pixels).reshape(len(pixels), -1)
    found = copies.find(copies.image_keys(flat), flat.T)
    return pixels, ties.with_copies(found, "image", options)


def _decoded(paths: list[Any], side: int | None, source: str) -> tuple[images.Decoded, list[str]]:
    usual = images.median_size(paths)
    size = images.fitted_size(usual, side)
    limits.check(source, len(paths) * size[0] * size[1] * 3, limits.NUMBERS, "numbers")
    decoded = images.decode_training(paths, size)
    remark = (
        f"The files, of about {usual[0]:.0f} × {usual[1]:.0f} pixels, are resized to "
        f"{size[0]} × {size[1]} (--image-size sets the side)."
    )
    return decoded, [] if tuple(usual) == size else [remark]


def _hold_out(reading: Reading, share: float) -> tuple[NDArray, NDArray]:
    rows, splitter, seed = reading.rows, reading.splitter, reading.options.split_seed
    if share:
        reading.targets.check_splittable(rows)
    try:
        train, held = splitter.hold_out(share, seed)
        if not splitter.independent:
            splitter[train].hold_out(VALIDATION_SHARE, seed)
    except InputError:
        raise reading.ties.too_few(rows) from None
    reading.check_training_rows(rows[train], f"a test share of {share}")
    return rows[train], rows[held]


def _on_absent_classes(targets: Targets, train: NDArray) -> list[str]:
    absent = targets.absent(train)
    return [f"No row before the test has the label {listed(absent)}."] if absent else []


def _like_training(samples: Any, X: Any, source: str) -> Any:
    intake = Intake.of(X)
    values = intake.read(samples, source)
    if intake.columns:
        return Encoded(intake.columns, values)
    return images.Decoded(values) if intake.resizes else values.reshape(len(values), *X.shape[1:])
