"""A run, read from its folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optuna
from numpy.typing import NDArray

from photonas import files
from photonas.data.preprocess import Preprocessor
from photonas.data.sources import Source
from photonas.errors import InputError
from photonas.execution import open_workers
from photonas.families.job import Outcome
from photonas.networks.blueprint import Blueprint
from photonas.registry import Registry
from photonas.runs.folder import RunFolder
from photonas.runs.journal import open_journal, open_study
from photonas.searching.coordinator import make_sampler, metrics, winners
from photonas.searching.experiment import Experiment, Recipe, read_splits
from photonas.searching.plan import Plan
from photonas.searching.session import open_experiment
from photonas.settings import Settings

if TYPE_CHECKING:
    from torch import nn

    from photonas.engines.predictor import Predictor


def load(path: str | os.PathLike, *, plugins: Iterable[object] = (), circuit: Any = None) -> Run:
    """Open a run: a finished one, a live one or one that was killed.

    A run stores no code, so its model needs the `plugins` and the `circuit` that it was given.
    """
    return Run(Path(path), plugins, circuit)


class Run:
    """
    Attributes:
        path: The run's folder.
        manifest: The contents of run.json.
    """

    def __init__(self, path: Path, plugins: Iterable[object] = (), circuit: Any = None) -> None:
        self.path, self.folder = path, RunFolder(path.absolute())
        self.manifest = RunFolder(path).read_manifest()
        try:
            data = self.manifest["data"]
            where = {"data": data["source"], "test": data["test"], "data_dir": data["data_dir"]}
            self.settings = Settings(
                **self.manifest["settings"],
                **where,
                out=path,
                plugins=list(plugins),
                circuit=circuit,
            )
            self.plan = Plan.from_json(self.manifest["plan"])
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise files.unreadable(self.folder.manifest, repr(error)) from error

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, {'finished' if self.result else 'unfinished'})"

    @cached_property
    def study(self) -> optuna.Study:
        """Every trial that has ended, also of a search that is still going."""
        name, sampler = self.manifest["study"], make_sampler(self.settings, self.plan)
        journal = open_journal(self.folder.journal) if self.folder.journal.exists() else None
        # Reading must not race the coordinator to create the study.
        stored = journal is not None and name in optuna.get_all_study_names(journal)
        return open_study(
            journal if stored else None, name, metrics(self.settings), sampler=sampler
        )

    @property
    def result(self) -> dict[str, Any] | None:
        """The contents of result.json. None until the run ends."""
        if not self.folder.result.exists():
            return None
        result = files.read_json(self.folder.result)
        for key in ("genome", "fitness", "test_accuracy", "test_size", "modes", "photons", "shots"):
            if key not in result:
                raise files.unreadable(self.folder.result, f"it lacks {key!r}")
        return result

    @property
    def genome(self) -> dict[str, Any] | None:
        """The winner's genes or, until the run ends, those of the best candidate so far."""
        if result := self.result:
            return result["genome"]
        return next((trial.params for trial in winners(self.study)), None)

    @property
    def classes(self) -> list[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        return self.preprocessor.classes

    @property
    def model(self) -> nn.Module | None:
        """Raw samples to logits, as a torch module. None until the run ends."""
        return self._model if self.result else None

    def predict_proba(self, X: Any, *, noisy: bool = False) -> NDArray:
        """Class probabilities for raw samples. `noisy` adds the noise of the run's device."""
        return self.predictor.predict_proba(X, noisy=noisy)

    def predict(self, X: Any, *, noisy: bool = False) -> NDArray:
        """The likeliest label for each raw sample."""
        return self.predictor.labels(self.predict_proba(X, noisy=noisy))

    # What follows serves photonas's own commands.

    def finished(self) -> dict[str, Any]:
        """`result`, for those who cannot do without it."""
        if result := self.result:
            return result
        raise InputError(f"{self.path} has no trained model yet. Repeat its command to finish it.")

    @cached_property
    def recipe(self) -> Recipe:
        settings, profile = self.settings, self.folder.profile(self.settings.qpu)
        if profile and profile.exists():
            settings = settings.model_copy(update={"qpu": str(profile)})
        return Recipe(settings, self.plan, Registry(settings.plugins))

    @cached_property
    def preprocessor(self) -> Preprocessor:
        return Preprocessor.load(self.folder.preprocessor)

    @cached_property
    def blueprint(self) -> Blueprint:
        """The saved model's, with the noise that it was scored under."""
        result = self.finished()
        blueprint = self.recipe.blueprint(result["genome"], self.preprocessor.shape)
        return replace(blueprint, noise=replace(blueprint.noise, shots=result["shots"]))

    @cached_property
    def outcome(self) -> Outcome:
        """The saved model's weights and learning curves. Its validation rows were the test rows."""
        self.finished()
        return Outcome.load(self.folder.model)[0]

    @cached_property
    def predictor(self) -> Predictor:
        from photonas.engines.predictor import Predictor

        return Predictor(self.preprocessor, self.blueprint, self.outcome.weights)

    @cached_property
    def _model(self) -> nn.Module:
        return self.predictor.module()

    @contextmanager
    def reopen(
        self,
        *,
        workers: int | None = None,
        device: str = "cpu",
        scheduler: Any = None,
        data: Source | None = None,
        data_dir: Path | None = None,
    ) -> Iterator[Experiment]:
        """Lock the run, read its data again and start workers, to train more on the same splits."""
        moved = {"data": data, "data_dir": data_dir}
        settings = self.settings.model_copy(
            update={k: v for k, v in moved.items() if v is not None}
        )
        if settings.data is None:
            raise InputError(
                f"{self.path} was made from data in memory. Pass that data again, as `data`."
            )
        with self.folder.lock(), open_workers(workers, device, scheduler) as pool:
            splits = read_splits(settings, self.recipe.registry)
            if splits.fingerprint != self.manifest["data"]["fingerprint"]:
                raise InputError(f"The data has changed since {self.path} was made from it.")
            with open_experiment(self.recipe, splits, self.folder, pool) as experiment:
                yield experiment
