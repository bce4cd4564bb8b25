"""A kernel matrix of 500 samples, beside MerLin's `FidelityKernel`, on one thread.

python benchmarks/fidelity.py
"""

import timeit

import merlin
import perceval as pcvl
import torch

import photonas

SIZES = (4, 2), (6, 3), (10, 3)


def encoding(modes):
    """MerLin's kernel is that of the circuit run backwards. For a symmetric one, that is ours."""
    unitary = pcvl.Matrix.random_unitary(modes)
    circuit = pcvl.Circuit(modes) // pcvl.Unitary(unitary)
    for mode in range(modes):
        circuit.add(mode, pcvl.PS(pcvl.P(f"x{mode}")))
    return circuit // pcvl.Unitary(pcvl.Matrix(unitary.T))


@torch.no_grad()
def compare(modes, photons):
    circuit, state = encoding(modes), [1, 0] * photons + [0] * (modes - 2 * photons)
    ours = photonas.FidelityKernel(
        photonas.PhotonicLayer.from_perceval(circuit, state, input_parameters=["x"])
    )
    features = merlin.FeatureMap(circuit=circuit, input_size=modes, input_parameters="x")
    theirs = merlin.FidelityKernel(features, state, force_psd=False)
    x = torch.rand(500, modes) * 3
    error = (ours(x) - theirs(x)).abs().max()
    slow = min(timeit.repeat(lambda: theirs(x), number=1, repeat=2))
    fast = min(timeit.repeat(lambda: ours(x), number=1, repeat=20))
    print(
        f"{modes} modes, {photons} photons: MerLin {1000 * slow:.0f} ms, ours {1000 * fast:.2f} "
        f"ms, {slow / fast:.0f}×; they differ by {error:.0e}"
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    for size in SIZES:
        compare(*size)
