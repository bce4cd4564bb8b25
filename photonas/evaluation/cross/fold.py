"""One fold: the whole search and each control's on its training rows, then their predictions."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas import files
from photonas.data.splitter import Division
from photonas.errors import InputError, PhotonasError
from photonas.evaluation import controls
from photonas.evaluation.analysis import Fit, with_shots_of
from photonas.evaluation.cross.steps import Steps
from photonas.families.family import Candidate
from photonas.families.job import Job, Outcome
from photonas.families.photonic import Photonic
from photonas.planning.setup import Setup
from photonas.searching.final import measure_circuit
from photonas.searching.session import Session

OWN = "own"
"""The searched model's name in a fold's files. A family's might be a control's, or no file's."""


@dataclass(frozen=True, eq=False)
class Fold:
    """
    Attributes:
        number: From 1.
        rows: The option `train_rows`, or None for all that the fold has.
        targets, test_rows, blocks: Of its test rows, as in `Splits`.
    """

    number: int
    rows: int | None
    division: Division
    setup: Setup
    folder: Path
    targets: NDArray
    test_rows: NDArray
    blocks: NDArray

    @property
    def title(self) -> str:
        return f"Fold {self.number}" + (f" with {self.rows:,} training rows" if self.rows else "")

    def load(self) -> dict[str, Fit] | None:
        """Each model's fit, if the fold is done."""
        try:
            names = files.read_json(self.folder / "done.json")["models"]
        except InputError, KeyError:
            return None
        fits = {name: fit for name in names if (fit := Fit.load(self._path(name)))}
        return fits if len(fits) == len(names) else None

    def run(
        self, session: Session, steps: Steps, on_trained: Callable[[list[Candidate]], None]
    ) -> None:
        fits = _Fitting(session, self.folder, steps).all(on_trained)
        for name, fit in fits.items():
            fit.save(self._path(name))
        files.write_json(self.folder / "done.json", {"models": list(fits)})
        shutil.rmtree(self.folder / ".work", ignore_errors=True)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"


@dataclass(frozen=True)
class _Fitting:
    session: Session
    folder: Path
    steps: Steps

    def all(self, on_trained: Callable[[list[Candidate]], None]) -> dict[str, Fit]:
        session, setup = self.session, self.session.setup
        self.steps.begin(0.3 if issubclass(setup.family, Photonic) else 0.85)
        found = self._search(OWN, setup, on_trained)
        model, epochs = found.candidate, found.winner.epochs
        self.steps.begin(0.03)
        job = session.full_job(model, epochs)
        [outcome] = self._train([job])
        if refusal := outcome.error or setup.size_refusal(outcome.parameters):
            raise PhotonasError(f"The winner's full training failed. {refusal}")
        scored, circuit = measure_circuit(session, model, outcome.weights)
        fits = {OWN: self._test(scored, job, outcome, circuit=circuit, cuts=found.winner.cuts)}
        if isinstance(model, Photonic):
            fits |= self._controls(model, outcome.parameters, epochs, scored.noise.shots)
        affordable = session.affords(session.parts.test)
        for name in controls.standard_models(setup):
            self.steps.begin(0.02)
            fits[name] = controls.fit_standard_model(session, name, affordable)
        return fits | {"constant": self._constant()}

    def _controls(
        self, model: Photonic, parameters: int, epochs: int, shots: int | None
    ) -> dict[str, Fit]:
        session, searches = self.session, {}
        for name, setup in controls.setups_to_search(session.setup, model, parameters):
            self.steps.begin(0.2 if name == "searched" else 0.35)
            searches[name] = self._search(name, setup)
        self.steps.begin(0.08)
        seeds = [session.setup.settings.seed]
        found = controls.jobs(session, model, parameters, epochs, searches, seeds)
        jobs = [job for [job] in found.values()]
        return {
            name: self._test(with_shots_of(job.candidate, model.genome, shots), job, outcome)
            for name, job, outcome in zip(found, jobs, self._train(jobs), strict=True)
        }

    def _search(self, name: str, setup: Setup, *on_trained: Any) -> controls.Search:
        paths = self.folder / f"{name}.log", self.folder / ".work" / name
        return controls.search(replace(self.session, setup=setup), *paths, *on_trained)

    def _train(self, jobs: list[Job]) -> list[Outcome]:
        with self.steps.stage("Training") as watch:
            jobs = [replace(job, curve=False) for job in jobs]
            return self.session.dispatcher.run(jobs, self.folder / ".work" / "final", watch=watch)

    def _test(self, candidate: Candidate, job: Job, outcome: Outcome, **notes: Any) -> Fit:
        if outcome.error:
            return Fit(error=outcome.error)
        test = self.session.parts.test
        predictions = self.session.predict(candidate, outcome.weights, test, probabilities=True)[0]
        notes |= {"genome": candidate.genome, "epochs": job.epochs}
        return Fit(predictions, parameters=outcome.parameters, notes=notes)

    def _constant(self) -> Fit:
        """Chosen on the training rows, as every other model is."""
        setup, parts = self.session.setup, self.session.parts
        answers = setup.task.constant_answers(parts.train.y)
        best = max(answers, key=lambda answer: setup.metric.fitness(parts.train.y, answer))
        if not (setup.metric.probabilities or self.session.affords(parts.test)):
            best = replace(best, probabilities=None)
        return Fit(best[np.zeros(len(parts.test), int)])
