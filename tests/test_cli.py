import json
import subprocess
import sys

import pytest
from helpers import DIGITS_GENOME, TINY, assert_same_run, flags, photonas_cli, refused

import photonas
from photonas.runs.run import snapshot


@pytest.mark.slow
def test_two_workers_give_the_run_of_none(digits_run, tmp_path):
    done = photonas_cli("search", "digits", "--workers=2", *flags(**TINY), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "generation 2/2, best fitness" in done.stderr
    assert done.stdout.startswith(
        f"Test accuracy: {digits_run.result['test_accuracy']:.4f} (95% interval"
    )
    assert_same_run(photonas.load(tmp_path / "runs" / "digits"), digits_run)
    assert (tmp_path / "runs" / "digits" / "report.html").exists()


def test_a_script_needs_no_main_guard_and_only_workers_import_torch(digits_run, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import sys, photonas
print("started")
photonas.search("digits", out="run", workers=1, report=False, **{TINY})
print(sorted({{"torch", "merlin", "perceval"}} & set(sys.modules)))
""")
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "started\n[]\n", done.stderr
    assert_same_run(photonas.load(tmp_path / "run"), digits_run)


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "photonas", "--help"],
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "search" in done.stdout
    assert "click" in imported
    assert not imported & {"torch", "numpy", "optuna", "pydantic"}


def test_a_config_file_gives_options_and_changes_the_space(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "search.toml").write_text("""
data = "digits"
preset = "paper"
population = 9
generations = 1
final-epochs = 1
workers = 0
report = false

[space]
clf_width = [24, 512]
grad_clip = "none"
uploads = [2]
""")
    run = photonas.search(config="search.toml", population=3)
    assert len(run.study.trials) == 3
    assert {trial.params["clf_width"] for trial in run.study.trials} <= {24, 512}
    assert (run.genome["grad_clip"], run.model.network.circuit.circuit.uploads) == (None, 2)


@pytest.mark.parametrize(
    ("arguments", "config", "words"),
    [
        (["digitz"], "", ["'digitz'", "digits", "fashion-mnist"]),
        (["digits", "--generatoins=3"], "", ["--generatoins", "--generations", "--seed"]),
        (["digits", "--proxy=shrot"], "", ["'shrot'", "short-training"]),
        (["digits", "--qpu=asella"], "", ["'asella'", "ascella-paper"]),
        (["digits", "--sampler=gaa"], "", ["'gaa'", "'tpe'"]),
        (["digits", "--population=0"], "", ["'population' cannot be 0"]),
        (["digits", "--storage=nonsense"], "", ["database URL"]),
        (["digits", "--max-seconds=1"], "", ["--qpu"]),
        (["digits", "--proxy-rows=5000"], "", ["1,437 training rows"]),
        ([], "", ["Name the data"]),
        (["digits"], "populaton = 3", ["'populaton'", "generations"]),
        (["digits"], "population = ", ["search.toml", "line 1"]),
        (["digits"], "space.clf_widht = [3]", ["'clf_widht'", "clf_width", "batch_size"]),
        (["digits"], "space.lr = [0.1, -1]", ["'lr' cannot be -1"]),
        (["digits"], "space.clf_activation = ['rleu']", ["'rleu'", "'relu'"]),
        (["digits"], "space.phase_activation = ['tan']", ["'tan'", "sigmoid"]),
        (
            ["digits", "--simulator=merlin"],
            "space = {inputs = 25, photons = 13}",
            ["26 modes", "GB of memory"],
        ),
        (
            ["digits", "--workers=0"],
            "space = {inputs = [8, 31], photons = 'none'}",
            ["32 modes", "GB of memory"],
        ),
    ],
)
def test_wrong_input_gets_one_message_and_no_folder(
    arguments, config, words, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "search.toml").write_text(config + "\n")
    message = refused("search", *arguments, "--workers=0", "--config=search.toml")
    assert all(word in message for word in words), message
    assert message.count("Error") == 1
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("genome", "words"),
    [
        (json.dumps({"lr": -0.1}), "'lr' cannot be -0.1"),
        (json.dumps(DIGITS_GENOME | {"lrr": 1}), "Unknown gene 'lrr'"),
        ("[1]", "not a JSON object"),
        ("{", "genome.json is damaged"),
    ],
)
def test_a_wrong_genome_is_refused(genome, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "genome.json").write_text(genome)
    assert words in refused("train", "digits", "--genome=genome.json", "--workers=0")


def test_training_a_runs_winner_gives_its_model(digits_run, tmp_path):
    genome = digits_run.path / "result.json"
    done = photonas_cli("train", "digits", "--no-report", *flags(genome=genome, out=tmp_path))
    assert done.returncode == 0, done.stderr
    assert (
        snapshot(photonas.load(tmp_path)).outcome.train_loss
        == snapshot(digits_run).outcome.train_loss
    )
