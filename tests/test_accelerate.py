"""`photonas.accelerate`: a twin must answer the calls of real code as MerLin's layer does."""

import copy
import pickle
import random

import merlin
import perceval as pcvl
import pytest
import torch
from merlin import ComputationSpace, MeasurementStrategy, QuantumLayer
from merlin.core import StateVector
from random_circuits import assert_alike, random_circuit, random_layer, results
from torch import nn

from photonas import Circuit, InputError, PhotonasError, PhotonicLayer, accelerate

FOCK = ComputationSpace.FOCK


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def built(**options):
    builder = merlin.CircuitBuilder(5)
    builder.add_entangling_layer(name="left")
    builder.add_angle_encoding([0, 1, 2], name="a", scale=0.7, subset_combinations=True)
    builder.add_superpositions(depth=2, trainable=True)
    builder.add_angle_encoding([1, 3], name="b", scale=-2.0)
    builder.add_rotations(trainable=True)
    builder.add_entangling_layer(model="bell", name="right")
    return QuantumLayer(builder=builder, n_photons=2, **options)


def from_experiment(detector=None, noise=None, state=(1, 0, 2), strategy=None, **options):
    experiment = pcvl.Experiment(random_circuit(random.Random(1), 3), noise=noise)
    for mode in range(2 if detector else 0):
        experiment.detectors[mode] = detector
    return QuantumLayer(
        experiment=experiment,
        input_state=list(state),
        trainable_parameters=["w", "v"],
        input_parameters=["x", "y"],
        measurement_strategy=strategy or MeasurementStrategy.probs(FOCK),
        **options,
    )


