"""Readers for users' files. Each imports its library when it is called."""

from collections.abc import Mapping
from typing import Any

import photonas
from photonas_builtin.files import folders, readers


@photonas.hookimpl
def photonas_datasets() -> Mapping[str, Any]:
    return {
        **dict.fromkeys(
            (".csv", ".tsv", ".txt", ".dat", ".data", ".csv.gz", ".tsv.gz"), readers.delimited
        ),
        **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), readers.workbook),
        ".parquet": readers.parquet,
        ".npz": readers.npz,
        "/": folders.folder,
    }
