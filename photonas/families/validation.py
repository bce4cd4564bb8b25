"""Scoring a model's outputs on a job's validation rows."""

import numpy as np
import torch
from numpy.typing import NDArray

from photonas.data.samples import Selection
from photonas.families.job import Outcome, mean_survival
from photonas.tasks.metric import Metric
from photonas.tasks.task import Task


class Validation:
    def __init__(self, rows: Selection, task: Task, metric: Metric) -> None:
        self.rows, self._task, self._metric, self._targets = rows, task, metric, rows.y
        self._loss_targets = torch.from_numpy(task.loss_targets(self._targets))
        self._weights = task.weights(self._targets, metric, rows.weights)

    def loss(self, outputs: NDArray) -> float:
        losses = self._task.loss(torch.from_numpy(outputs.astype(float)), self._loss_targets)
        return float(np.mean(self._weights * losses.numpy()))

    def record(
        self, outcome: Outcome, outputs: NDArray, survival: NDArray, train_loss: float
    ) -> None:
        """Add an epoch to the outcome, unless that has failed or fails now."""
        if outcome.error:
            return
        loss = self.loss(outputs)
        if not np.isfinite(train_loss + loss):
            outcome.add_epoch(np.nan)
            return
        predictions = self._task.predictions(outputs, self._metric.probabilities)
        fitness = self._metric.fitness(self._targets, predictions, self.rows.weights)
        if not np.isfinite(fitness):
            outcome.error = f"Its {self._metric.label} is NaN or infinite."
            return
        outcome.add_epoch(float(train_loss), fitness, loss)
        outcome.survival = mean_survival(survival)
