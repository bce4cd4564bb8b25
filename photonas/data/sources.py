"""From what the user typed as DATA to a dataset.

A dataset plugin named as a suffix, such as ".csv", is `read(path)` for such files, and "/" is for
folders. It returns a `Dataset`, or a table as one DataFrame or an iterable of them. Their index
numbers the rows in messages if it is named "row"; `attrs` may hold "notes" and the "delimiter".
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from photonas import files
from photonas.contracts import Dataset
from photonas.data import images, limits, names
from photonas.data.columns import listed
from photonas.data.options import DataOptions
from photonas.data.tables import UNNAMED, Table, is_frame, join, read_pieces
from photonas.errors import InputError, unknown
from photonas.registry import Registry
from photonas.wording import counted

Source = str | Path | Dataset
UNIT_COLUMNS = 32
"""So many columns are enough to tell a row of units."""
FEWEST_SUBFOLDERS = 3


@dataclass(frozen=True, eq=False)
class Loaded(Dataset):
    """
    Attributes:
        target, label: What messages call a table's label column, and its place.
        written: The labels are cells or names of folders.
        categorical: They are names of folders, or their column has the type of a category.
        test: The user's own test set.
        in_subfolders: The groups are the subfolders of the classes' folders.
        weights: An estimator's `sample_weight`: a positive number for each sample.
    """

    name: str = "data"
    target: str = ""
    label: int | None = None
    written: bool = False
    categorical: bool = False
    test: Loaded | None = None
    in_subfolders: bool = False
    weights: Any = None


def source_name(source: Source) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "data"


def locate(source: Source, registry: Registry) -> str | None:
    """What a run stores to find the data again. Data that was given in memory has no such name."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = path_of(source, registry)
    return str(path.resolve() if path else source)


def path_of(source: Source, registry: Registry) -> Path | None:
    """None for a dataset's name, which comes before a file's, and for data in memory."""
    if not isinstance(source, str | os.PathLike):
        return None
    named = isinstance(source, str) and source in _names(registry)
    return None if named else Path(source).expanduser()


def load(source: Source, registry: Registry, options: DataOptions, asks: bool = True) -> Loaded:
    """The samples and their labels. It `asks` for the label's column where that is in doubt."""
    target, test, data_dir = options.target, options.test, options.data_dir
    if test is not None and locate(test, registry) == (locate(source, registry) or ""):
        raise InputError(f"{test} cannot be both the training data and the test set.")
    data = _whole(source, registry, data_dir)
    if isinstance(data, Table):
        place = _default_target(data, options) if asks and target is None else _target(data, target)
        data = _labelled(data, place)
    elif target is not None:
        raise InputError(
            f"{data.name} is not a table, so it has no column {target!r} for --target."
        )
    if test is None:
        if data.X_test is None and data.y_test is None:
            return data
        name = f"{data.name} (test set)"
        return replace(data, test=Loaded(data.X_test, data.y_test, name=name, written=data.written))
    own = _whole(test, registry, data_dir)
    if isinstance(own, Table):
        own = _labelled(own, _test_target(own, data))
    elif own.X_test is not None:
        own = replace(own, X=own.X_test, y=own.y_test, groups=None)
    return replace(data, test=own)


def read(
    source: Source, registry: Registry, data_dir: Path | None = None
) -> Loaded | Iterator[Table]:
    """A dataset, or a table in pieces."""
    name, path = source_name(source), path_of(source, registry)
    found: Any = source
    if path and path.is_file() and images.is_image(path):
        return Loaded([path], None, name=name)
    if path:
        try:
            found = _reader(source, path, registry)(path)
        except OSError as error:
            raise files.unreadable(path, error) from error
    elif isinstance(source, str):
        found = registry.get("dataset", source)(data_dir)
        if not isinstance(found, Dataset):
            raise InputError(f"The dataset plugin {source!r} did not return a photonas.Dataset.")
    elif not (isinstance(source, Dataset) or is_frame(source)):
        raise InputError(
            "The data is a dataset's name, a path, a DataFrame or photonas.Dataset(X, y), "
            f"not a {type(source).__name__}."
        )
    if isinstance(found, Loaded):
        return found
    if not isinstance(found, Dataset):
        return _pieces([found] if is_frame(found) else found, name)
    data = Loaded(found.X, found.y, found.X_test, found.y_test, found.groups, found.notes, name)
    if not (path and path.is_dir() and images.are_files(data.X)):
        return data
    return _with_subfolders(_without_strays(data), path)


def _names(registry: Registry) -> list[str]:
    return sorted(name for name in registry.entries["dataset"] if name[:1] not in "./")


def _reader(source: Source, path: Path, registry: Registry) -> Any:
    readers = registry.entries["dataset"]
    if not path.exists():
        if re.fullmatch(r"[\w-]*", str(source)):
            error = unknown("dataset", source, _names(registry))
            raise InputError(f"{error} There is no file or folder of that name either.")
        raise InputError(f"{path} does not exist.")
    if path.is_dir():
        return readers["/"].value
    for suffix in ("".join(path.suffixes[-2:]).lower(), path.suffix.lower()):
        if suffix in readers:
            if not path.stat().st_size:
                raise InputError(f"{path} is empty.")
            return readers[suffix].value
    known = ", ".join(name for name in readers if name.startswith("."))
    raise InputError(f"{path} is not a folder of images, or a file that ends in {known}.")


def _pieces(frames: Any, name: str) -> Iterator[Table]:
    rows = 0
    try:
        for table in read_pieces(frames, name):
            rows += len(table)
            if len(table):
                yield table
    except OSError as error:
        raise files.unreadable(Path(name), error) from error
    if not rows:
        raise InputError(f"{name} is empty: it has no rows of data.")


