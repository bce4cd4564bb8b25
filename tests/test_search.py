"""The coordinator, through the Python interface."""

import json
import math
import shutil

import numpy as np
import optuna
import pytest
import torch
from helpers import DIGITS_GENOME, QUIET, TINY, assert_same_run
from optuna.trial import TrialState
from scipy.stats import binomtest
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import photonas
from photonas import Dataset, InputError, PhotonasError, Score
from photonas.runs.run import snapshot

DIGITS = load_digits()
X, X_TEST, Y, Y_TEST = train_test_split(
    DIGITS.images, DIGITS.target, test_size=0.2, stratify=DIGITS.target, random_state=0
)


def search(out, data="digits", **options):
    return photonas.search(data, out=out, **TINY | QUIET | options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def copied(digits_run, tmp_path):
    return shutil.copytree(digits_run.path, tmp_path / "run")


class Scoring:
    """A plugin whose proxy scores by a function of the genome, and keeps what it was asked."""

    def __init__(self, function):
        self.function, self.asked = function, []

    def score(self, candidates, train, validation, trainer):
        self.asked += candidates
        self.rows = train, validation
        return [Score(self.function(genome)) for genome in candidates]

    @photonas.hookimpl
    def photonas_fitness_proxies(self):
        return {"scoring": self}

    @property
    def options(self):
        return {"plugins": [self], "proxy": "scoring", "final_epochs": 1}


def test_the_result_is_the_saved_models(digits_run):
    run = photonas.load(digits_run.path)
    result = json.loads((run.path / "result.json").read_text())
    right = int((run.predict(X_TEST) == Y_TEST).sum())
    assert (result["test_accuracy"], result["test_size"]) == (right / 360, 360)
    assert result["test_interval"] == pytest.approx(
        binomtest(right, 360).proportion_ci(method="wilson")
    )
    assert result["genome"] == run.genome == run.study.best_params
    assert result["fitness"] == run.study.best_value
    with torch.no_grad():
        plain = run.model(torch.tensor(X_TEST)).softmax(1)
    np.testing.assert_allclose(run.predict_proba(X_TEST), plain, atol=1e-4)
    assert not (run.path / ".work").exists()


def test_trials_have_their_place_and_their_curve(digits_run):
    trials = digits_run.study.trials
    assert [(t.user_attrs["generation"], t.user_attrs["slot"]) for t in trials] == [
        divmod(n, 4) for n in range(8)
    ]
    assert all(
        t.value == t.intermediate_values[t.last_step] and t.user_attrs["parameters"] for t in trials
    )
    sampler = photonas.load(digits_run.path).study.sampler
    assert (type(sampler), sampler.population, sampler.seed) == (photonas.GroupedGASampler, 4, 0)


def test_the_paper_preset_has_the_papers_budgets_and_trains_a_repeat_once(tmp_path):
    proxy = Scoring(lambda genome: genome["lr"])
    run = photonas.search("digits", out=tmp_path, preset="paper", **QUIET, **proxy.options)
    assert (len(run.study.trials), snapshot(run).plan.proxy_epochs, *map(len, proxy.rows)) == (
        600,
        5,
        1000,
        437,
    )
    assert (run.result["modes"], run.result["photons"]) == (9, 5)
    candidates = [snapshot(run).setup.candidate(genome).key for genome in proxy.asked]
    repeats = [trial for trial in run.study.trials if "repeat_of" in trial.user_attrs]
    assert len(set(candidates)) == len(candidates) == 600 - len(repeats) <= 600 - 2 * 29

    # The coordinator adds nothing to the sampler, and neither may ever change under this preset.
    study = optuna.create_study(
        sampler=photonas.GroupedGASampler(photonas.PAPER_SPACE, seed=0), direction="maximize"
    )
    study.optimize(lambda trial: photonas.PAPER_SPACE.suggest(trial)["lr"], n_trials=600)
    assert [trial.params for trial in study.trials] == [trial.params for trial in run.study.trials]
    assert " ".join(map(str, study.trials[-1].params.values())) == (
        "16 3 16 tanh True 0.2 sigmoid 0.5 False 32 3 32 relu True 0.3 0.0005 constant 0.0001 1.0"
    )


@pytest.mark.parametrize("sampler", ["ga", "tpe", "nsga2", "random"])
def test_an_extended_search_equals_an_uninterrupted_one(sampler, tmp_path):
    options = {
        "sampler": sampler,
        **Scoring(lambda genome: genome["lr"] * genome["clf_width"]).options,
    }
    search(tmp_path / "extended", generations=2, **options)
    extended, whole = (
        search(tmp_path / name, generations=5, **options) for name in ("extended", "whole")
    )
    assert len(whole.study.trials) == 20
    assert_same_run(extended, whole)


@pytest.mark.parametrize("share", [0, 0.3, 0.7, 0.999])
def test_a_journal_cut_anywhere_resumes_to_the_same_run(digits_run, copied, share):
    journal = copied / "study.log"
    journal.write_bytes(journal.read_bytes()[: int(share * journal.stat().st_size)])
    (copied / "result.json").unlink()
    assert photonas.load(copied).model is None
    assert_same_run(search(copied), digits_run)


def test_scrambled_test_labels_change_no_genome_and_no_weight(digits_run, tmp_path):
    scrambled = search(
        tmp_path, Dataset(X, Y, X_TEST, np.random.default_rng(0).permutation(Y_TEST))
    )
    assert_same_run(scrambled, digits_run)
    assert scrambled.result["test_accuracy"] < 0.2 < digits_run.result["test_accuracy"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed has changed. It was 0 and is now 1"),
        ({"data": Dataset(X[1:], Y[1:])}, "the data has changed"),
        ({"space": {"lr": [0.1]}}, "gene lr has changed"),
        ({"population": 5}, "population has changed"),
        ({"generations": 1}, "2 generations already"),
    ],
)
def test_a_changed_run_is_refused_and_stays_intact(copied, change, named):
    before = contents(copied)
    with pytest.raises(InputError, match=named):
        search(copied, **change)
    assert contents(copied) == before


