"""`photonas.accelerate` on circuits like those of published MerLin models, beside MerLin.

python benchmarks/circuits.py                 # forward and back, on one thread
python benchmarks/circuits.py --only tuned    # or: held-out, or a circuit's name
python benchmarks/circuits.py --threads 2 --batch 2000
python benchmarks/circuits.py --memory

The simulator was tuned on the circuits marked `tuned` alone.
"""

import argparse
import resource
import statistics
import time
from functools import partial

import merlin
import perceval as pcvl
import psutil
import torch
from layer import in_new_process, interleaved
from merlin import MeasurementStrategy as Measure
from scipy.stats import unitary_group

import photonas

FOCK, DUAL_RAIL = merlin.ComputationSpace.FOCK, merlin.ComputationSpace.DUAL_RAIL


def mesh(modes, name):
    def cell(i):
        inner, outer = pcvl.P(f"theta_{name}i{i}"), pcvl.P(f"theta_{name}o{i}")
        return pcvl.BS() // pcvl.PS(inner) // pcvl.BS() // pcvl.PS(outer)

    return pcvl.GenericInterferometer(modes, cell)


def splitters(modes, name, make=pcvl.BS):
    """A mesh of splitters with a variable angle and phase."""
    return pcvl.GenericInterferometer(
        modes, lambda i: make(pcvl.P(f"{name}t{i}"), phi_tr=pcvl.P(f"{name}p{i}"))
    )


def phases(modes, count, name="x"):
    circuit = pcvl.Circuit(modes)
    for mode in range(count):
        circuit.add(mode, pcvl.PS(pcvl.P(f"{name}{mode}")))
    return circuit


def layer(parts, state, measure=None, **options):
    circuit = pcvl.Circuit(len(state))
    for part in parts:
        circuit.add(0, part, merge=True)
    names = [each.name for each in circuit.get_parameters()]
    trainable, inputs = ([p] if any(n.startswith(p) for n in names) else [] for p in ("theta", "x"))
    return merlin.QuantumLayer(
        circuit=circuit,
        input_state=state,
        trainable_parameters=trainable,
        input_parameters=inputs,
        measurement_strategy=measure or Measure.probs(),
        **options,
    )


