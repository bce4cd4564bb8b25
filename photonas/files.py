"""Files that are written whole or not at all, and that run no code when they are read."""

import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError

from photonas.errors import InputError

FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]")
NUMBER = re.compile(r"[-+]\d+(\.\d+)?([eE][-+]?\d+)?")


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """A draft, which takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, content: bytes | str) -> None:
    with writing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def csv_cells(values: Iterable[Any]) -> list[str]:
    """As CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    cells = []
    for value in values:
        text = str(value).encode(errors="replace").decode()
        guard = "'" if FORMULA.match(text) and not NUMBER.fullmatch(text) else ""
        # Spreadsheets also split at semicolons and tabs, and a formula could follow one.
        quoting: Any = csv.QUOTE_ALL if re.search(r"[;\t]", text) else csv.QUOTE_MINIMAL
        line = io.StringIO()
        csv.writer(line, quoting=quoting).writerow([guard + text])
        cells.append(line.getvalue().removesuffix("\r\n"))
    return cells


def to_csv(rows: Iterable[Iterable[Any]]) -> str:
    """None is an empty cell."""

    def cell(value: Any) -> str:
        if isinstance(value, str):
            return csv_cells([value])[0]
        return "" if value is None else str(value)

    return "".join(f"{','.join(map(cell, row))}\n" for row in rows)


def write_json(path: Path, value: Any) -> None:
    write(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error
    if not isinstance(value, dict):
        raise unreadable(path, "it is not a JSON object")
    return value


def write_sealed_json(path: Path, value: dict[str, Any], **beside: Any) -> None:
    """With a checksum of `value`, so that its reader need not doubt its form."""
    write_json(path, value | beside | {"checksum": _checksum(value)})


def read_sealed_json(path: Path, *beside: str) -> dict[str, Any]:
    value = read_json(path)
    checksum = value.pop("checksum", None)
    if checksum != _checksum({name: value[name] for name in value if name not in beside}):
        raise unreadable(path, "its checksum is wrong")
    return value


def _checksum(value: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def write_arrays(path: Path, arrays: Mapping[str, NDArray], notes: Any) -> None:
    """A safetensors file, with `notes` as JSON in its header."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write(path, safetensors.numpy.save(contiguous, {"notes": json.dumps(notes)}))


def read_arrays(path: Path) -> tuple[dict[str, NDArray], Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return arrays, json.loads(file.metadata()["notes"])
    except (OSError, ValueError, TypeError, KeyError, safetensors.SafetensorError) as error:
        raise unreadable(path, error) from error


def invalid(path: Path, error: Exception) -> InputError:
    """For JSON that was read, and whose contents are not what they must be."""
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        return unreadable(path, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}")
    return unreadable(path, repr(error))


def unreadable(path: Path, cause: object) -> InputError:
    if isinstance(cause, FileNotFoundError):
        return InputError(f"{path} does not exist.")
    return InputError(f"{path} is damaged or cannot be read: {cause}.")
