import pytest
from helpers import QUIET, TINY

import photonas


@pytest.fixture(scope="session")
def digits_run(tmp_path_factory):
    """A small finished run. Copy its folder before changing it."""
    return photonas.search("digits", out=tmp_path_factory.mktemp("digits") / "run", **TINY, **QUIET)
