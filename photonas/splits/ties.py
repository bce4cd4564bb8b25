"""What ties samples together, so that a split must respect it: groups, copies and time."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from photonas.data.columns import numbers
from photonas.data.options import NONE, DataOptions
from photonas.data.splitter import Splitter
from photonas.data.survey import Survey
from photonas.data.tables import Table
from photonas.errors import InputError
from photonas.splits import copies, groups, time
from photonas.splits.groups import GroupColumn
from photonas.splits.inputs import Input
from photonas.splits.time import Time
from photonas.tasks.targets import Targets
from photonas.wording import counted

STRETCHES = 10
"""The latest rows are scored in so many stretches, since neighbours in time are alike."""


@dataclass(frozen=True, eq=False)
class Ties:
    """Each array has one value for each of an input's samples.

    Attributes:
        groups: As text.
        copies: Copies share a number.
        time: NaN where it is not known.
        remarks: What the user is told.
    """

    groups: NDArray | None = None
    copies: NDArray | None = None
    time: NDArray | None = None
    group_column: GroupColumn | None = None
    time_columns: Time | None = None
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, given: Input, survey: Survey | None, options: DataOptions, targets: Targets
    ) -> Ties:
        """The groups and the time. The copies follow, once the features are known."""
        found, column, when, remarks = None, None, None, []
        if given.groups is not None and options.groups is None:
            found = given.groups
            inferred = "subfolders stays on one side (inferred; --groups none overrules this)"
            stays = inferred if given.data.in_subfolders else "given groups stays on one side"
            remarks.append(f"Each of the {_count(found):,} {stays}.")
        elif survey and (column := groups.choose(survey, options.groups, targets)):
            found, title = column.read(survey.table), survey.table.title(column.place)
            part = f"the {column.part} of " if column.part else ""
            remarks.append(
                f"Each of the {_count(found):,} groups in {part}{title} "
                f"stays on one side{_inferred('--groups', options.groups)}."
            )
        if survey and (when := time.choose(survey, options.time)):
            titles = " with ".join(survey.table.title(each.position) for each in when.columns)
            remarks.append(
                f"The time is {titles}, and the latest rows are held "
                f"out{_inferred('--time', options.time)}."
            )
        return cls(found, None, when.values if when else None, column, when, remarks)

    @property
    def roles(self) -> dict[int, str]:
        """The places of the columns that tie the rows, and what they are."""
        roles = {self.time_columns.columns[0].position: "the time"} if self.time_columns else {}
        return roles | ({self.group_column.place: "the groups"} if self.group_column else {})

    def with_copies(self, found: NDArray | None, thing: str, options: DataOptions) -> Ties:
        if found is None:
            return self
        count = len(found) - len(np.unique(found))
        have = f"{counted(count, thing)} {'is a copy' if count == 1 else 'are copies'} of others"
        if options.groups == NONE:
            remark, found = f"{have}, and --groups none lets copies reach the test set.", None
        else:
            remark = f"{have}, and copies stay on one side (--groups none overrules this)."
        return replace(self, copies=found, remarks=[*self.remarks, remark])

    def splitter(self, rows: NDArray, strata: NDArray) -> Splitter:
        together = copies.merged(
            None if self.groups is None else groups.numbered(self.groups[rows]),
            None if self.copies is None else self.copies[rows],
        )
        if together is not None and together.max() + 1 == len(rows):
            together = None
        return Splitter(strata, together, None if self.time is None else self.time[rows])

    def blocks(self, rows: NDArray) -> NDArray:
        """For test rows: numbers from 0, shared by those that are not independent."""
        splitter = self.splitter(rows, np.zeros(len(rows), int)) if len(rows) else None
        if splitter is None or splitter.independent:
            return np.arange(len(rows))
        if splitter.time is None or (self.groups is not None and splitter.groups is not None):
            return np.asarray(splitter.groups)
        earlier = np.searchsorted(np.sort(splitter.time), splitter.time)
        return np.unique(earlier * STRETCHES // len(rows), return_inverse=True)[1]

    def in_test_set(self, test: Input, train: Input) -> Ties:
        """The same columns of a separate test set, as far as it has them."""
        found = times = None
        if test.groups is not None and self.groups is not None:
            found = test.groups
        elif (column := self.group_column) and (place := _place(column.place, train, test)) >= 0:
            found = column.read(test.X, place)
        if (when := self.time_columns) and when.columns[0].kind != "text":
            parts = [(_place(each.position, train, test), each) for each in when.columns]
            if all(place >= 0 for place, _ in parts):
                times = when.joined([numbers(test.X, *part).ravel() for part in parts])
        return Ties(found, None, times)

    def too_few(self, rows: NDArray, folds: int | None = None) -> InputError:
        purpose = "to train on some, validate on others and test on the rest. Give"
        if folds:
            purpose = f"for {folds} folds that each train, validate and test. Give fewer --folds,"
        causes = []
        if self.groups is not None or self.copies is not None:
            together = self.splitter(rows, np.zeros(len(rows), int)).groups
            count = len(rows) if together is None else int(together.max()) + 1
            causes.append((counted(count, "group"), "--groups none"))
        if self.time is not None:
            causes.append(
                (counted(len(np.unique(self.time[rows])), "different time"), "--time none")
            )
        return InputError(
            f"The data has {' and '.join(have for have, _ in causes)}, which is too few {purpose} "
            "more data, or "
            f"{' or '.join(option for _, option in causes)} if its rows are independent."
        )


def _count(found: NDArray) -> int:
    return len(set(found) - {""})


def _inferred(option: str, value: str | None) -> str:
    return f" (inferred; {option} COLUMN or {option} none overrules this)" if value is None else ""


def _place(place: int, train: Input, test: Input) -> int:
    """Where a training column is in the test set, or -1."""
    if not isinstance(test.X, Table):
        return -1
    if train.X.names and test.X.names:
        found = test.X.find(train.X.name(place))
        return -1 if found is None else found
    return place if len(test.X.columns) == len(train.X.columns) else -1
