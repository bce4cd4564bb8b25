"""A trained model: everything needed to go from raw samples to the user's labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.data.preprocess import ARRAYS, Preprocessor
from photonas.families import loop
from photonas.networks.blueprint import Blueprint
from photonas.networks.classifier import Classifier


@dataclass(frozen=True, eq=False)
class Predictor:
    preprocessor: Preprocessor
    blueprint: Blueprint
    weights: dict[str, NDArray]

    def module(self) -> Classifier:
        """A new torch module, without noise and in evaluation mode."""
        network = loop.restore(self.blueprint.ideal(), self.weights)
        arrays = {name: getattr(self.preprocessor, name) for name in ARRAYS}
        return Classifier(network, self.preprocessor.sample, **arrays).eval()

    def predict_proba(self, X: Any, *, noisy: bool = False) -> NDArray[np.float64]:
        rows = self.preprocessor.transform(X).rows
        if not len(rows):
            return np.empty((0, len(self.preprocessor.classes)))
        return loop.predict(
            self.blueprint if noisy else self.blueprint.ideal(), self.weights, rows
        )[0]

    def labels(self, probabilities: NDArray) -> NDArray:
        return np.asarray(self.preprocessor.classes)[probabilities.argmax(1)]
