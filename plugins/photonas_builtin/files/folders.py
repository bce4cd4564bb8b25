"""A folder of images, or of a table's Parquet parts."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from photonas import Dataset, InputError
from photonas_builtin.files import readers

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(("val", "valid", "validation"), "validation")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def folder(path: Path) -> Dataset | Iterator[Any]:
    """Every file's path, and as its label the subfolder that it lies in, however deep."""
    found = _files(path)
    if not found:
        raise InputError(f"{path} is empty.")
    parts = [f for f in found if f.suffix.lower() == ".parquet" and not f.name.startswith("_")]
    others = [f for f in found if not re.match("_|(?i:readme|licen[sc]e)", f.name)]
    if parts and len(parts) >= len(others) / 2:
        return _parquet_parts(path, parts)
    places = [file.relative_to(path).parts[:-1] for file in found]
    nested = sorted({place[0] for place in places if len(place) > 1})
    if nested and all(name.lower() in SPLITS for name in nested):
        return _with_splits(path, found, places)
    return Dataset(found, [place[0] if place else None for place in places])


def _files(path: Path) -> list[Path]:
    found, seen = [], set()
    for parent, folders, names in os.walk(path, followlinks=True, onerror=_raise):
        folders[:] = sorted(f for f in folders if not f.startswith((".", "__MACOSX")))
        if (real := os.path.realpath(parent)) in seen:  # a link to a folder that has been read
            folders.clear()
            continue
        seen.add(real)
        found += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return found


def _raise(error: OSError) -> None:
    raise error


def _with_splits(path: Path, found: list[Path], places: list[tuple[str, ...]]) -> Dataset:
    """train/ is trained on. The test set is test/ or, if that has no classes, val/."""
    sides: dict[str, tuple[list[Path], list[str | None]]] = {}
    for file, place in zip(found, places, strict=True):
        if place and place[0].lower() in SPLITS:
            files, labels = sides.setdefault(SPLITS[place[0].lower()], ([], []))
            files.append(file)
            labels.append(place[1] if len(place) > 1 else None)
    labelled = [side for side in ("train", "test", "validation") if any(sides.get(side, [[]])[-1])]
    if "train" not in labelled:
        raise InputError(
            f"{path} holds splits, and no train/ with classes. Name one of its folders."
        )
    used = labelled[:2]
    unused = [place for place in places if not place or SPLITS.get(place[0].lower()) not in used]
    names = ", ".join(sorted({f"{place[0]}/" if place else "./" for place in unused}))
    notes = [f"{len(unused):,} file{'s' * (len(unused) > 1)} in {names}"] if unused else []
    X, y = sides["train"]
    X_test, y_test = sides[used[1]] if len(used) > 1 else (None, None)
    return Dataset(X, y, X_test, y_test, notes=notes)


def _parquet_parts(path: Path, parts: list[Path]) -> Iterator[Any]:
    """In the order of their names. A subfolder such as year=2024 is a column, as Spark writes."""
    words = (re.findall("[a-z]+", str(part.relative_to(path)).lower())[0] for part in parts)
    if len({SPLITS[word] for word in words if word in SPLITS}) > 1:
        raise InputError(
            f"{path} holds the Parquet files of several splits. Name the training data, and give "
            "the test set with --test."
        )
    columns = None
    for part in parts:
        keys = [name.split("=", 1) for name in part.relative_to(path).parts[:-1] if "=" in name]
        for frame in readers.parquet(part):
            for key, value in keys:
                frame[unquote(key)] = "" if value == HIVE_NULL else unquote(value)
            columns = list(frame) if columns is None else columns
            if odd := sorted(set(columns) ^ set(frame), key=str):
                raise InputError(
                    f"{part} and {parts[0]} are not parts of one table: only one has {odd[0]!r}."
                )
            yield frame[columns]
