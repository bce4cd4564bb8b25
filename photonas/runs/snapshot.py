"""A run's folder as it is at one moment. The commands that only read a run work on this."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optuna

from photonas import files
from photonas.data.preprocess import Preprocessor
from photonas.errors import InputError, PhotonasError
from photonas.families.family import Candidate
from photonas.families.job import Outcome
from photonas.networks.own_circuit import OwnCircuits
from photonas.optics.circuit import IDEAL
from photonas.planning.plan import Plan
from photonas.planning.samplers import make_sampler
from photonas.planning.setup import Setup, objectives, pose_problem
from photonas.registry import Registry
from photonas.runs import probes
from photonas.runs.folder import RunFolder
from photonas.runs.journal import open_journal, open_study
from photonas.runs.manifest import Manifest
from photonas.runs.result import Result
from photonas.runs.tables import Tested
from photonas.runs.trials import winners
from photonas.settings import Settings
from photonas.tasks.lookup import find_metric, task_from_json
from photonas.tasks.metric import Metric

if TYPE_CHECKING:
    from photonas.families.predictor import Predictor


class Snapshot:
    """
    Attributes:
        stored_result: The contents of result.json. None until the run ends.
    """

    def __init__(
        self, folder: RunFolder, plugins: Sequence[object] = (), circuit: Any = None
    ) -> None:
        self.folder, self.path, self._stamp = folder, folder.name, _stamp(folder)
        self.manifest = Manifest.read(folder)
        self.plan, data = Plan.from_json(self.manifest.plan), self.manifest.data
        where: dict[str, Any] = {"data": data.source, "test": data.test, "data_dir": data.data_dir}
        given = {"plugins": list(plugins), "circuit": circuit, "out": folder.name}
        self.settings = Settings(**self.manifest.settings, **where, **given)

    def is_outdated(self) -> bool:
        return self.folder.manifest.exists() and _stamp(self.folder) != self._stamp

    @property
    def searched(self) -> bool:
        """Whether the run is a search, and not the training of one genome."""
        return self.manifest.command == "search"

    @cached_property
    def stored_result(self) -> dict[str, Any] | None:
        if self._stamp[1] is None:
            return None
        return self._unchanged(files.read_json(self.folder.result))

    @cached_property
    def result(self) -> Result | None:
        stored = self.stored_result
        return (
            None
            if stored is None
            else Result.parse(stored, self.settings.metric, self.folder.result)
        )

    def finished(self) -> Result:
        """`result`, for those who cannot do without it."""
        if self.result is None:
            raise InputError(
                f"{self.path} has no trained model yet. Repeat its command to finish it."
            )
        return self.result

    @cached_property
    def tested(self) -> Tested | None:
        """The test rows' predictions. Format 1 stored none."""
        path = self.folder.test_predictions
        if not self.finished().test_size or "task" not in (self.stored_result or {}):
            return None
        return self._unchanged(Tested.read(path, task_from_json(self.manifest.data.task or {})))

    @cached_property
    def study(self) -> optuna.Study:
        """Every trial that has ended, also of a search that is still going."""
        name, path = self.manifest.study, self.folder.journal
        journal = open_journal(path, takes_trials=False) if path.exists() else None
        # Reading must not race the coordinator to create the study.
        if journal and name not in optuna.get_all_study_names(journal):
            journal = None
        sampler = make_sampler(self.settings, self.plan)
        return open_study(journal, name, self.objectives, sampler=sampler)

    @property
    def genome(self) -> dict[str, Any] | None:
        """The winner's genes or, until the run ends, those of the best candidate so far."""
        if self.result:
            return dict(self.result.genome)
        return next((trial.params for trial in winners(self.study)), None)

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.settings.plugins)

    @cached_property
    def metric(self) -> Metric:
        task = str(self.settings.task)
        return find_metric(self.settings.metric, task, self.registry.all("metric"))

    @property
    def objectives(self) -> dict[str, str]:
        return objectives(self.metric, self.settings.second_objective)

    @cached_property
    def setup(self) -> Setup:
        settings, data = self.settings, self.manifest.data
        if data.task is None or data.sample is None:
            raise files.unreadable(self.folder.preprocessor, "it holds no classes")
        profile = self.folder.profile(settings.qpu)
        if profile and profile.exists():
            settings = settings.model_copy(update={"qpu": str(profile)})
        sizes = task_from_json(data.task), data.sample, data.train_rows
        circuits = self._own_circuits()
        problem = pose_problem(
            settings, self.registry, self.metric, *sizes, circuits, data.test_rows
        )
        family = self.registry.get("family", settings.family).for_problem(problem)
        return Setup(settings, self.plan, problem, family, self.metric, self.registry)

    @cached_property
    def preprocessor(self) -> Preprocessor:
        return Preprocessor.load(self.folder.preprocessor)

    @cached_property
    def saved(self) -> tuple[Outcome, dict[str, Any]]:
        """The saved model's weights and learning curves, and the notes in its file."""
        self.finished()
        return self._unchanged(Outcome.load(self.folder.model))

    @property
    def outcome(self) -> Outcome:
        return self.saved[0]

    @cached_property
    def candidate(self) -> Candidate:
        """The saved model's, without noise."""
        return self.setup.ideal_candidate(self.finished().genome)

    @cached_property
    def predictor(self) -> Predictor:
        """Without noise."""
        from photonas.families.predictor import Predictor

        self.check_code()
        return Predictor(self.preprocessor, self.candidate.under(IDEAL), self.outcome.weights)

    @cached_property
    def noisy_predictor(self) -> Predictor:
        """With the noise that the saved model was scored under."""
        noise = self.setup.qpu.noise(self.finished().shots)
        return replace(self.predictor, candidate=self.candidate.under(noise))

    def check_code(self, call: probes.Call = probes.here) -> None:
        """Refuse plugins that no longer compute what the saved model was trained with."""
        outcome, notes = self.saved
        probes.EncoderProbes(self.folder, self.setup, call).check(self.candidate.encoding())
        found = probes.model_probe(self.setup, self.candidate, outcome.weights, call)
        probes.check_model(notes.get("probe"), found, self.settings.family, self.folder)

    def _own_circuits(self) -> OwnCircuits | None:
        stored, function = self.manifest.own_circuits(), self.settings.circuit
        if stored is None or function is None:
            return stored
        options = {name: self.plan.space[name].options for name in stored.genes}
        on_merlin = "" if all(own.design for own in stored.usable) else "It was stored so."
        given = OwnCircuits.of(function, options, self.settings.seed, on_merlin)
        if not stored.same_as(given):
            raise InputError(
                f"The circuit has changed since {self.path} was made. Restore its function."
            )
        return stored.with_function(given)

    def _unchanged(self, value: Any) -> Any:
        """A file that is read late must still belong with the others."""
        if self.is_outdated():
            raise PhotonasError(f"{self.path} got a new model while it was read. Try again.")
        return value


def _stamp(folder: RunFolder) -> list[tuple[int, ...] | None]:
    """result.json goes before a model is replaced, and comes back after."""
    return [_version(folder.manifest), _version(folder.result)]


def _version(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except FileNotFoundError, NotADirectoryError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
