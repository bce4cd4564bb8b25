"""A fitted model: everything needed to go from raw samples to the user's own terms."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from photonas.data.preprocess import Preprocessor
from photonas.errors import InputError
from photonas.families import fitting
from photonas.families.family import Candidate, NetworkFamily, Weights
from photonas.families.fixed import FixedFeatures
from photonas.networks.model import Model
from photonas.networks.preparation import Preparation
from photonas.optics.circuit import IDEAL
from photonas.tasks.metric import Predictions


@dataclass(frozen=True, eq=False)
class Predictor:
    preprocessor: Preprocessor
    candidate: Candidate
    weights: Weights

    def predictions(self, X: Any, probabilities: bool = True) -> Predictions:
        rows = self.preprocessor.transform(X).rows
        return fitting.predict(self.candidate, self.weights, rows, probabilities)[0]

    def predict(self, X: Any) -> NDArray:
        return self.candidate.task.in_users_terms(self.predictions(X, probabilities=False).values)

    def predict_proba(self, X: Any) -> NDArray:
        return self.predictions(X).required_probabilities()

    def module(self) -> Model:
        """A new torch module, without noise and in evaluation mode."""
        candidate, task = self.candidate.under(IDEAL), self.candidate.task
        if not isinstance(candidate, NetworkFamily | FixedFeatures):
            raise InputError(f"A {type(candidate).__name__} is no torch module. Use `predict`.")
        network = candidate.network(self.weights)
        return Model(Preparation(self.preprocessor), network, task.offset, task.unit).eval()
