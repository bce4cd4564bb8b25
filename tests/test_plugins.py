"""Plugins in real searches: the template once it is installed, and objects passed from Python."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import QUIET, ROOT, TINY, flags, photonas_cli
from installing import pip_install

import photonas
from photonas.runs.run import snapshot
from photonas.testing import checks


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return pip_install(ROOT / "plugins" / "template", tmp_path_factory.mktemp("site"))


@pytest.fixture
def photonas_template(template, monkeypatch):
    monkeypatch.syspath_prepend(template)
    yield __import__("photonas_template")
    for name in [name for name in sys.modules if name.startswith("photonas_template")]:
        del sys.modules[name]


def test_a_two_worker_search_through_the_templates_plugins(template, photonas_template, tmp_path):
    (tmp_path / "space.toml").write_text('[space]\nphase_activation = ["arctan"]\n')
    options = flags(**TINY, workers=2, proxy="mean-curve", qpu="benchtop", config="space.toml")
    environment = os.environ | {"PYTHONPATH": str(template)}
    done = photonas_cli("search", "spirals", *options, "--no-report", cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr

    run = photonas.load(tmp_path / "runs" / "spirals")
    assert sorted(run.classes) == ["blue", "green", "red"] and run.result["test_size"] == 120
    assert "ArctanEncoder" in repr(run.model)
    assert run.result["modes"] <= 8 and run.result["photons"] <= 3
    noise = snapshot(run).noisy_predictor.candidate.noise
    assert (noise.hom, noise.phase_error) == (0.95, 0.01)
    scored = [trial for trial in run.study.trials if trial.value is not None]
    assert scored and not any("error" in trial.user_attrs for trial in run.study.trials)
    for trial in scored:
        assert trial.value == pytest.approx(np.mean(list(trial.intermediate_values.values())))
        assert trial.user_attrs["hardware_ms"] > 6
    origins = snapshot(run).manifest.plugins
    assert origins.pop("family hybrid") == "photonas"
    assert all(each.startswith("photonas-template 0.1.0") for each in origins.values())


def test_the_template_conforms(photonas_template):
    found = checks(photonas_template)
    assert [check.kind for check in found] == [
        "dataset",
        "encoder",
        "qpu",
        "proxy",
        "family",
        "metric",
    ]
    for check in found:
        check()


@pytest.mark.parametrize(("preset", "offered"), [("default", True), ("paper", False)])
def test_an_installed_encoder_joins_the_space(photonas_template, preset, offered):
    space = photonas.objective("spirals", preset=preset).space
    assert ("arctan" in space["phase_activation"].options) == offered


SCRIPT = """
import json, os, pathlib
import torch
import photonas

class Sine(torch.nn.Module):
    def __init__(self, features, scale_init, bias):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.full((features,), scale_init))
        pathlib.Path(f"built-in-{os.getpid()}").touch()

    def forward(self, x):
        return torch.sin(x * self.scale)

class Mine:
    @photonas.hookimpl
    def photonas_encoders(self):
        return {"sine": lambda *arguments: Sine(*arguments)}

    @photonas.hookimpl
    def photonas_datasets(self):
        return {"signs": lambda data_dir: photonas.Dataset(X, X[:, 0] > 0)}

X = torch.randn(200, 3, generator=torch.Generator().manual_seed(0)).numpy()
options = dict(TINY, plugins=[Mine()], space={"phase_activation": "sine"}, report=False)
photonas.search("signs", workers=2, out="far", **options)
workers = len(list(pathlib.Path().glob("built-in-*")))
near = photonas.search("signs", workers=0, out="near", **options)
far = photonas.load("far", plugins=[Mine()])
print(json.dumps([workers, far.predict_proba(X).tolist(), near.predict_proba(X).tolist()]))
"""


@pytest.mark.slow
def test_a_plugin_in_a_script_without_a_main_guard_reaches_the_workers(tmp_path):
    (tmp_path / "script.py").write_text(f"TINY = {TINY}\nprint('started')\n{SCRIPT}")
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    started, line = done.stdout.splitlines()  # a worker that ran the script would print too
    workers, far, near = json.loads(line)
    assert (started, workers) == ("started", 2)
    assert far == near


class Linear:
    @photonas.hookimpl
    def photonas_encoders(self):
        return {"linear": lambda features, scale_init, bias: torch.nn.Linear(features, features)}


def test_a_run_needs_its_plugin_object_again_only_to_predict(tmp_path):
    X = np.random.default_rng(0).normal(size=(100, 3))
    options = {"plugins": [Linear], "space": {"phase_activation": "linear"}, "out": tmp_path}
    run = photonas.search(photonas.Dataset(X, X[:, 0] > 0), **options, **TINY, **QUIET)
    assert photonas.load(tmp_path).genome == run.genome
    with pytest.raises(photonas.InputError, match=r"encoder 'linear'.*plugins="):
        photonas.load(tmp_path).predict(X)
    loaded = photonas.load(tmp_path, plugins=[Linear()])
    np.testing.assert_array_equal(loaded.predict_proba(X), run.predict_proba(X))