def spaced(modes, photons):
    return [
        int(mode % (modes // photons) == 0 and mode < modes // photons * photons)
        for mode in range(modes)
    ]


def sandwich(state, inputs, measure=None, **options):
    modes = len(state)
    parts = mesh(modes, "l"), phases(modes, inputs), mesh(modes, "r")
    return layer(parts, state, measure, **options)


def reservoir(modes, photons):
    haar = pcvl.Unitary(pcvl.Matrix(unitary_group.rvs(modes, random_state=0)))
    return layer([haar, phases(modes, modes), haar], spaced(modes, photons))


def reuploading():
    builder = merlin.CircuitBuilder(6)
    for _ in range(3):
        builder.add_entangling_layer()
        builder.add_angle_encoding([0, 1, 2, 3], scale=0.5)
    builder.add_superpositions(depth=2, trainable=True)
    return merlin.QuantumLayer(builder=builder, n_photons=3)


def two_modes():
    parts = [pcvl.BS(pcvl.P("theta0")), phases(2, 1), pcvl.BS.H(pcvl.P("theta1"))]
    return layer(parts, [5, 5], Measure.probs(FOCK))


def data_in_splitters():
    parts = (
        splitters(8, "x", pcvl.BS.Ry),
        pcvl.PERM([3, 0, 6, 1, 7, 2, 5, 4]),
        splitters(8, "theta"),
    )
    return layer(parts, spaced(8, 3), Measure.mode_expectations(FOCK))


def born_machine():
    return layer([splitters(9, "theta"), splitters(9, "theta_")], spaced(9, 4))


def states_in(modes, photons, measure):
    return layer([splitters(modes, "theta")], spaced(modes, photons), measure)


GROUPED = Measure.probs(grouping=merlin.LexGrouping(252, 10))
LOSSY = pcvl.NoiseModel(indistinguishability=0.9, transmittance=0.8)
TUNED = {
    "fourier, 3 modes": (partial(sandwich, [1, 1, 1], 1, Measure.probs(FOCK)), 32),
    "born machine, 9 modes": (born_machine, 1),
    "reservoir, 20 modes": (partial(reservoir, 20, 3), 100),
    "classifier, 10 modes": (partial(sandwich, spaced(10, 5), 10, GROUPED), 64),
    "amplitudes in, 6 modes": (partial(states_in, 6, 3, Measure.probs()), 32),
    "data in splitters, 8 modes": (data_in_splitters, 32),
    "state [5, 5]": (two_modes, 64),
}
HELD_OUT = {
    "builder, 6 modes": (reuploading, 32),
    "dual rail, 8 modes": (partial(sandwich, [1, 0] * 4, 4, Measure.probs(DUAL_RAIL)), 128),
    "reservoir, 160 modes": (partial(reservoir, 160, 2), 32),
    "fock, 12 modes": (partial(sandwich, spaced(12, 4), 12, Measure.probs(FOCK)), 256),
    "amplitudes in and out, 12 modes": (partial(states_in, 12, 2, Measure.amplitudes(FOCK)), 16),
    "amplitudes out, 5 modes": (
        partial(sandwich, [2, 0, 1, 0, 0], 4, Measure.amplitudes(FOCK)),
        50,
    ),
    "noisy, 5 modes": (partial(sandwich, spaced(5, 2), 5, Measure.probs(FOCK), noise=LOSSY), 32),
}
CIRCUITS = TUNED | HELD_OUT


def one_pass(name, model, batch, device="cpu"):
    like = {"device": device, "requires_grad": True}
    if name.startswith("amplitudes in"):
        inputs = [torch.randn(batch, model.output_size, dtype=torch.cfloat, **like)]
    else:
        inputs = [torch.rand(batch, model.input_size, **like)] if model.input_size else []
    grad = torch.rand_like(model(*inputs))
    return lambda: model(*inputs).backward(grad)


def compare(name, batch, threads):
    """Seconds: MerLin's and our pass, MerLin's building, and `accelerate` with its first call."""
    started = time.thread_time()
    theirs = CIRCUITS[name][0]()
    built = time.thread_time()
    ours = photonas.accelerate(theirs)
    one_pass(name, ours, 1)
    swapped = time.thread_time()
    passes = [one_pass(name, each, batch) for each in (theirs, ours)]
    return *interleaved(passes, threads), built - started, swapped - built


def extra_megabytes(name, batch, accelerated):
    """The peak over building the layer and three passes, past a process that has run a tiny one."""
    for each, rows in ("fourier, 3 modes", 1), (name, batch):
        before, model = psutil.Process().memory_info().rss, CIRCUITS[each][0]()
        run = one_pass(each, photonas.accelerate(model) if accelerated else model, rows)
        for _ in range(3):
            run()
    return (1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--batch", type=int)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--memory", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    halves = {"tuned": TUNED, "held-out": HELD_OUT}
    names = halves.get(options.only) or [name for name in CIRCUITS if options.only in name]
    if options.memory:
        for name in names:
            batch = options.batch or CIRCUITS[name][1]
            theirs, ours = (in_new_process(extra_megabytes, name, batch, n) for n in (False, True))
            print(f"{name:32} MerLin {theirs:5.0f} MB, accelerated {ours:5.0f} MB")
        return
    compare("fourier, 3 modes", 1, 1)  # loads the kernels
    print(f"{'':41} batch  MerLin ms  ours ms  ratio  building ms  accelerate ms")
    ratios = []
    for name in names:
        batch, half = options.batch or CIRCUITS[name][1], "tuned" if name in TUNED else "held-out"
        theirs, ours, building, swapping = (1e3 * s for s in compare(name, batch, options.threads))
        ratios.append(theirs / ours)
        print(
            f"{name:32} {half:8} {batch:5} {theirs:10.2f} {ours:8.3f} {ratios[-1]:6.0f} "
            f"{building:12.1f} {swapping:14.1f}"
        )
    print(f"geometric mean {statistics.geometric_mean(ratios):.0f}, least {min(ratios):.0f}")


if __name__ == "__main__":
    main()
