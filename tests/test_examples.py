import re
import runpy
import sys

import pytest
import torch
from helpers import ROOT


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_example(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(path)])
    threads = torch.get_num_threads()
    try:
        runpy.run_path(str(path), run_name="__main__")
    finally:
        torch.set_num_threads(threads)
    printed = capsys.readouterr().out
    assert printed
    for accuracy in re.findall(r"accuracy:? ([01]\.\d+)", printed, re.IGNORECASE):
        assert float(accuracy) > 0.8, printed
