"""Mode expectations as a device finds them: from a finite number of events."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from photonas.optics.circuit import Circuit, Noise
from photonas.optics.layer import PhotonicLayer
from photonas.optics.tables import readout_for


class SampledExpectations(PhotonicLayer):
    """It has the weights of the layer that gives the exact ones."""

    counts: Tensor

    @classmethod
    def of(cls, circuit: Circuit, noise: Noise) -> PhotonicLayer:
        outcomes = replace(circuit, measurement="probabilities", group_count=None)
        layer, readout = cls.from_circuit(outcomes, noise), readout_for(circuit)
        counts = np.zeros((circuit.outcomes, circuit.outputs), np.float32)
        np.add.at(counts, (np.arange(len(counts))[:, None], readout.targets), readout.shares)
        layer.register_buffer("counts", torch.from_numpy(counts), persistent=False)
        return layer

    def forward(self, phases: Tensor | None = None, *more: Tensor) -> Tensor:
        return super().forward(phases, *more) @ self.counts
