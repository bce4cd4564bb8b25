"""Three published results, by ordinary searches.

python benchmarks/published.py reservoir [--data-dir DIR]
python benchmarks/published.py expressivity
python benchmarks/published.py kernel
"""

import argparse
import math
import tempfile
from functools import partial

import numpy as np
import perceval as pcvl
import torch

import photonas

QUIET = {"report": False, "progress": False}


def reservoir(options, out):
    """Sakurai et al., Optica Quantum 3, 238. Only the readout's penalty is searched."""
    theirs = {"photons": 3, "space": "unbunched", "uploads": 1, "scale": 1.0, "raw": True}
    theirs["reference"] = False
    for modes, published in (12, 0.9597), (20, 0.9719):
        run = photonas.search(
            "mnist",
            family="reservoir",
            space=theirs | {"modes": modes, "penalty": [0.1, 1.0, 10.0, 100.0]},
            population=4,
            generations=1,
            finalists=3,
            out=f"{out}/{modes}",
            data_dir=options.data_dir,
            workers=options.workers,
            **QUIET,
        )
        score, penalty = run.result["test_score"], run.genome["penalty"]
        print(
            f"{modes} modes: {score:.4f} at penalty {penalty:g}; published {published}", flush=True
        )


def expressivity(options, out):
    """Gan et al.: one phase between two meshes."""
    x = np.linspace(-np.pi, np.pi, 500)
    theirs = {"modes": 3, "input_state": "packed", "space": "fock", "layout": "rectangle"}
    theirs |= {"cell": "full", "mesh_depth": 1, "encoding": "direct", "data_modes": "one"}
    theirs |= {"uploads": 1, "measurement": "probabilities", "outputs": None, "weight_decay": 0.0}
    for photons in (1, 2, 3):
        scores = []
        for degree in (photons, photons + 1):
            y = sum(np.sin(k * x + k * k) for k in range(1, degree + 1))
            run = photonas.search(
                photonas.Dataset(x[:, None], y),
                family="circuit",
                space=theirs | {"photons": photons, "scale": [1.0, 1.5, 2.0, 3.0]},
                max_parameters=100,
                population=16,
                generations=2,
                out=f"{out}/{photons}-{degree}",
                workers=options.workers,
                **QUIET,
            )
            scores.append(f"degree {degree}: R² {run.result['test_score']:.4f}")
        print(f"n = {photons}:", ", ".join(scores), flush=True)


def mesh_of_phases():
    """Six modes, whose 30 phases are the sample."""
    circuit, phases = pcvl.Circuit(6), (pcvl.P(f"x{n}") for n in range(30))
    for column in range(6):
        for top in range(column % 2, 5, 2):
            for _ in range(2):
                circuit.add(top, pcvl.PS(next(phases))).add(top, pcvl.BS())
    return photonas.PhotonicLayer.from_perceval(circuit, [1, 1, 0, 0, 0, 0], input_parameters=["x"])


def separating_labels(seed, rows):
    """Those that the fidelity kernel can learn best, relative to distinguishable photons'."""
    X = np.random.default_rng(seed).uniform(0, 2 * math.pi, (rows, 30))
    quantum, classical = (
        photonas.FidelityKernel(mesh_of_phases(), photonas.Noise(hom))(torch.tensor(X)).numpy()
        for hom in (1.0, 0.0)
    )
    values, vectors = np.linalg.eigh(quantum)
    root = vectors * np.sqrt(values.clip(0)) @ vectors.T
    ratio = root @ np.linalg.solve(classical + 0.02 * np.eye(rows), root)
    return photonas.Dataset(X, root @ np.linalg.eigh(ratio)[1][:, -1] > 0)


def kernel(options, out):
    """Yin et al., Nature Photonics 19, 1020."""
    for seed in range(3):
        data, common = (
            separating_labels(seed, 1000),
            {"workers": options.workers, "progress": False},
        )
        search = partial(photonas.search, family="kernel", circuit=mesh_of_phases, report=False)
        run = search(data, seed=seed, out=f"{out}/{seed}", **common)
        found = photonas.analyze(run, "baseline", data=data, **common)["baseline"]
        scores = (f"{name} {model['score']:.3f}" for name, model in found["models"].items())
        print(f"seed {seed}:", ", ".join(scores))
        print(" ", found["summary"], found["interference_summary"], flush=True)


def main():
    results = {each.__name__: each for each in (reservoir, expressivity, kernel)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", choices=results)
    parser.add_argument("--data-dir")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as out:
        results[options.result](options, out)


if __name__ == "__main__":
    main()
