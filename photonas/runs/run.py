"""A run, as users hold it."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optuna
from numpy.typing import NDArray

from photonas.errors import PhotonasError
from photonas.runs.folder import RunFolder
from photonas.runs.snapshot import Snapshot

if TYPE_CHECKING:
    from torch import nn

    from photonas.families.predictor import Predictor


def load(path: str | os.PathLike, *, plugins: Iterable[object] = (), circuit: Any = None) -> Run:
    """Open a run: a finished one, a live one or one that was killed.

    A run stores no code, so its model needs the `plugins` that it was given. It needs its `circuit`
    function only if that had to run on MerLin.
    """
    return Run(Snapshot(RunFolder(Path(path)), list(plugins), circuit))


def snapshot(run: Run | str | os.PathLike) -> Snapshot:
    """The run as it is now."""
    return (run if isinstance(run, Run) else load(run))._now()


class Run:
    """A search or a training, read from its folder. It follows the folder if the search goes on.

    Attributes:
        path: The run's folder.
    """

    def __init__(self, state: Snapshot) -> None:
        self.path, self._state = state.path, state
        self._model: nn.Module | None = None

    def __repr__(self) -> str:
        facts = ", ".join(f"{name} {value}" for name, value in self._facts().items())
        return f"<Run {str(self.path)!r}: {facts}>"

    def _repr_html_(self) -> str:
        facts = {"run": str(self.path)} | self._facts()
        cells = [f"<th>{escape(name)}</th><td>{escape(facts[name])}</td>" for name in facts]
        return f"<table>{''.join(f'<tr>{each}</tr>' for each in cells)}</table>"

    def _facts(self) -> dict[str, str]:
        """They need none of the run's plugins."""
        try:
            result = self._now().result
        except PhotonasError:
            return {"state": "unreadable"}
        if not result:
            return {"state": "unfinished"}
        facts = {}
        if result.test_score is not None:
            facts[f"test {result.metric}"] = f"{result.test_score:.4g}"
        if interval := result.test_score_interval:
            facts["95% interval"] = f"{interval[0]:.4g} to {interval[1]:.4g}"
        facts |= {"family": result.family, "parameters": f"{result.parameters:,}"}
        if result.modes:
            facts |= {"modes": str(result.modes), "photons": str(result.photons)}
        return facts

    @property
    def score(self) -> float | None:
        """The saved model's on the test rows, by the run's metric. None until there is one."""
        result = self._now().result
        return result.test_score if result else None

    @property
    def study(self) -> optuna.Study:
        """Every trial that has ended, also in a search that is still going. It takes no more."""
        return self._now().study

    @property
    def result(self) -> dict[str, Any] | None:
        """The contents of result.json. None until the run ends."""
        state = self._now()
        return copy.deepcopy(state.stored_result) if state.result else None

    @property
    def genome(self) -> dict[str, Any] | None:
        """The winner's genes or, until the run ends, those of the best candidate so far."""
        return self._now().genome

    @property
    def classes(self) -> list[Any]:
        """The labels, in the order of `predict_proba`'s columns. A regression has none."""
        return list(self._now().setup.task.classes)

    @property
    def model(self) -> nn.Module | None:
        """A torch module from raw samples to logits, or to the number. None until the run ends."""
        state = self._now()
        if state.result and self._model is None:
            self._model = state.predictor.module()
        return self._model

    def predict(self, X: Any, *, noisy: bool = False) -> NDArray:
        """Each raw sample's likeliest label, or its number. `noisy` adds the device's noise."""
        return self._predictor(noisy).predict(X)

    def predict_proba(self, X: Any, *, noisy: bool = False) -> NDArray:
        """Each raw sample's class probabilities. `noisy` adds the noise of the run's device."""
        return self._predictor(noisy).predict_proba(X)

    def _predictor(self, noisy: bool) -> Predictor:
        state = self._now()
        return state.noisy_predictor if noisy else state.predictor

    def _now(self) -> Snapshot:
        if self._state.is_outdated():
            settings = self._state.settings
            self._state = Snapshot(self._state.folder, settings.plugins, settings.circuit)
            self._model = None
        return self._state
