import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DIGITS_GENOME, MNIST_GENOME, QUIET, refused
from report_runs import CLASSES, FILE, HERE, OPTIONS, analysed, copy
from scipy import stats
from sklearn.datasets import make_circles
from trainings import METRICS, problem

import photonas
from photonas import analyze
from photonas.cli import main
from photonas.data.samples import Samples, Shape
from photonas.data.splitter import Splitter
from photonas.evaluation import controls, store, svm
from photonas.evaluation.analysis import Analysis
from photonas.evaluation.runner import reopen
from photonas.execution.dispatcher import Dispatcher
from photonas.networks.network import count_parameters
from photonas.progress import Progress
from photonas.runs.journal import open_journal
from photonas.runs.run import snapshot
from photonas.tasks.classification import Classification


@pytest.fixture
def folder(tmp_path_factory, tmp_path):
    return copy(analysed(tmp_path_factory), tmp_path)


@pytest.fixture
def trained(monkeypatch):
    """The jobs that reach the dispatcher."""
    jobs, run = [], Dispatcher.run

    def noting(self, new, *arguments, **options):
        jobs.extend(new)
        return run(self, new, *arguments, **options)

    monkeypatch.setattr(Dispatcher, "run", noting)
    return jobs


def test_stored_results_need_no_data_and_no_training(folder, trained):
    results = analyze(folder, data="no-such-file.csv", **HERE)
    assert list(results) == ["proxy", "contribution", "baseline", "ladder"]
    assert not trained


def test_proxy(folder):
    result = analyze(folder, "proxy")["proxy"]
    curves = np.array(result["curves"])
    assert curves.shape == (24, 2 * OPTIONS["proxy_epochs"])
    assert len({json.dumps(genome) for genome in result["genomes"]}) == 24
    assert result["spearman"][4] == pytest.approx(stats.spearmanr(curves[:, 4], curves[:, -1])[0])
    passes = (np.minimum(result["pearson"], result["spearman"]) > 0.8).tolist()
    assert result["budget"] == passes.index(True) + 1
    assert result["setting"] == f"--proxy-epochs {result['budget']}"


def test_contribution_describes_the_saved_models_circuit(digits_run, tmp_path):
    import torch
    from scipy.spatial.distance import pdist

    run = photonas.load(copy(digits_run.path, tmp_path))
    result = analyze(run, "contribution", **HERE)["contribution"]
    seen, network = [], run.model.network
    network.circuit.register_forward_hook(lambda module, phases, out: seen.append(out.numpy()))
    with reopen(snapshot(run), Progress(False), workers=0) as session, torch.no_grad():
        test = session.parts.test
        network(torch.from_numpy(test.X), torch.from_numpy(test.components))
        means = [seen[0][test.y == digit].mean(0) for digit in range(10)]
    assert result["class_cosine_mean"] == pytest.approx(1 - pdist(means, "cosine").mean(), abs=1e-5)
    assert sum(result["input_cosine_counts"]) == 360
    assert 0 < result["cka"] < 1


def test_baseline(folder):
    run, result = photonas.load(folder), analyze(folder, "baseline")["baseline"]
    models = result["models"]
    hybrid = models["hybrid"]
    assert list(models) == [
        "hybrid",
        "classical",
        "searched",
        "frozen",
        "distinguishable",
        "svm",
        "boosting",
    ]
    assert hybrid["scores"][0] == pytest.approx(run.result["test_accuracy"])
    assert hybrid["curves"][0] == snapshot(run).outcome.curve != hybrid["curves"][1]
    assert models["classical"]["parameters"] == pytest.approx(hybrid["parameters"], rel=0.01)
    assert (
        hybrid["parameters"] - models["frozen"]["parameters"]
        == 2 * snapshot(run).candidate.circuit.block_phases
    )
    assert models["distinguishable"]["genome"].keys() == run.genome.keys()
    assert models["searched"]["genome"]["middle_activation"] in ("silu", "sine")
    assert models["distinguishable"]["curves"] != hybrid["curves"]
    for model in list(models.values())[1:]:
        assert model["difference"] == pytest.approx(hybrid["score"] - model["score"])
        assert model["interval"][0] < model["difference"] < model["interval"][1]
    assert len(open_journal(folder / "analysis" / "searched.log").get_all_trials(0)) == len(
        run.study.trials
    )


def test_ladder(folder):
    models = analyze(folder, "ladder")["ladder"]["models"]
    assert list(models) == ["circuit-alone", "with-mlp", "with-front-end", "hybrid", "searched"]
    sizes = [model["parameters"] for model in models.values()][:4]
    assert sizes == sorted(set(sizes))
    assert models["searched"]["score"] == photonas.load(folder).result["test_accuracy"]


def test_an_interrupted_analysis_resumes_to_the_same_result(folder, trained, monkeypatch):
    before = analyze(folder, "baseline")["baseline"]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Analysis, "scores", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        analyze(folder, "baseline", seeds=len(before["seeds"]) + 1, **HERE)
    assert {job.seed for job in trained} == {len(before["seeds"])}  # only the new seed
    assert analyze(folder, "baseline")["baseline"] == before
    trained.clear()
    more = analyze(folder, "baseline", seeds=len(before["seeds"]) + 1, **HERE)["baseline"]
    assert not trained
    assert more["models"]["frozen"]["curves"][:-1] == before["models"]["frozen"]["curves"]


