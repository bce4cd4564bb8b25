"""Device profiles, and what `photonas estimate` makes of them."""

import json
from dataclasses import replace

import numpy as np
import perceval as pcvl
import pytest
import torch
from click.testing import CliRunner
from helpers import DIGITS_GENOME, QUIET, refused
from scipy.stats import unitary_group

import photonas
from photonas.cli import main
from photonas.devices.estimate import estimate_run
from photonas.runs.run import snapshot
from photonas_builtin.profiles import BUILT_IN, from_figures, read_json, read_toml

OWN = {
    "modes": 8,
    "photons": 4,
    "clock_mhz": 5,
    "transmittance": 0.1,
    "hom": 0.9,
    "g2": 0.02,
    "phase_error": 0.01,
    "reconfiguration_ms": 10,
}
PERFORMANCE = {"Clock (MHz)": 5, "Transmittance (%)": 2.5, "HOM (%)": 75, "g2 (%)": 1}


def printed(*arguments):
    result = CliRunner().invoke(main, ["estimate", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def estimate(*arguments):
    return json.loads(printed(*arguments, "--json"), parse_constant=pytest.fail)


def toml(folder, figures):
    path = folder / "lab.toml"
    path.write_text(
        "".join(f"'{k}' = {v!r}\n" for k, v in figures.items() if v is not None).replace(
            "True", "true"
        )
    )
    return path


@pytest.mark.parametrize(
    ("inputs", "fits", "terms", "mean", "interval"),
    [
        (8, True, [65, 0, 0.6774, 0.8], 66.550, 2.468),
        (16, False, [129, 0, 16.5195, 0.8], 146.453, 5.762),
    ],
)
def test_table_ii_of_the_paper(inputs, fits, terms, mean, interval):
    ours = estimate("--inputs", inputs, "--qpu", "ascella-paper")
    assert [
        round(ours[f"{name}_ms"], 4) for name in ("prep", "propagation", "detection", "latency")
    ] == terms
    assert (ours["fits"], ours["modes"], ours["photons"]) == (fits, inputs + 1, inputs // 2 + 1)
    # The paper made 1,000 draws: three standard errors of their mean and of their deviation.
    assert ours["quantum_ms"] == pytest.approx(mean, abs=3 * interval / 1.96 / 1000**0.5)
    assert ours["quantum_ci95_ms"] == pytest.approx(interval, rel=3 / 2000**0.5)


def test_time_and_cloud_shots_match_perceval():
    unitary = pcvl.Unitary(pcvl.Matrix(unitary_group.rvs(5, random_state=0)))

    def outcomes(transmittance):
        processor = pcvl.Processor("SLOS", unitary, pcvl.NoiseModel(transmittance=transmittance))
        processor.min_detected_photons_filter(0)
        processor.with_input(pcvl.BasicState([1, 0, 1, 0, 1]))
        results = list(processor.probs(precision=0)["results"].items())
        return sum(p for state, p in results if list(state).count(1) == 3), sum(
            p for state, p in results if state.n
        )

    survival, (kept, billed) = outcomes(1)[0], outcomes(0.06)
    ours = BUILT_IN["ascella"].estimate(photonas.CircuitDescription(4, 5, 3, 500, survival))
    assert ours.detection_ms == pytest.approx(1000 * 500 / kept / 4e6)
    assert ours.cost_eur == pytest.approx(0.30 + 1e-6 * 500 * billed / kept)


def test_the_untrained_survival_is_that_of_random_circuits():
    torch.manual_seed(0)
    layers = (photonas.PhotonicLayer(4, depth=4) for _ in range(300))
    mean = np.mean([layer.survival(torch.zeros(4)).item() for layer in layers])
    ours = estimate("--inputs", 4)
    assert ours["survival"] == pytest.approx(mean, abs=0.025)
    assert any("random unitaries" in sentence for sentence in ours["assumptions"])


@pytest.mark.parametrize(("qpu", "largest"), [("ascella", 11), ("altair", 19), ("belenos", 23)])
def test_the_first_line_says_whether_it_fits(qpu, largest):
    assert printed("--inputs", largest, "--qpu", qpu).startswith(f"The circuit fits {qpu}")
    assert printed("--inputs", largest + 1, "--qpu", qpu).startswith("The circuit does not fit")
    assert not estimate("--inputs", largest, "--photons", largest, "--qpu", qpu)["fits"]
    assert not estimate("--inputs", 10_000, "--qpu", qpu)["fits"]


@pytest.mark.parametrize(
    ("photons", "low", "high"), [(1, 7, 10), (2, 13, 15), (3, 21, 31), (6, 46, 55)]
)
def test_the_clouds_wait_is_within_the_logged_range(photons, low, high):
    ours = estimate("--inputs", 11, "--photons", photons, "--qpu", "belenos")
    assert low < ours["setting_ms"] / 1000 < high
    assert any("gororoba-quantum" in sentence for sentence in ours["assumptions"])


def test_the_totals_are_for_all_samples_on_every_device():
    arguments = "--inputs", 11, "--photons", 2, "--samples", 1000, "--qpu", "belenos"
    ours = estimate(*arguments)
    assert ours == photonas.estimate(inputs=11, photons=2, samples=1000, qpu="belenos")
    assert ours["total_seconds"] == pytest.approx(ours["quantum_ms"] + 14_000)
    assert ours["total_cost_eur"] == pytest.approx(1000 * ours["cost_eur"])
    assert 1000 * 14 / 300 < ours["jobs"] < ours["total_cost_credits"] < 70
    table = printed(*arguments).split("\n\n")[1].splitlines()[2:]
    assert [line.split()[0] for line in table] == [each["qpu"] for each in ours["devices"]]
    assert {each["qpu"] for each in ours["devices"]} >= {*BUILT_IN, "ascella-paper"}
    assert f"{ours['total_seconds'] / 3600:.3g} hours" in table[0]
    assert "a circuit outlasts a job" in printed("--inputs", 8)


def test_a_profile_has_a_cloud_only_if_it_says_so(tmp_path):
    def totals(figures):
        qpu = toml(tmp_path, OWN | figures)
        ours = estimate("--inputs", 4, "--photons", 2, "--samples", 100, "--qpu", qpu)
        return ours["jobs"], round(ours["total_seconds"] - ours["chip_seconds"])

    assert totals({}) == (1, 0)
    assert totals({"setting_seconds": 2, "job_seconds": 50}) == (10, 400)
    assert totals({"base": "belenos", "setting_seconds": [1, 3], "job_seconds": 3600}) == (1, 300)


def test_electro_optic_shifters_change_only_the_reconfiguration():
    thermal, fast = (estimate("--inputs", 8, "--qpu", name) for name in ("ascella", "ascella-eo"))
    assert (thermal["prep_ms"], fast["prep_ms"]) == (50, 50e-6)
    assert fast["detection_ms"] == thermal["detection_ms"]


def test_a_run_is_estimated_on_ascella_with_its_own_survival(digits_run):
    ours, result = estimate(digits_run.path), digits_run.result
    assert (ours["qpu"], ours["survival"], ours["shots"]) == ("ascella", result["survival"], 1000)
    assert ours["detection_ms"] == pytest.approx(
        0.25 / 0.06 ** result["photons"] / result["survival"]
    )
    assert ours["classical_ms"] > 0 and ours["samples"] == result["test_size"]
    assert ours["total_ms"] == ours["quantum_ms"] + ours["classical_ms"]
    assert "Classical part" in printed(digits_run.path, "--shots", 10)
    assert "classical_ms" not in estimate_run(snapshot(digits_run), classical=False)


def test_a_run_keeps_its_own_profile(tmp_path):
    profile, genome = toml(tmp_path, OWN), DIGITS_GENOME | {"modes": 4, "photons": 2, "shots": 50}
    run = photonas.train(
        "digits", genome=genome, qpu=str(profile), final_epochs=1, out=tmp_path / "run", **QUIET
    )
    assert snapshot(run).noisy_predictor.candidate.noise == photonas.Noise(0.9, 0.01, 50)
    profile.unlink()
    ours = estimate(run.path)
    assert (ours["prep_ms"], ours["shots"], ours["cost_eur"]) == (10, 50, None)


def test_percevals_figures_are_percentages(tmp_path):
    path = tmp_path / "today.json"
    path.write_text(json.dumps(PERFORMANCE | {"base": "belenos", "Detector efficiencies": [0.9]}))
    expected = replace(BUILT_IN["belenos"], clock_mhz=5, transmittance=0.025, hom=0.75, g2=0.01)
    assert read_json(path) == expected
    alone = from_figures(PERFORMANCE | {"modes": 24, "photons": 12})
    assert alone == replace(expected, circuit_eur=None, shot_eur=None)
    assert "assumed, as for ascella: phase_error, reconfiguration_ms" in alone.source[1]


def test_a_file_saved_on_windows(tmp_path):
    path = toml(tmp_path, OWN)
    clean = read_toml(path)
    path.write_text(path.read_text().replace("_", "-"), "utf-8-sig", newline="\r\n")
    assert read_toml(path) == clean


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"hom": None}, "lacks 'hom'"),
        ({"transmittance": 6}, "6% is 0.06"),
        ({"transmittance": 0}, "'transmittance'"),
        ({"hom": "0,9"}, "'hom'"),
        ({"g2": -0.1}, "'g2'"),
        ({"phase_error": float("nan")}, "'phase_error'"),
        ({"reconfiguration_ms": float("inf")}, "'reconfiguration_ms'"),
        ({"clock_mhz": 4e6}, "'clock_mhz'"),
        ({"modes": 8.5}, "'modes'"),
        ({"photons": True}, "'photons'"),
        ({"photons": 9}, "'photons'"),
        ({"circuit_eur": 1}, "'shot_eur' is missing"),
        ({"transmitance": 0.1}, "Did you mean 'transmittance'"),
        ({"g2": None, "g2 (%)": 1, "hom (%)": 90}, "Did you mean 'HOM (%)'"),
        ({"HOM (%)": 90}, "'hom' is given twice"),
        ({"hom": None, "HOM (%)": 190}, "'HOM (%)'"),
        ({"base": ["ascella"]}, "'base'"),
        ({"setting_seconds": [8, -1]}, "'setting_seconds'"),
        ({"setting_seconds": []}, "'setting_seconds'"),
        ({"job_seconds": 0}, "'job_seconds'"),
    ],
)
def test_a_faulty_profile_is_refused_by_its_field(tmp_path, change, named):
    message = refused("estimate", "--inputs", 4, "--qpu", toml(tmp_path, OWN | change))
    assert named in message and "lab.toml" in message


def test_other_refusals(tmp_path):
    assert "either" in refused("estimate")
    assert "either" in refused("estimate", tmp_path, "--inputs", 4)
    assert "not a photonas run" in refused("estimate", tmp_path)
    assert "Did you mean 'ascella'" in refused("estimate", "--inputs", 4, "--qpu", "ascela")
    assert "do not fit" in refused("estimate", "--inputs", 4, "--photons", 6)
    with pytest.raises(photonas.InputError, match="'samples' is a whole number"):
        photonas.estimate(inputs=4, samples=0)
    path = tmp_path / "lab.json"
    assert "does not exist" in refused("estimate", "--inputs", 4, "--qpu", path)
    for content, cause in (("[1]", "map names"), ("{", "not valid JSON")):
        path.write_text(content)
        assert cause in refused("estimate", "--inputs", 4, "--qpu", path)
