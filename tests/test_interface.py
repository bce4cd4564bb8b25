"""What a notebook's user meets: signatures, help, a run's display and cells that are run again."""

import inspect

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DIGITS_GENOME, QUIET, TINY, flags
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell
from sklearn.datasets import load_iris

import photonas
from photonas.cli import main
from photonas.options import ALL
from photonas.settings import Settings

IRIS = photonas.Dataset(*load_iris(return_X_y=True))


@pytest.mark.parametrize("name", ["search", "train", "evaluate", "objective"])
def test_each_keyword_is_in_the_signature_and_in_the_help(name):
    function = getattr(photonas, name)
    parameters = inspect.signature(function).parameters
    assert "seed" in parameters and "options" not in parameters
    assert all(f"\n    {each}: " in function.__doc__ for each in parameters)


def test_search_shows_every_setting_with_its_default():
    shown = inspect.signature(photonas.search).parameters
    settings = Settings(data=None).model_dump()
    assert {name: each.default for name, each in shown.items()} == settings


def test_the_estimators_parameters_are_options_and_are_described():
    names = photonas.PhotoNASRegressor().get_params()
    assert names.keys() - ALL.keys() == {"random_state"}
    assert all(f"\n    {name}: " in inspect.getdoc(photonas.PhotoNASClassifier) for name in names)


def test_ipython_completes_keywords_and_nothing_private():
    shell = InteractiveShell(user_ns={"photonas": photonas})

    def offers(text):
        with provisionalcompleter():
            return {each.text for each in shell.Completer.completions(text, len(text))}

    assert "time_limit=" in offers("photonas.search('digits', time_l")
    assert {each.removeprefix(".") for each in offers("photonas.")} == set(photonas.__all__)


def test_a_run_shows_its_score(digits_run):
    assert digits_run.score == digits_run.result["test_score"]
    for shown in repr(digits_run), digits_run._repr_html_():
        assert "test accuracy" in shown and f"{digits_run.score:.4g}" in shown


def test_a_folders_name_stays_text_in_a_notebook(digits_run, tmp_path):
    (link := tmp_path / "<b>").symlink_to(digits_run.path)
    assert "<b>" not in photonas.load(link)._repr_html_()


def test_a_changed_option_gets_a_new_folder_and_each_call_finds_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changes = [{}, {"seed": 1}, {"generations": 1}, {"generations": 3}]
    runs = [photonas.search(IRIS, **TINY | change, **QUIET) for change in changes]
    results = [run.result for run in runs]
    assert [run.path.name for run in runs] == ["data", "data-2", "data-3", "data-4"]
    again = [photonas.search(IRIS, **TINY | change, **QUIET) for change in changes]
    assert [run.path for run in again] == [run.path for run in runs]
    assert [run.result for run in again] == results


def test_the_command_extends_its_run_in_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for generations in (1, 2):
        options = flags(**TINY | {"generations": generations}, workers=0)
        assert (
            CliRunner().invoke(main, ["search", "digits", "--no-report", *options]).exit_code == 0
        )
    [folder] = (tmp_path / "runs").iterdir()
    assert len(photonas.load(folder).study.trials) == 8


def test_a_changed_evaluation_gets_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick = {"family": "rbf", "population": 2, "generations": 1, "folds": 2} | QUIET
    first, second, third = (photonas.evaluate(IRIS, seed=seed, **quick) for seed in (0, 1, 0))
    assert first == third != second
    assert len(list((tmp_path / "runs").iterdir())) == 2


@pytest.mark.parametrize("genome", [{}, {"lr": 0.003}, {"modes": 6}, {"inputs": 3}])
def test_train_fills_in_the_genes_that_are_left_out(genome, tmp_path):
    run = photonas.train(IRIS, genome=genome, final_epochs=30, out=tmp_path, **QUIET)
    assert run.genome.items() >= genome.items() and run.result["photons"] == 2
    assert run.score > 0.8


def test_a_whole_genome_of_the_papers_gains_no_gene(tmp_path):
    run = photonas.train(IRIS, genome=DIGITS_GENOME, final_epochs=1, out=tmp_path, **QUIET)
    assert run.genome == DIGITS_GENOME


def test_an_array_in_place_of_a_tensor_gets_a_clear_error(digits_run):
    layer = photonas.PhotonicLayer(3)
    with pytest.raises(photonas.InputError, match="from_perceval"):
        photonas.PhotonicLayer(np.eye(3))
    twin = photonas.accelerate(layer.to_merlin())
    for module in layer, layer.survival, twin, digits_run.model:
        with pytest.raises(photonas.InputError, match=r"numpy.ndarray.*torch.as_tensor"):
            module(np.zeros((2, 3)))