LAYERS = {
    "builder": built,
    "grouped": lambda: built(
        measurement_strategy=MeasurementStrategy.probs(grouping=merlin.LexGrouping(10, 3))
    ),
    "expectations": lambda: built(measurement_strategy=MeasurementStrategy.mode_expectations(FOCK)),
    "threshold": lambda: from_experiment(pcvl.Detector.threshold()),
    "loss": lambda: from_experiment(pcvl.Detector.ppnr(2), pcvl.NoiseModel(brightness=0.8)),
    "hom": lambda: from_experiment(
        noise=pcvl.NoiseModel(indistinguishability=0.8, transmittance=0.5)
    ),
    "occupancy": lambda: from_experiment(
        strategy=MeasurementStrategy.probs(FOCK, merlin.ModGrouping(7, 2), occupancy_readout=True)
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_values_shapes_attributes_and_shots(name):
    theirs = LAYERS[name]()
    ours, x = accelerate(theirs), torch.randn(4, theirs.input_size)
    for inputs in x, x[:1], x[0]:
        assert_alike(results(ours, inputs), results(theirs, inputs))
    for attribute in "output_size", "output_keys", "input_size", "n_photons", "circuit", "dtype":
        assert getattr(ours, attribute) == getattr(theirs, attribute)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    with pytest.warns(UserWarning, match="Sampling was requested"):
        assert torch.equal(ours(x, shots=10), ours(x))
    for method in "multinomial", "gaussian":
        drawn = []
        for layer in ours, theirs:
            torch.manual_seed(1)
            drawn.append(layer.eval()(x, shots=20, sampling_method=method))
        if name in ("threshold", "loss", "hom"):  # MerLin draws from these in another order
            drawn = [ours(x, shots=20_000, sampling_method=method), ours(x)]
        torch.testing.assert_close(*drawn, atol=0.02, rtol=0)
    copied = PhotonicLayer.from_merlin(theirs)
    assert Circuit.from_json(copied.circuit.to_json()) == copied.circuit
    torch.testing.assert_close(copied(x), ours(x))
    if name != "hom":
        torch.testing.assert_close(copied.to_merlin()(x), ours(x))


def test_several_inputs_and_surplus_columns():
    theirs = built()
    ours, inputs = accelerate(theirs), (torch.randn(3, 4), torch.randn(3, 2))
    assert_alike(results(ours, *inputs), results(theirs, *inputs))
    for wrong in (), inputs[:1], inputs[::-1], (inputs[0], inputs[1][:1]):
        with pytest.raises(InputError, match="The layer takes"):
            ours(*wrong)


def test_a_model_trains_as_before_and_checkpoints_load_both_ways():
    def make():
        torch.manual_seed(0)
        stages = nn.Linear(4, 5), built(), nn.Linear(10, 4), QuantumLayer.simple(4, 3)
        return nn.Sequential(*stages, nn.Linear(3, 1))

    x, y, curves = torch.randn(20, 4), torch.randn(20, 1), []
    slow, fast = models = make(), make()
    for model in models:
        optimiser, parameters = torch.optim.SGD(model.parameters(), 0.1), list(model.parameters())
        if model is fast:
            assert accelerate(fast) is fast
            assert all(a is b for a, b in zip(parameters, fast.parameters(), strict=True))
        for _ in range(10):
            optimiser.zero_grad()
            curves.append((model(x) - y).square().mean())
            curves[-1].backward()
            optimiser.step()
    torch.testing.assert_close(curves[:10], curves[10:])
    assert not any(isinstance(each, QuantumLayer) for each in fast.modules())
    for source, target in (slow, accelerate(make())), (fast, make()):
        target.load_state_dict(source.state_dict())
        torch.testing.assert_close(target(x), source(x))


def test_simple_keeps_its_stages_and_their_hooks():
    model, x, seen = QuantumLayer.simple(4, 3), torch.randn(2, 4), []
    expected = model(x), model.quantum_layer(x)
    accelerate(model)
    torch.testing.assert_close((model(x), model.quantum_layer(x)), expected)
    model.quantum_layer.register_forward_hook(lambda *call: seen.append(call[2]))
    torch.testing.assert_close((model(x), *seen), expected)
    assert model.output_size == 3


def test_a_shared_layer_stays_shared():
    layer = built()
    model = accelerate(nn.ModuleDict({"a": layer, "b": nn.Sequential(layer)}))
    assert model["a"] is model["b"][0] is not layer
    assert accelerate(model) is model


@pytest.mark.parametrize("make", [built, LAYERS["loss"], lambda: QuantumLayer.simple(5, 2)])
def test_pickles_copies_and_changes_precision(make):
    ours = accelerate(make())
    x = torch.randn(2, getattr(ours, "input_size", 5))
    out = ours(x)
    for other in copy.deepcopy(ours), pickle.loads(pickle.dumps(ours)):
        assert torch.equal(other(x), out)
        assert other(x.double()).dtype == torch.float32
        torch.testing.assert_close(other.double()(x), out.double(), atol=1e-5, rtol=0)
    assert ours(x).dtype == torch.float32


@pytest.mark.parametrize("hom", [1, 0.5])
def test_set_input_state(hom):
    theirs = from_experiment(noise=pcvl.NoiseModel(indistinguishability=hom))
    ours, x = accelerate(theirs), torch.randn(20, theirs.input_size)
    for layer in ours, theirs:
        layer.set_input_state([0, 3, 0] if hom == 1 else [1, 1, 1])
    assert_alike(results(ours, x), results(theirs, x))
    with pytest.raises(InputError, match="3 modes and 3 photons"):
        ours.set_input_state([1, 0, 0])


@pytest.mark.parametrize("rows", [(), (1,), (3,)])
@pytest.mark.parametrize("samples", [(), (1,), (2,)])
def test_a_superposition_as_the_input_state(rows, samples):
    theirs = from_experiment()
    ours, x = accelerate(theirs), torch.randn(*samples, theirs.input_size)
    state = StateVector.from_tensor(
        torch.randn(*rows, 10, dtype=torch.cfloat), n_modes=3, n_photons=3
    )
    for layer in ours, theirs:
        layer.set_input_state(state)
    expected = results(theirs, x)
    assert_alike(results(ours, x), expected)
    assert_alike(results(accelerate(theirs), x), expected)
    torch.testing.assert_close(
        PhotonicLayer.from_merlin(theirs)(x).flatten(), expected[0].flatten()
    )


@pytest.mark.parametrize("seed", [1, 7])
def test_objects_in_and_out(seed):
    theirs = random_layer(seed, inputs=False, return_object=True)
    state = StateVector.from_basic_state(theirs.output_keys[1])
    found, expected = accelerate(theirs)(state), theirs(state)
    assert type(found) is type(expected)
    torch.testing.assert_close(found.tensor, expected.tensor)


def test_phase_errors_have_merlins_mean_and_spread():
    circuit = pcvl.BS() // pcvl.PS(pcvl.P("x")) // pcvl.BS(phi_tr=1) // pcvl.PS(0.3) // pcvl.BS()
    options = {"noise": pcvl.NoiseModel(phase_error=0.5), "n_phase_error_samples": 2}
    theirs = QuantumLayer(circuit=circuit, input_state=[1, 0], input_parameters=["x"], **options)
    ours, x = accelerate(theirs), torch.ones(20_000, 1)
    torch.testing.assert_close(
        torch.std_mean(ours(x), 0), torch.std_mean(theirs(x), 0), atol=3e-3, rtol=0
    )
    assert ours(x[:1]).shape == theirs(x[:1]).shape


def with_memristor():
    builder = merlin.CircuitBuilder(2)
    builder.add_memristive_ps(0, lambda state, output: state, 0.5)
    return QuantumLayer(builder=builder, n_photons=1)


def edited_later():
    circuit = pcvl.Circuit(2) // pcvl.BS(pcvl.P("w"))
    layer = QuantumLayer(circuit=circuit, input_state=[1, 0], trainable_parameters=["w"])
    circuit.add(0, pcvl.BS())
    return layer


class Doubled(QuantumLayer):
    def forward(self):
        return 2 * super().forward()


def tiny(circuit, kind=QuantumLayer, **options):
    return kind(circuit=pcvl.Circuit(2) // circuit, input_state=[1, 0], **options)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (with_memristor, "memristor"),
        (lambda: from_experiment(strategy=MeasurementStrategy.partial([0], FOCK)), "partial"),
        (lambda: from_experiment(noise=pcvl.NoiseModel(g2=0.1)), "g2"),
        (
            lambda: tiny(pcvl.BS(), noise=pcvl.NoiseModel(phase_imprecision=0.1)),
            "phase_imprecision",
        ),
        (lambda: tiny(pcvl.PS(1, max_error=0.1)), "max_error"),
        (lambda: tiny(pcvl.BS(2 * pcvl.P("w")), trainable_parameters=["w"]), "Expression"),
        (lambda: tiny(pcvl.BS(), Doubled), "Doubled.forward"),
        (edited_later, "changed after"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_would_differ_is_refused_by_name(make, name):
    model = nn.Sequential(built(), make())
    before = list(model.modules())
    with pytest.raises(InputError, match=f"the layer '1'.*{name}"):
        accelerate(model)
    assert list(model.modules()) == before


def test_merlins_insides_cannot_be_changed_unnoticed():
    ours = accelerate(built())
    assert ours.computation_process.simulation_graph.mapped_keys == ours.output_keys
    with pytest.raises(AttributeError):
        ours.computation_process.input_state = [0, 0, 0, 1, 1]
    with pytest.raises(AttributeError):
        ours.thetas = []
    with pytest.raises(AttributeError, match="before accelerate"):
        ours.measurement_strategy = MeasurementStrategy.amplitudes()
    with pytest.raises(PhotonasError, match="MerlinProcessor"):
        ours.export_config()
