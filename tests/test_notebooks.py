"""The manual's notebooks, each in a kernel and a folder of its own."""

import nbformat
import pytest
from helpers import ROOT
from nbclient import NotebookClient

EXPECTED = {"from-a-csv-to-a-table": r"\begin{tabular}", "from-merlin-to-a-search": "of 20 answers"}


@pytest.mark.parametrize("name", EXPECTED)
def test_it_runs(name, tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "notebooks" / f"{name}.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    texts = [output.get("text") or output.data["text/plain"] for output in outputs]
    assert any(EXPECTED[name] in text for text in texts)
    assert any("test accuracy" in output.get("data", {}).get("text/html", "") for output in outputs)
