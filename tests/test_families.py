"""Families and metrics that plugins bring, and the built-in family without a circuit."""

import numpy as np
import pytest
import torch
from helpers import QUIET, TINY, assert_same_run, refused, slow
from sklearn.datasets import load_iris
from sklearn.metrics import cohen_kappa_score

import photonas
from photonas import Gene, InputError, SearchSpace
from photonas.export import export
from photonas.runs.run import snapshot
from photonas.testing import check_family, check_metric

X, Y = load_iris(return_X_y=True)
IRIS = photonas.Dataset(X, Y)


def ridge(slope=1.0):
    """Made in a function, so that it reaches the workers as code."""

    class Ridge(photonas.Family):
        @classmethod
        def space(cls, problem):
            return SearchSpace(
                [Gene("penalty", "fit", [0.1, 10.0, 1e3]), Gene("power", "map", [1, 2])]
            )

        def features(self, rows):
            powers = [rows.X.astype(float) ** n for n in range(self.genome["power"] + 1)]
            return np.hstack(powers)

        def fit(self, rows, seed):
            A = self.features(rows)
            gram = A.T @ A + self.genome["penalty"] * np.eye(A.shape[1])
            return {"w": np.linalg.solve(gram, A.T @ self.task.ideal_outputs(rows.y))}

        def predict(self, weights, rows):
            return slope * self.features(rows) @ weights["w"]

    return Ridge


def waves():
    class Net(torch.nn.Module):
        """With dropout, a complex weight and a float64 one, none of which is fused."""

        def __init__(self, inputs, width, outputs):
            super().__init__()
            self.turn = torch.nn.Parameter(torch.randn(inputs, width, dtype=torch.complex64))
            self.drop, self.out = torch.nn.Dropout(0.1), torch.nn.Linear(width, outputs).double()

        def forward(self, samples, components):
            return self.out(self.drop((samples.cfloat() @ self.turn).real.tanh()).double())

    class Waves(photonas.NetworkFamily):
        @classmethod
        def space(cls, problem):
            return SearchSpace(
                [Gene("width", "shape", [8, 32]), Gene("lr", "training", [0.01, 0.03])]
            )

        def build(self):
            return Net(self.shape.sample[0], self.genome["width"], self.task.outputs)

    return Waves


def offering(**families):
    class Plugin:
        @photonas.hookimpl
        def photonas_families(self):
            return families

        @photonas.hookimpl
        def photonas_metrics(self):
            return {"kappa": photonas.Metric(cohen_kappa_score)}

    return [Plugin]


def search(out, family, **options):
    budget = {"population": 4, "generations": 2, "proxy_epochs": 5, "final_epochs": 20}
    options = budget | QUIET | {"family": "mine", "plugins": offering(mine=family)} | options
    return photonas.search(IRIS, out=out, **options)


@pytest.mark.parametrize("make", [slow(ridge), waves])
def test_a_plugins_family_conforms_and_works_on_workers(make, tmp_path):
    check_family(make())
    here, far = search(tmp_path / "here", make()), search(tmp_path / "far", make(), workers=2)
    assert_same_run(here, far)
    assert here.result["test_accuracy"] > 0.8 and here.result["modes"] is None
    loaded = photonas.load(far.path, plugins=offering(mine=make()))
    np.testing.assert_array_equal(loaded.predict_proba(X), here.predict_proba(X))
    page = photonas.write_report(loaded).read_text("utf-8")
    assert make().__name__ in page and "has no circuit" in page
    with pytest.raises(InputError, match=r"Unknown family 'mine'.*plugins="):
        photonas.load(far.path).predict(X)


class Sizes:
    """A proxy that looks at each untrained network."""

    @photonas.hookimpl
    def photonas_fitness_proxies(self):
        return {"size": self}

    def score(self, candidates, train, validation, trainer):
        return trainer.measure(
            lambda network, *_: sum(map(torch.numel, network.parameters())), candidates, train[:8]
        )