def test_a_finished_run_is_left_alone(copied):
    before = contents(copied)
    search(copied)
    assert contents(copied) == before


def test_a_folder_of_other_files_is_not_taken_over(tmp_path):
    (tmp_path / "result.json").write_text("mine")
    with pytest.raises(InputError, match="not a photonas run"):
        search(tmp_path)
    assert contents(tmp_path) == {"result.json": b"mine"}


def test_a_nan_fails_alone(tmp_path):
    space = {"lr": [0.01, 1e30], "grad_clip": None, "lr_schedule": "constant"}
    run = search(tmp_path, space=space, preset="paper", population=6)
    states = {(trial.params["lr"], trial.state) for trial in run.study.trials}
    assert states == {(0.01, TrialState.COMPLETE), (1e30, TrialState.FAIL)}


def test_candidates_that_always_give_nan_end_the_study(tmp_path):
    proxy = Scoring(lambda genome: math.nan)
    with pytest.raises(PhotonasError, match=r"Every candidate.*NaN"):
        search(tmp_path, generations=1000, **proxy.options)
    assert len(proxy.asked) == 4


def test_a_database_receives_the_study_beside_others(digits_run, copied, tmp_path):
    url = f"sqlite:///{tmp_path}/studies.db"
    runs = search(copied, storage=url), search(tmp_path / "second", storage=url, seed=1)
    for run in runs:
        stored = optuna.load_study(study_name=run.study.study_name, storage=url)
        assert [(t.params, t.value, t.user_attrs) for t in stored.trials] == [
            (t.params, t.value, t.user_attrs) for t in run.study.trials
        ]


def test_a_known_genome_starts_the_search(tmp_path):
    run = search(tmp_path, preset="paper", initial=[DIGITS_GENOME], generations=1)
    assert run.study.trials[0].params == DIGITS_GENOME


def test_merlin_trains_the_same_model(tmp_path):
    data, genome = Dataset(X[:160], Y[:160], X_TEST, Y_TEST), DIGITS_GENOME | {"lr": 1e-3}
    native, merlin = (
        photonas.train(
            data, genome=genome, out=tmp_path / name, simulator=name, final_epochs=1, **QUIET
        )
        for name in ("native", "merlin")
    )
    assert type(merlin.model.network.circuit.merlin).__module__.startswith("merlin")
    assert merlin.result["fitness"] is None
    assert merlin.result["survival"] == pytest.approx(native.result["survival"], rel=0.01)
    assert snapshot(merlin).outcome.train_loss == pytest.approx(
        snapshot(native).outcome.train_loss, rel=1e-3
    )


def test_the_objective_gives_the_searchs_fitness(tmp_path):
    run = search(tmp_path, preset="paper")
    sampler = photonas.GroupedGASampler(photonas.PAPER_SPACE, population=4, seed=0)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    study.optimize(photonas.objective("digits", proxy_epochs=2), n_trials=8)
    assert [(t.params, t.value) for t in study.trials] == [
        (t.params, t.value) for t in run.study.trials
    ]
