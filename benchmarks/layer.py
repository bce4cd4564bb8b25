"""The layer beside MerLin's, on one thread, in one run.

python benchmarks/layer.py                  # forward and back, at the paper's sizes
python benchmarks/layer.py --modes 5 14 --batch 1 100 --inference
python benchmarks/layer.py --hom 0.85 --modes 9 --batch 16
python benchmarks/layer.py --memory --modes 17
python benchmarks/layer.py --alone --modes 20 22 24
python benchmarks/layer.py --peer deepquantum --modes 5 9 --batch 16
"""

import argparse
import os
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context

import psutil
import torch

import photonas
from photonas.execution.local import ENVIRONMENT

OUTPUTS = 16


def ours(modes, hom):
    return photonas.PhotonicLayer(modes - 1, OUTPUTS, noise=photonas.Noise(hom=hom))


def merlin_layer(modes, hom):
    import merlin
    import perceval

    if hom == 1:
        return merlin.QuantumLayer.simple(modes - 1, OUTPUTS)
    builder = merlin.CircuitBuilder(modes)
    builder.add_entangling_layer(name="left")
    builder.add_angle_encoding(modes=list(range(modes - 1)), name="input")
    builder.add_entangling_layer(name="right")
    return merlin.QuantumLayer(
        input_size=modes - 1,
        builder=builder,
        input_state=[1 - mode % 2 for mode in range(modes)],
        noise=perceval.NoiseModel(indistinguishability=hom),
        measurement_strategy=merlin.MeasurementStrategy.probs(merlin.ComputationSpace.FOCK),
    )


class DeepQuantum(torch.nn.Module):
    """The same circuit on DeepQuantum's Fock simulator, which also returns bunched outcomes."""

    def __init__(self, modes, hom):
        import deepquantum

        super().__init__()
        state = [1 - mode % 2 for mode in range(modes)]
        self.circuit = deepquantum.QumodeCircuit(modes, state, backend="fock", basis=True)
        cells = ours(modes, hom).circuit.cells
        for top in cells:
            self.circuit.mzi([top, top + 1], phi_first=False)
        for mode in range(modes - 1):
            self.circuit.ps(mode, encode=True)
        for top in cells:
            self.circuit.mzi([top, top + 1], phi_first=False)

    def forward(self, phases):
        return torch.cat(list(self.circuit(phases, is_prob=True).values()), dim=-1)


PEERS = {"merlin": merlin_layer, "deepquantum": DeepQuantum}


def one_pass(layer, modes, batch, inference):
    phases = torch.rand(batch, modes - 1, requires_grad=not inference)
    grad = torch.rand_like(layer(phases))

    def run():
        if inference:
            with torch.no_grad():
                return layer(phases)
        return layer(phases).backward(grad)

    run()
    return run


def seconds(run, budget, clock=time.perf_counter):
    """The median of as many passes as fit the budget, and of at least three."""
    times = []
    while sum(times) < budget or len(times) < 3:
        started = clock()
        run()
        times.append(clock() - started)
    return statistics.median(times)


def interleaved(passes, threads=1):
    """Each one's seconds, taken in turns. On one thread, they are its processor time."""
    clock = time.thread_time if threads == 1 else time.perf_counter
    turns = [[seconds(run, 0.06, clock) for run in passes] for _ in range(3)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def compare(options):
    torch.set_num_threads(1)
    ratios = []
    print(f"modes  batch  {options.peer + ' ms':>15}  photonas ms   ratio")
    for modes in options.modes:
        layers = PEERS[options.peer](modes, options.hom), ours(modes, options.hom)
        for batch in options.batch:
            passes = [one_pass(layer, modes, batch, options.inference) for layer in layers]
            peer, native = interleaved(passes)
            ratios.append(peer / native)
            print(
                f"{modes:5}  {batch:5}  {1e3 * peer:15.1f}  {1e3 * native:11.3f}  {ratios[-1]:6.0f}"
            )
    print(f"geometric mean {statistics.geometric_mean(ratios):.0f}")


def extra_megabytes(make, modes, batch):
    """The peak over building the layer and three passes, past a process that has run a tiny one."""
    torch.set_num_threads(1)
    one_pass(make(3, 1), 3, 2, False)
    before = psutil.Process().memory_info().rss
    one_pass(make(modes, 1), modes, batch, False)()
    return (1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6


def alone(modes, batch):
    """Past MerLin's 20 modes there is no peer."""
    megabytes = extra_megabytes(ours, modes, batch)
    taken = seconds(one_pass(ours(modes, 1), modes, batch, False), 0)
    return f"{modes} modes, batch {batch}: {taken:.3f} s, {megabytes:.0f} MB"


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modes", type=int, nargs="+", default=[9, 12, 17])
    parser.add_argument("--batch", type=int, nargs="+", default=[16, 64])
    parser.add_argument("--hom", type=float, default=1.0)
    parser.add_argument("--peer", choices=PEERS, default="merlin")
    parser.add_argument("--inference", action="store_true")
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--alone", action="store_true")
    options = parser.parse_args()
    os.environ.update(ENVIRONMENT)  # both sides get the workers' allocator settings
    if options.alone:
        for case in product(options.modes, options.batch):
            print(in_new_process(alone, *case))
        return
    if not options.memory:
        return in_new_process(compare, options)
    for modes, batch in product(options.modes, options.batch):
        peer, native = (
            in_new_process(extra_megabytes, make, modes, batch) for make in (merlin_layer, ours)
        )
        print(f"{modes} modes, batch {batch}: MerLin {peer:.0f} MB, photonas {native:.0f} MB")


if __name__ == "__main__":
    main()
