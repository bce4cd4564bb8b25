"""What several test files use."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from photonas.runs.run import snapshot

ROOT = Path(__file__).parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"
needs_shared_data = pytest.mark.skipif(
    not SHARED_DATA.is_dir(), reason="the public datasets are not beside this checkout"
)

# Table I of the paper.
DIGITS_GENOME = json.loads((ROOT / "examples" / "genomes" / "paper-digits.json").read_text())
MNIST_GENOME = json.loads((ROOT / "examples" / "genomes" / "paper-mnist.json").read_text())

TINY = {"population": 4, "generations": 2, "proxy_epochs": 2, "finalists": 0, "final_epochs": 3}
"""Budgets for a search of a second or two."""
QUIET = {"workers": 0, "report": False, "progress": False}
"""No worker processes to start, and nothing printed."""


def expected_failures(estimator):
    """Of scikit-learn's checks. Its own SGD and forests fail these too."""
    reason = "Repeated rows make other batches and other validation rows than weights do."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


def slow(*values):
    """A case that only `make test-all` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def flags(**options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def command(*arguments):
    return [sys.executable, "-m", "photonas", *map(str, arguments)]


def photonas_cli(*arguments, **options):
    """Run the command in a new process, as a user would."""
    return subprocess.run(
        command(*arguments), capture_output=True, text=True, timeout=600, **options
    )


def refused(*arguments, status=2):
    """The one message of a command that must end with that status. It runs in this process."""
    from click.testing import CliRunner

    from photonas.cli import main

    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert "Traceback" not in result.output
    return result.stderr


def assert_same_run(first, second):
    """The same trials, the same winner and the same weights, to the last bit."""

    def trials(run):
        return [(t.params, t.values, t.state, t.user_attrs) for t in run.study.trials]

    def weights(run):
        return {name: array.tobytes() for name, array in snapshot(run).outcome.weights.items()}

    assert trials(first) == trials(second)
    assert first.genome == second.genome
    assert weights(first) == weights(second)
