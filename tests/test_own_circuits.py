"""A user's circuit in a search: run on our simulator, stored as data, and searched itself."""

import pickle

import merlin
import numpy as np
import perceval as pcvl
import pytest
import torch
from helpers import QUIET
from sklearn.base import clone
from test_circuit_families import DATA, X, Y, assert_exported

import photonas
from photonas import InputError, ProcessorPredictor
from photonas.devices.estimate import estimate_run
from photonas.export import export
from photonas.runs.run import snapshot

SHORT = QUIET | {"population": 4, "generations": 1, "proxy_epochs": 4, "final_epochs": 25}
SPACES = merlin.ComputationSpace


def search(out, circuit, **options):
    return photonas.search(DATA["classes"], circuit=circuit, out=out, **SHORT | options)


def built(modes=4, photons=2, strategy=None, **options):
    builder = merlin.CircuitBuilder(n_modes=modes)
    builder.add_entangling_layer(model="bell", name="first")
    builder.add_angle_encoding(modes=list(range(3)), name="phase", scale=0.5)
    builder.add_entangling_layer(model="bell", name="second")
    strategy = strategy or merlin.MeasurementStrategy.probs(SPACES.UNBUNCHED)
    return merlin.QuantumLayer(
        input_size=3, builder=builder, n_photons=photons, measurement_strategy=strategy, **options
    )


def with_detectors():
    circuit = pcvl.Circuit(3) // pcvl.Unitary(pcvl.Matrix.random_unitary(3))
    circuit.add(0, pcvl.BS(theta=pcvl.P("x0"))).add(2, pcvl.PS(pcvl.P("x1")))
    circuit.add(0, pcvl.PERM([1, 2, 0])).add(1, pcvl.BS.H(pcvl.P("w"))).add(0, pcvl.BS())
    experiment = pcvl.Experiment(circuit)
    for mode in range(3):
        experiment.detectors[mode] = pcvl.Detector.threshold()
    return merlin.QuantumLayer(
        experiment=experiment,
        input_state=[2, 0, 1],
        input_parameters=["x"],
        trainable_parameters=["w"],
        measurement_strategy=merlin.MeasurementStrategy.probs(SPACES.FOCK),
    )


LAYERS = {
    "builder": built,
    "simple": lambda: merlin.QuantumLayer.simple(input_size=4, output_size=5),
    "expectations": lambda: built(
        strategy=merlin.MeasurementStrategy.mode_expectations(SPACES.UNBUNCHED)
    ),
    "imperfect": lambda: built(
        strategy=merlin.MeasurementStrategy.probs(SPACES.FOCK),
        noise=pcvl.NoiseModel(indistinguishability=0.8),
    ),
    "grouped twin": lambda: photonas.accelerate(
        torch.nn.Sequential(built(), merlin.LexGrouping(6, 4))
    ),
    "detectors": with_detectors,
    "ours": lambda: photonas.PhotonicLayer(3, uploads=2),
}


@pytest.mark.parametrize("name", LAYERS)
def test_it_loads_without_the_function_and_is_drawn_estimated_and_exported(name, tmp_path):
    trained = search(tmp_path / "run", LAYERS[name], family="circuit", report=True)
    run = photonas.load(trained.path)
    assert run.result["test_score"] > 0.7
    np.testing.assert_array_equal(run.predict_proba(X), trained.predict_proba(X))
    assert 'figure-circuit">' in (run.path / "report.html").read_text("utf-8")
    assert estimate_run(snapshot(run))["fits"] == (name not in ("imperfect", "detectors"))
    assert_exported(run, X[::10], tmp_path / "out")
    export(run, "perceval", tmp_path / "out")


def test_it_computes_the_users_layer_from_its_weights_and_keeps_frozen_ones(tmp_path):
    def partly_frozen():
        torch.manual_seed(3)
        layer = built()
        layer.first.data.fill_(0.25)
        layer.first.requires_grad_(False)
        return layer

    run = search(tmp_path / "run", partly_frozen, space={"q_output_size": [None]})
    ours, theirs, phases = run.model.network.circuit, partly_frozen(), torch.rand(6, 3)
    assert (ours.first == 0.25).all()
    theirs.second.data = ours.second.data
    torch.testing.assert_close(ours(phases), theirs(phases), atol=1e-5, rtol=0)
    assert_exported(run, X[::10], tmp_path / "out")


@pytest.mark.parametrize("name", ["builder", "expectations"])
def test_on_a_device_and_through_a_processor(name, tmp_path):
    search(tmp_path, LAYERS[name], qpu="ascella")
    run = photonas.load(tmp_path)
    assert run.result["shots"] == run.genome["shots"] and "modes" not in run.genome
    assert run.result["test_score"] > 0.7
    measured = ProcessorPredictor(run, qpu="ascella-paper", shots=4000).frequencies(X[::50])
    prepared = snapshot(run).preprocessor.transform(X[::50])
    network = run.model.network
    exact = network.circuit(network.phases(*map(torch.tensor, (prepared.X, prepared.components))))
    np.testing.assert_allclose(measured, exact.detach(), atol=0.04)


@pytest.mark.parametrize("family", ["hybrid", "circuit", "reservoir", "kernel"])
def test_its_parameters_are_genes(family, tmp_path):
    def sized(modes, photons):
        return built(modes, photons)

    space = {"modes": [3, 5], "photons": [1, 2, 4]}
    search(tmp_path / "run", sized, family=family, space=space, population=8)
    run = photonas.load(tmp_path / "run")
    assert [run.result[name] for name in space] == [run.genome[name] for name in space]
    scored = {(t.params["modes"], t.params["photons"]) for t in run.study.trials if t.values}
    assert len(scored) > 1 and (3, 4) not in scored
    assert (run.predict(X) == Y).mean() > 0.7
    options = QUIET | {"family": family, "circuit": sized, "final_epochs": 1}
    again = photonas.train(DATA["classes"], genome=run.genome, out=tmp_path / "b", **options)
    assert again.result["modes"] == run.result["modes"]
    with pytest.raises(InputError, match="takes the parameter 'photons'"):
        search(tmp_path / "c", sized, family=family, space={"modes": [4]})


def test_in_an_estimator():
    options = {"population": 4, "generations": 1, "workers": 0, "space": {"modes": [4, 5]}}
    model = clone(photonas.PhotoNASClassifier(family="reservoir", circuit=built, **options))
    assert pickle.loads(pickle.dumps(model.fit(X, Y))).score(X, Y) > 0.8


def test_what_we_cannot_simulate_stays_on_merlin(tmp_path):
    def imprecise():
        return built(noise=pcvl.NoiseModel(phase_imprecision=0.01))

    run = search(tmp_path / "run", imprecise, population=1, proxy_epochs=1, final_epochs=1)
    found = photonas.load(run.path, circuit=imprecise).predict_proba(X)
    np.testing.assert_array_equal(found, run.predict_proba(X))
    for use in (
        lambda: photonas.load(run.path).predict(X),
        lambda: export(run, "merlin", tmp_path),
    ):
        with pytest.raises(InputError, match=r"runs on MerLin.*phase_imprecision"):
            use()
    with pytest.raises(InputError, match="--qpu cannot be used"):
        search(tmp_path / "b", imprecise, qpu="ascella")
    with pytest.raises(InputError, match="noise of its own"):
        search(tmp_path / "b", LAYERS["imperfect"], qpu="ascella")
    with pytest.raises(InputError, match="function that returns"):
        search(tmp_path / "b", built())
