"""photonas as users get it: from a wheel, and from a git URL."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT, TINY, flags
from installing import pip_install


def git(folder, *arguments):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    command = ["git", *author, "-c", "commit.gpgsign=false", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def contents(target):
    paths = (path for path in target.glob("photonas*/**/*") if path.is_file())
    kept = (path for path in paths if not {"__pycache__"} & set(path.parts))
    return {p.relative_to(target): p.read_bytes() for p in kept if ".dist-info" not in str(p)}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree, so that what is tested need not be committed yet."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("photonas", "plugins", "tests", "examples"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "--no-verify", "-m", "Add all")
    return folder


@pytest.fixture(scope="module")
def installed(source, tmp_path_factory):
    """The wheel, built from the source archive as a release's would be."""
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source]
    subprocess.run(command, check=True, cwd=folder)
    [wheel] = folder.glob("*.whl")
    return pip_install(wheel, folder / "site")


def test_the_wheel_holds_two_packages_whole_and_none_named_plugins(source, installed):
    top = {path.name for path in installed.iterdir() if path.suffix != ".dist-info"}
    assert top == {"bin", "photonas", "photonas_builtin"}
    expected = contents(source) | contents(source / "plugins")
    assert contents(installed) == expected


def test_a_git_url_installs_the_same_files(source, installed, tmp_path):
    cloned = pip_install(f"git+{source.as_uri()}", tmp_path)
    assert {path.name for path in cloned.iterdir()} == {path.name for path in installed.iterdir()}
    assert contents(cloned) == contents(installed)
    ours, theirs = (next(site.glob("*/entry_points.txt")) for site in (cloned, installed))
    assert ours.read_text() == theirs.read_text()


def outside(site, folder, *arguments):
    # With -S no .pth file is read, so the checkout's editable install cannot fill a gap.
    libraries = [entry for entry in sys.path if entry.endswith("-packages")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *libraries])}
    command = [sys.executable, "-S", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_its_command_finds_the_built_in_plugins(installed, tmp_path):
    listed = outside(installed, tmp_path, installed / "bin" / "photonas", "plugins").stdout
    assert "digits" in listed and "whole-training" in listed


USE = """
import merlin, torch, photonas
from sklearn.datasets import load_iris

assert "site" in photonas.__file__
layer, x = merlin.QuantumLayer.simple(3), torch.rand(2, 3)
expected = layer(x)
assert torch.allclose(photonas.accelerate(layer)(x), expected, atol=1e-5)
quick = {"population": 2, "generations": 1, "final_epochs": 20, "workers": 0, "report": False}
found = photonas.evaluate(photonas.Dataset(*load_iris(return_X_y=True)), folds=2, **quick)
assert min(found["scores"]["hybrid"]) > 0.7
"""


@pytest.mark.slow  # each copy compiles its own kernels
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_searches_accelerates_and_evaluates_outside_the_checkout(
    origin, source, installed, tmp_path
):
    site = installed
    if origin == "git":
        site = pip_install(f"git+{source.as_uri()}", tmp_path / "site")
    arguments = "search", "digits", *flags(**TINY, workers=0)
    done = outside(site, tmp_path, site / "bin" / "photonas", *arguments)
    assert "Test accuracy" in done.stdout and "Compiling the kernels" in done.stderr
    result = json.loads((tmp_path / "runs" / "digits" / "result.json").read_text())
    assert result["test_size"] == 360 and result["test_accuracy"] > 0.3
    outside(site, tmp_path, "-c", USE)