def test_an_extended_search_outdates_what_it_changes(folder, tmp_path_factory):
    old = photonas.load(folder)
    genome = old.genome
    options = OPTIONS | {"generations": 5}
    run = photonas.search(analysed(tmp_path_factory).parent / FILE, out=folder, **options)
    assert store.current(snapshot(run), "proxy")
    assert (
        store.current(snapshot(run), "baseline") is None
    )  # its classical search had the smaller budget
    assert (store.current(snapshot(run), "contribution") is None) == (run.genome != genome)
    result = analyze(old, "baseline", **HERE)["baseline"]
    assert result["models"]["hybrid"]["curves"][0] == snapshot(run).outcome.curve
    assert len(open_journal(folder / "analysis" / "searched.log").get_all_trials(0)) == 20


def test_a_damaged_result_is_computed_again(folder):
    before = analyze(folder, "ladder")
    for path in [
        folder / "analysis" / "ladder.json",
        *(folder / "analysis" / "predictions").iterdir(),
    ]:
        path.write_bytes(path.read_bytes()[:40])
    assert analyze(folder, "ladder", **HERE) == before


def test_a_trained_run_with_data_in_memory(tmp_path):
    data = photonas.Dataset(*make_circles(90, noise=0.05, factor=0.4, random_state=0))
    run = photonas.train(
        data, genome=DIGITS_GENOME, out=tmp_path / "run", final_epochs=2, preset="paper", **QUIET
    )
    with pytest.raises(photonas.InputError, match="in memory"):
        analyze(run, "baseline", **HERE)
    results = analyze(run, ["baseline", "proxy"], data=data, **HERE)
    assert np.shape(results["proxy"]["curves"]) == (24, 20)
    assert "searched" not in results["baseline"]["models"]
    assert results["baseline"]["models"]["svm"]["score"] == 1


def test_without_test_rows(tmp_path, tmp_path_factory):
    data = analysed(tmp_path_factory).parent / FILE
    run = photonas.train(
        data, genome=DIGITS_GENOME, out=tmp_path / "run", final_epochs=1, test_fraction=0, **QUIET
    )
    assert "no test rows" in refused("analyze", run.path, "ladder")
    result = analyze(run, "contribution", **HERE)["contribution"]
    assert (result["split"], result["classes"]) == ("validation", sorted(CLASSES))


@pytest.mark.parametrize(
    "genome, shape, classes",
    [
        (DIGITS_GENOME, Shape((8, 8, 1), 8), 10),
        (MNIST_GENOME | {"inputs": 16}, Shape((28, 28, 1), 16), 10),
        (
            DIGITS_GENOME | {"clf_width": 256, "clf_depth": 2, "q_output_size": None},
            Shape((4,), 4),
            2,
        ),
        (DIGITS_GENOME | {"clf_depth": 1, "inputs": 3}, Shape((3,), 3), 30),
    ],
)
def test_the_classical_model_has_the_hybrids_size_within_one_percent(genome, shape, classes):
    posed = problem(shape, Classification(range(classes)))
    hybrid = photonas.Hybrid(genome, posed)
    size = count_parameters(hybrid.build())
    classical = controls.matched_classical(hybrid, size, posed).build()
    assert not any(isinstance(module, photonas.PhotonicLayer) for module in classical.modules())
    assert count_parameters(classical) == pytest.approx(size, rel=0.01)


def test_the_svm_is_tuned_without_the_test_rows_and_subsampled_when_large(monkeypatch):
    X, y = make_circles(400, noise=0.1, factor=0.5, random_state=0)
    samples = Samples("train", Shape((2,), 2), X.astype("f"), X.astype("f"), y)
    monkeypatch.setattr(svm, "MOST_ROWS", 200)
    fit, flipped = (
        svm.fit(
            samples.rows[:300],
            Splitter(y[:300]),
            test.rows[300:],
            Classification([0, 1]),
            METRICS["accuracy"],
            0,
        )
        for test in (samples, replace(samples, y=1 - y))
    )
    assert fit.notes == flipped.notes and fit.notes["rows"] == 200
    assert (fit.predictions.values == flipped.predictions.values).all()
    assert (fit.predictions.values == y[300:]).mean() > 0.9


def test_the_svm_keeps_more_rows_where_few_are_support_vectors(monkeypatch):
    monkeypatch.setattr(svm, "TUNING_ROWS", 200)
    monkeypatch.setattr(svm, "MOST_WORK", 3e8)

    def rows_used(noise):
        X, y = make_circles(1500, noise=noise, factor=0.5, random_state=0)
        rows = Samples("train", Shape((2,), 2), X.astype("f"), X.astype("f"), y).rows
        task, metric = Classification([0, 1]), METRICS["accuracy"]
        return svm.fit(rows, Splitter(y), rows[:10], task, metric, 0).notes["rows"]

    assert 1000 < rows_used(noise=1.0) < rows_used(noise=0.02) == 1500


def test_the_command(folder):
    done = CliRunner().invoke(
        main, ["analyze", str(folder), "baseline", "--no-report"], catch_exceptions=False
    )
    assert done.stdout.startswith("baseline: The circuit")
    assert "Distinguishable photons" in done.stdout
    done = CliRunner().invoke(
        main, ["analyze", str(folder), "--json", "--no-report"], catch_exceptions=False
    )
    assert json.loads(done.stdout) == analyze(folder)


def test_bad_input(folder, tmp_path):
    assert "Did you mean 'baseline'" in refused("analyze", folder, "baselines")
    assert "seeds" in refused("analyze", folder, "--seeds=2")
    assert "is not a photonas run" in refused("analyze", tmp_path)
    assert "has changed" in refused("analyze", folder, "--seeds=9", "--data=digits", "--workers=0")
    (folder / "model.safetensors").write_bytes(b"cut")
    assert "model.safetensors is damaged" in refused("analyze", folder, "--seeds=9")
    (folder / "result.json").unlink()
    assert "no trained model yet" in refused("analyze", folder)