def test_a_proxy_can_measure_untrained_networks(tmp_path):
    run = photonas.search("digits", proxy="size", plugins=[Sizes], out=tmp_path, **TINY, **QUIET)
    assert run.result["fitness"] == run.result["parameters"]


def test_a_family_without_epochs_is_fitted_once_and_says_what_it_lacks(tmp_path):
    run = search(tmp_path / "run", ridge())
    assert run.result["final_epochs"] == 1 == len(snapshot(run).outcome.curve)
    for words, call in {
        "has none": lambda: photonas.analyze(run, progress=False),
        "has no circuit": lambda: export(run, "merlin", tmp_path / "out"),
        "no torch module": lambda: run.model,
        "no circuit that ascella": lambda: search(tmp_path / "b", ridge(), qpu="ascella"),
        "untrained network": lambda: photonas.search(
            "digits", family="rbf", proxy="size", plugins=[Sizes], out=tmp_path / "c", **QUIET
        ),
        "Unknown gene 'lr'": lambda: search(tmp_path / "d", ridge(), space={"lr": [0.1]}),
    }.items():
        with pytest.raises(InputError, match=words):
            call()


def test_a_family_whose_code_has_changed_is_refused(tmp_path):
    search(tmp_path, ridge())
    with pytest.raises(InputError, match="family 'mine' has changed"):
        photonas.load(tmp_path, plugins=offering(mine=ridge(-1.0))).predict(X)
    with pytest.raises(InputError, match="family 'mine' has changed"):
        search(tmp_path, ridge(-1.0))


def test_faulty_families_and_metrics_are_named(tmp_path):
    class Unseeded(ridge()):
        def fit(self, rows, seed):
            return {"w": super().fit(rows, seed)["w"] + np.random.default_rng().normal(0, 0.01)}

    class Cheating(ridge()):
        def predict(self, weights, rows):
            return self.task.ideal_outputs(rows.y)

    class Flat(ridge()):
        def predict(self, weights, rows):
            return super().predict(weights, rows)[:, 0]

    class Unfinished(photonas.Family):
        pass

    for family, words in (Unseeded, "same seed"), (Cheating, "its target"), (Flat, "shape"):
        with pytest.raises(AssertionError, match=words):
            check_family(family)
    for family, words in (Unfinished, "lacks the method"), (dict, "must be a subclass"):
        with pytest.raises(InputError, match=words):
            search(tmp_path, family)
    with pytest.raises(AssertionError, match="higher_is_better"):
        check_metric(photonas.Metric(cohen_kappa_score, higher_is_better=False))


def test_a_plugins_metric_is_the_fitness_and_the_headline(tmp_path):
    run = search(tmp_path, ridge(), metric="kappa", report=True)
    stored = np.loadtxt(tmp_path / "test_predictions.csv", delimiter=",", skiprows=1)
    kappa = cohen_kappa_score(stored[:, 1], stored[:, 2])
    assert run.result["test_score"] == run.result["test_metrics"]["kappa"] == kappa
    assert run.study.metric_names == ["validation kappa"] and run.result["constant_score"] == 0
    assert "Test kappa" in (tmp_path / "report.html").read_text("utf-8")


def test_the_classical_family(tmp_path):
    options = QUIET | TINY | {"final_epochs": 20, "report": True}
    run = photonas.search(IRIS, family="classical", out=tmp_path / "run", **options)
    assert run.result["family"] == "classical" and run.result["test_accuracy"] > 0.85
    assert not any(isinstance(each, photonas.PhotonicLayer) for each in run.model.modules())
    assert not any(name.startswith("phase") for name in run.genome)
    assert list(photonas.analyze(run, data=IRIS, workers=0, progress=False)) == ["proxy"]
    assert "has no circuit" in refused("estimate", run.path)
    assert "Did you mean 'classical'" in refused(
        "search", "digits", "--family=clasical", "--workers=0"
    )
