"""A trained model in forms that need no photonas."""

import hashlib
import os
from importlib import import_module
from pathlib import Path

from photonas import files
from photonas.devices.estimate import trained_design
from photonas.errors import InputError, unknown
from photonas.runs.run import Run, snapshot

FORMATS = {"merlin": "to_merlin", "perceval": "to_perceval"}
RECEIPT = ".photonas-export.json"
"""The digests of what was written: a file is only replaced while it still has one of them."""


def export(run: Run, to: str, out: str | os.PathLike) -> list[Path]:
    """Write the run's ideal model for "merlin" or "perceval" into a folder. Return the files."""
    if to not in FORMATS:
        raise unknown("format", to, FORMATS)
    state = snapshot(run)
    trained_design(state)  # refuses a run that has none
    folder = Path(out)
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(
            f"{folder} cannot be a folder: a file is in the way. Choose another --out."
        )
    contents: dict[str, bytes] = import_module(f"photonas.export.{FORMATS[to]}").contents(state)
    receipt = files.read_json(folder / RECEIPT) if (folder / RECEIPT).exists() else {}
    for name, content in contents.items():
        path, ours = folder / name, [_digest(content)]
        if path.exists():
            found = _digest(path.read_bytes()) if path.is_file() else ""
            if found not in [*ours, *receipt.get(name, [])]:
                raise InputError(
                    f"{path} exists, and is not an unchanged export. "
                    "Move it, or choose another --out."
                )
            ours.append(found)
        receipt[name] = sorted(set(ours))
    files.write_json(folder / RECEIPT, receipt)
    for name, content in contents.items():
        files.write(folder / name, content)
    return [folder / name for name in contents]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
