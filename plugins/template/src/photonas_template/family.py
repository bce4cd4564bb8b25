"""A family of models: its genes, how one is fitted, and how it predicts. It serves both tasks."""

import numpy as np
from numpy.typing import NDArray

from photonas import Family, Gene, Problem, Rows, SearchSpace, Stage


class RandomWaves(Family):
    """Ridge regression on cosines of random directions, which are random Fourier features."""

    @classmethod
    def space(cls, problem: Problem) -> SearchSpace:
        return SearchSpace(
            [
                Gene("waves", "features", [64, 256, 1024]),
                Gene("frequency", "features", [0.25, 0.5, 1.0, 2.0, 4.0]),
                Gene("penalty", "readout", [0.01, 0.1, 1.0, 10.0]),
            ]
        )

    def fit(self, rows: Rows, seed: int) -> dict[str, NDArray]:
        rng, waves, size = np.random.default_rng(seed), self.genome["waves"], rows.X[0].size
        weights = {
            "directions": rng.normal(0, self.genome["frequency"] / size**0.5, (size, waves)),
            "phases": rng.uniform(0, 2 * np.pi, waves),
        }
        features = _features(weights, rows)
        gram = features.T @ features + self.genome["penalty"] * np.eye(waves)
        aims = self.task.ideal_outputs(rows.y)
        return weights | {"readout": np.linalg.solve(gram, features.T @ aims)}

    def predict(self, weights: dict[str, NDArray], rows: Rows) -> NDArray:
        return _features(weights, rows) @ weights["readout"]

    def cost(self) -> int:
        return self.genome["waves"] * (int(np.prod(self.shape.sample)) + self.task.outputs)

    def stages(self) -> list[list[Stage]]:
        waves = Stage(
            "Random waves", [f"frequency {self.genome['frequency']}"], self.genome["waves"]
        )
        return [[waves], [Stage("Ridge readout", [f"penalty {self.genome['penalty']}"])]]


def _features(weights: dict[str, NDArray], rows: Rows) -> NDArray:
    return np.cos(rows.X.reshape(len(rows), -1) @ weights["directions"] + weights["phases"])
