import photonas_template
import pytest

from photonas.testing import checks


@pytest.mark.parametrize("check", checks(photonas_template), ids=str)
def test_conformance(check):
    check()
