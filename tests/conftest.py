import gc
import os

import pytest
import torch
from helpers import QUIET, TINY

import photonas

gc.set_threshold(100_000)  # collections would mostly walk what torch and MerLin import

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when triton is imported


@pytest.fixture
def few_programs(monkeypatch):
    """The interpreter's time is that of a kernel's programs, however many samples each takes."""
    if not torch.cuda.is_available():
        from photonas.optics.gpu import kernels, simulator

        monkeypatch.setattr(kernels, "MESH_LANES", kernels.LANES)
        monkeypatch.setattr(simulator, "MESH_LANES", simulator.LANES)


@pytest.fixture(scope="session")
def digits_run(tmp_path_factory):
    """A small finished run. Copy its folder before changing it."""
    return photonas.search("digits", out=tmp_path_factory.mktemp("digits") / "run", **TINY, **QUIET)
