"""On one GPU: single layers and a generation's circuits beside MerLin's, and the paper's search.

python benchmarks/gpu.py layer [--modes 9 12 17] [--batch 16 64]
python benchmarks/gpu.py circuits
python benchmarks/gpu.py stack [--modes 9 12 17] [--batch 16 64]
python benchmarks/gpu.py search [--data-dir DIR]
"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from itertools import product

import merlin
import torch
from circuits import CIRCUITS, one_pass
from layer import OUTPUTS, seconds

import photonas
from photonas.optics.gpu.call import GpuCall
from photonas.optics.gpu.simulator import GpuSimulator


def on_merlin(layers, x, grad):
    """MerLin takes one circuit at a time."""
    results = []
    for layer, phases, weights in zip(layers, x, grad, strict=True):
        out = layer(phases)
        results.append((out, *torch.autograd.grad(out, [phases, *layer.parameters()], weights)))
    torch.get_device_module(x.device).synchronize()
    return [torch.stack(parts).detach() for parts in zip(*results, strict=True)]


@torch.no_grad()
def stacked(simulator, layers, x, grad):
    """As a stack does, but without its CUDA graph."""
    weights = torch.stack([torch.cat(each.weights) for each in layers])
    call = GpuCall(simulator, x, weights, [None] * len(layers))
    out, (x_grad, joined) = call.forward(keep=True)[0], call.backward(grad)
    results = [out, x_grad, *joined.chunk(2, 1)]
    torch.get_device_module(x.device).synchronize()
    return results


def beside_merlin(cases, device):
    """Each case is a name, what makes MerLin's layer, and a batch size."""

    def finished(run):
        run()
        torch.get_device_module(device).synchronize()

    ratios = []
    print(f"{'':32} batch  MerLin ms  ours ms  ratio")
    for name, make, batch in cases:
        layers = make().to(device), photonas.accelerate(make().to(device))
        passes = [partial(finished, one_pass(name, each, batch, device)) for each in layers]
        peer, native = (1e3 * seconds(run, 0.3) for run in passes)
        ratios.append(peer / native)
        print(f"{name:32} {batch:5} {peer:10.2f} {native:8.3f} {ratios[-1]:6.0f}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.0f}, least {min(ratios):.0f}")


def layer(options):
    cases = [
        (f"simple, {modes} modes", partial(merlin.QuantumLayer.simple, modes - 1, OUTPUTS), batch)
        for modes, batch in product(options.modes, options.batch)
    ]
    beside_merlin(cases, options.device)


def circuits(options):
    beside_merlin([(name, *case) for name, case in CIRCUITS.items()], options.device)


def stack(options):
    device, ratios = torch.device(options.device), []
    print("modes  batch  MerLin ms  photonas ms   ratio  from MerLin  from the CPU")
    for modes in options.modes:
        make = partial(merlin.QuantumLayer.simple, modes - 1, OUTPUTS, device=device)
        theirs = [make() for _ in range(options.circuits)]
        ours = [photonas.PhotonicLayer.from_merlin(each) for each in theirs]
        simulator = GpuSimulator([each.plan for each in ours], device)
        for batch in options.batch:
            x = torch.rand(len(ours), batch, modes - 1, device=device, requires_grad=True)
            grad = torch.randn(len(ours), batch, OUTPUTS, device=device)
            passes = partial(on_merlin, theirs, x, grad), partial(stacked, simulator, ours, x, grad)
            expected, found = (run() for run in passes)
            off = max((a - b).norm() / b.norm() for a, b in zip(found, expected, strict=True))
            off_cpu = (ours[0](x[0].cpu()) - found[0][0].cpu()).abs().max()
            peer, native = (seconds(run, 1) for run in passes)
            ratios.append(peer / native)
            print(
                f"{modes:5}  {batch:5}  {1e3 * peer:9.1f}  {1e3 * native:11.3f}  {ratios[-1]:6.0f}"
                f"  {off:11.1e}  {off_cpu:12.1e}",
                flush=True,
            )
    print(f"geometric mean {statistics.geometric_mean(ratios):.0f}")


def search(options):
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        where = {"device": options.device, "workers": options.workers}
        study = {"preset": "paper", "final_epochs": 1, "report": False, "out": out}
        run = photonas.search("mnist", data_dir=options.data_dir, **where, **study)
        wall, fitness = time.perf_counter() - started, run.result["fitness"]
    print(f"{wall:.0f} s, with one epoch of the full training; best fitness {fitness:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {each.__name__: each for each in (layer, circuits, stack, search)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--modes", type=int, nargs="+", default=[9, 12, 17])
    parser.add_argument("--batch", type=int, nargs="+", default=[16, 64])
    parser.add_argument("--circuits", type=int, default=20)
    parser.add_argument("--data-dir")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--device", default="cuda", help="cpu needs TRITON_INTERPRET=1")
    options = parser.parse_args()
    parts[options.part](options)