def _without_strays(data: Loaded) -> Loaded:
    X, y = _only_images(data.X, data.y)
    if not X:
        raise InputError(f"{data.name} holds no images.")
    strays = len(data.X) - len(X)
    if images.are_files(data.X_test):
        X_test, y_test = _only_images(data.X_test, data.y_test)
        strays += len(data.X_test) - len(X_test)
        data = replace(data, X_test=X_test or None, y_test=y_test or None)
    notes = [f"{counted(strays, 'file')} of other kinds than images"] if strays else []
    return replace(data, X=X, y=y, written=True, categorical=True, notes=(*data.notes, *notes))


def _with_subfolders(data: Loaded, root: Path) -> Loaded:
    """In class/patient7/0.png, the groups are the first level of which each class has several."""
    if data.groups is not None:
        return data
    below = []
    for file, label in zip(data.X, data.y, strict=True):
        folders = Path(file).parts[len(root.parts) : -1]
        below.append(folders[folders.index(label) + 1 :] if label in folders else ())
    for level in range(max(map(len, below))):
        groups = [folders[level] if level < len(folders) else "" for folders in below]
        counts = Counter(label for label, group in set(zip(data.y, groups, strict=True)) if group)
        if all(counts[label] >= FEWEST_SUBFOLDERS for label in set(data.y) - {None}):
            return replace(data, groups=groups, in_subfolders=True)
    return data


def _only_images(paths: list[Any], labels: list[Any]) -> tuple[list[Any], list[Any]]:
    kept = [i for i, path in enumerate(paths) if images.is_image(path)]
    return [paths[i] for i in kept], [labels[i] for i in kept]


def _whole(source: Source, registry: Registry, data_dir: Path | None) -> Loaded | Table:
    path = path_of(source, registry)
    if path and path.is_file():
        limits.check(str(path), path.stat().st_size, limits.FILE_BYTES, "bytes")
    found = read(source, registry, data_dir)
    return found if isinstance(found, Loaded) else join(found)


def _default_target(table: Table, options: DataOptions) -> int:
    """The last column that has no other use, unless the names speak against it."""
    ties = {table.find(name) for name in (options.groups, options.time) if name is not None}
    features = {table.find(name) for name in (*options.drop, *options.keep)}
    named = [i for i in range(len(table.columns)) if not UNNAMED.fullmatch(table.name(i))]
    untied = [i for i in named if i not in ties]
    free = [i for i in untied if i not in features]
    last = max(free, default=0)
    rivals = [i for i in free if names.is_label(table.name(i), table.find("x") is not None)]
    if untied and untied[-1] in features and last not in rivals:
        raise InputError(
            f"{table.source}: --drop or --keep names {table.title(untied[-1])}, the last, so that "
            "is not the label. Name the label's column with --target."
        )
    if rivals and last not in rivals:
        raise InputError(
            f"{table.source}: the label may be {table.title(rivals[0])}, by its name, or "
            f"{table.title(last)}, the last. Say which with --target."
        )
    name = table.name(last)
    individual = names.is_individual(name) or names.is_bare_identifier(name)
    if individual or names.is_date(name) or table.kinds[last] == "date":
        raise InputError(
            f"{table.source}: the last column, {name!r}, seems to say who or when, and may not be "
            "the label. Name the label's column with --target."
        )
    return last


def _target(table: Table, name: str | None) -> int:
    if name is None:
        places = range(len(table.columns))
        return max((i for i in places if not UNNAMED.fullmatch(table.name(i))), default=0)
    if (place := table.find(name)) is not None:
        return place
    if not table.names:
        raise InputError(
            f"{table.source} has no header, so it has no column {name!r}. "
            f"Give --target as a number from 1 to {len(table.columns)}."
        )
    raise InputError(f"{table.source}: {unknown('target column', name, table.names[:100])}")


def _test_target(table: Table, data: Loaded) -> int:
    if data.label is None:
        return _target(table, None)
    if table.names and data.X.names:
        return _target(table, data.target)
    if len(table.columns) != len(data.X.columns) + 1:
        raise InputError(
            f"{table.source} has {len(table.columns)} columns, and {data.name} has "
            f"{len(data.X.columns) + 1}. Without a header, they must be the same."
        )
    return data.label


def _refuse_units_row(table: Table, label: int) -> None:
    """Words above the columns of numbers. Without a label, the row is left out as any other."""
    places = sorted({*range(len(table.columns))[:UNIT_COLUMNS], label})
    texts = {i: table.columns[i] for i in places if table.kinds[i] != "list"}
    texts = {i: text for i, text in texts.items() if not isinstance(text, np.ndarray)}
    if not (table.names and label in texts and texts[label][0].as_py()):
        return
    from photonas.data import cells

    headings = {
        i: found for i, text in texts.items() if (found := cells.is_heading(text)) is not None
    }
    if len(headings) > 1 and all(headings.values()):
        units = listed([texts[i][0].as_py() for i in headings], 4)
        raise InputError(
            f"{table.source}, row {table.rows[0]} is a row of units or notes ({units}), not a "
            "sample. Remove it."
        )


def _labelled(table: Table, place: int) -> Loaded:
    if len(table.columns) == 1:
        raise InputError(
            f"{table.source} has one column, and needs a feature and a label. "
            "Columns are separated by commas, semicolons, tabs or bars."
        )
    _refuse_units_row(table, place)
    return Loaded(
        table.without_label(place),
        table.columns[place],
        name=table.source,
        target=table.name(place),
        label=place,
        written=True,
        categorical=table.kinds[place] == "text",
        notes=table.notes,
    )
