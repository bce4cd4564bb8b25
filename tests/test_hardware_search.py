"""A search under a device's limits and noise."""

import json
import shutil

import pytest
from helpers import DIGITS_GENOME, QUIET, TINY, assert_same_run
from optuna.trial import TrialState
from test_stored_runs import OPTIONS, SPACE, STORED, flowers

import photonas
from photonas import CircuitDescription, Estimate, InputError
from photonas.qpu import Qpu
from photonas.runs.run import snapshot

SMALL = TINY | QUIET | {"qpu": "ascella", "population": 8, "proxy_rows": 300}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return photonas.search(
        "digits", out=tmp_path_factory.mktemp("qpu"), pareto=True, max_seconds=0.3, **SMALL
    )


def test_the_winner_keeps_to_the_device_and_is_scored_under_its_noise(run):
    result = run.result
    assert result["modes"] <= 12
    assert 2 <= result["photons"] <= 6
    circuit = CircuitDescription(
        *(result[key] for key in ("inputs", "modes", "photons", "shots", "survival"))
    )
    assert snapshot(run).setup.qpu.backend.estimate(circuit).quantum_ms <= 300
    assert snapshot(run).noisy_predictor.candidate.noise == photonas.Noise(
        0.85, 0.02, result["shots"]
    )
    by_shots = dict(map(tuple, result["accuracy_by_shots"]))
    assert by_shots[result["shots"]] == result["test_accuracy"]
    assert by_shots[10] < result["ideal_test_accuracy"]


def test_a_candidate_over_the_limit_has_no_value(run):
    rejected = [trial for trial in run.study.trials if "rejected" in trial.user_attrs]
    assert rejected
    assert all(
        t.state == TrialState.PRUNED and t.values is None and not t.intermediate_values
        for t in rejected
    )
    assert all(trial.values[1] <= 300 for trial in run.study.trials if trial.values)


def test_the_front_is_optunas_and_a_point_on_it_trains(run, tmp_path):
    points = {path: json.loads(path.read_text()) for path in (run.path / "front").iterdir()}
    best = [trial.params for trial in run.study.best_trials if "repeat_of" not in trial.user_attrs]
    assert sorted(map(str, points.values())) == sorted(map(str, best))
    path = min(points)
    trained = photonas.train(
        "digits", genome=path, qpu="ascella", out=tmp_path, final_epochs=1, **QUIET
    )
    assert trained.result["modes"] == points[path]["modes"]


def test_noise_repeats_when_a_search_is_extended(run, tmp_path):
    options = SMALL | {"out": tmp_path, "pareto": True, "max_seconds": 0.3}
    photonas.search("digits", **options | {"generations": 1})
    assert_same_run(photonas.search("digits", **options), run)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_seconds": 0.01}, r"The nearest takes at least 0\.05\d+ s"),
        ({"max_cost": 0.1}, "costs €0.30"),
        ({"budget": 100}, r"360 test samples.* costs up to €110\.\d\d, over the budget of €100"),
        ({"budget": 100, "test_fraction": 0}, "there is none"),
        ({"budget": 100, "qpu": "ascella-paper"}, "has no price"),
        ({"budget": 100, "qpu": None}, "Name one with --qpu"),
        ({"budget": 1e9, "preset": "paper", "max_seconds": 1e6}, "a job is cut at 300 s"),
        ({"space": {"modes": [16, 20]}}, "16 modes and 2 photons do not fit ascella"),
        ({"preset": "paper"}, "No candidate meets the limits"),
    ],
)
def test_limits_that_nothing_can_meet_are_refused_before_training(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        photonas.search("digits", out=tmp_path / "run", **SMALL | options)
    assert not (tmp_path / "run").exists()


def test_a_budget_bounds_the_price_of_the_test_set(tmp_path):
    options = SMALL | {"out": tmp_path, "population": 4, "generations": 1}
    kept = photonas.search("digits", budget=115, **options)
    assert photonas.estimate(kept)["total_cost_eur"] <= 115
    assert photonas.estimate(kept, shots=1000)["total_cost_eur"] > 115
    with pytest.raises(InputError, match="the option budget has changed"):
        photonas.search("digits", budget=200, **options)


def test_a_search_on_belenos_goes_on_under_its_new_readings(tmp_path):
    """Format 1 recorded the profile as below."""
    folder = shutil.copytree(STORED / "format-1" / "run", tmp_path / "run")
    old = (folder / "run.json").read_text().replace("ascella", "belenos")
    sizes = "modes=12, photons=6, clock_mhz=4.0", "modes=24, photons=12, clock_mhz=3.0"
    (folder / "run.json").write_text(old.replace(*sizes))
    options = OPTIONS | QUIET | {"qpu": "belenos", "generations": 3, "space": SPACE}
    assert len(photonas.search(flowers(), out=folder, **options).study.trials) == 12


def test_shots_are_cut_to_keep_the_limit():
    class Slow:
        def estimate(self, circuit):
            return Estimate(True, 0, 0, circuit.shots / circuit.survival, 0)

    device = Qpu("slow", Slow, max_seconds=1)
    assert [device.most_shots(CircuitDescription(3, 4, 2, 1000, s)) for s in (1, 0.75, 1e-4)] == [
        1000,
        750,
        0,
    ]


def test_the_paper_preset_keeps_its_genes_under_a_device(tmp_path):
    run = photonas.search(
        "digits", out=tmp_path, preset="paper", qpu="ascella-paper", **TINY, **QUIET
    )
    assert run.genome.keys() == DIGITS_GENOME.keys()
