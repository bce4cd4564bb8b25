"""Data, plugins, a plan and workers, brought together so that genomes can be trained."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from numpy.typing import NDArray

from photonas.contracts import DEFAULT_QPU, Measure, Rows, Score
from photonas.data import sources
from photonas.data.preprocess import Preprocessor
from photonas.data.samples import Selection
from photonas.data.splits import Splits, split, stratified_order
from photonas.devices.qpu import DEFAULT_SECONDS, Device, circuit_variants, describe
from photonas.errors import InputError, PhotonasError
from photonas.execution import calls as tasks
from photonas.execution.interface import Workers
from photonas.execution.local import InProcess
from photonas.execution.scheduler import Service
from photonas.families.job import Job, Outcome
from photonas.networks.blueprint import Blueprint, Shape, Variant
from photonas.optics.circuit import Noise
from photonas.registry import Registry
from photonas.searching import presets
from photonas.searching.plan import Plan
from photonas.settings import Settings
from photonas.space import Genome

WATCHED_ROWS = 10_000


class Recipe:
    """What turns a genome into a blueprint. It needs no data, so a stored run has one too."""

    def __init__(self, settings: Settings, plan: Plan, registry: Registry) -> None:
        self.settings, self.plan, self.registry = settings, plan, registry

    @cached_property
    def device(self) -> Device:
        return open_device(self.settings, self.registry)

    def blueprint(self, genome: Genome, shape: Shape) -> Blueprint:
        genes = self.plan.genes(genome).canonical(shape.sample)
        return Blueprint(
            genes,
            shape,
            self.registry.get("encoder", genes.phase_activation),
            noise=self.device.noise(genes) if self.settings.qpu else Noise(shots=genes.shots),
            simulator="own" if self.plan.own_circuit else self.settings.simulator,
            own_circuit=self.settings.circuit,
        )

    def check(self, workers: int) -> None:
        """Refuse a space with an impossible value, or one that memory or the device cannot run."""
        first = self.plan.first_genome
        for name, gene in self.plan.space.items():
            for option in gene.options:
                self.registry.get(
                    "encoder", self.plan.genes(first | {name: option}).phase_activation
                )
        variants = circuit_variants(self.plan)
        if self.settings.qpu:
            self.device.check_reachable(variants)
            variants = [genes for genes in variants if not self.device.objection(describe(genes))]
        on_merlin = self.settings.simulator == "merlin"
        batch = max(self.plan.space["batch_size"].options) if on_merlin else 0
        for genes in variants:
            noise = self.device.noise(genes) if self.settings.qpu else Noise()
            genes.circuit.check_memory(noise, workers, batch)


def open_device(settings: Settings, registry: Registry) -> Device:
    """The device that the run keeps to or, without one, the one that its times are estimated on."""
    name = settings.qpu or DEFAULT_QPU
    seconds = settings.max_seconds or DEFAULT_SECONDS if settings.qpu else math.inf
    return Device(name, registry.get("qpu", name), seconds, settings.max_cost or math.inf)


def read_splits(settings: Settings, registry: Registry) -> Splits:
    s = settings
    dataset = sources.load(s.data, registry, target=s.target, test=s.test, data_dir=s.data_dir)
    return split(dataset, sources.source_name(s.data), s.test_fraction, s.seed)


def make_plan(settings: Settings, splits: Splits, registry: Registry) -> Plan:
    if settings.preset == "paper":
        plan = presets.paper(len(splits.y))
    else:
        plan = presets.default(splits, list(registry.entries["encoder"]))
        if settings.qpu:
            plan = open_device(settings, registry).with_circuit_genes(plan)
        if settings.pareto:  # rungs go by the loss alone, and would stop the fast candidates
            plan = replace(plan, proxy="short-training")
    plan = plan.changed_by(settings)
    if settings.circuit is not None:
        from photonas.optics.reference import measure

        plan = plan.pinned(measure(settings.circuit), own_circuit=True)
    if plan.proxy_rows < 2:
        raise InputError(f"{len(splits.y)} training rows are too few to train on and validate.")
    if plan.proxy_rows >= len(splits.y):
        raise InputError(
            f"The proxy cannot train on {plan.proxy_rows:,} of the {len(splits.y):,} training "
            "rows: it needs some to validate on."
        )
    registry.get("proxy", plan.proxy)
    return plan


class Experiment:
    """
    Attributes:
        train, test: The two splits.
        proxy_train, proxy_validation: The two parts of `train` on which fitness is measured.
    """

    def __init__(
        self,
        recipe: Recipe,
        splits: Splits,
        preprocessor: Preprocessor,
        workers: Workers,
        folder: Path | None,
    ) -> None:
        """Workers on this machine share the samples through `folder`."""
        self.recipe, self.settings, self.plan = recipe, recipe.settings, recipe.plan
        self.shape = preprocessor.shape
        self._variant: Variant = "hybrid"
        self.service = Service(workers, self.settings.timeout)
        parts = {"train": (splits.X, splits.y), "test": (splits.X_test, splits.y_test)}
        prepared = (preprocessor.transform(X, y, name) for name, (X, y) in parts.items())
        self.train, self.test = ((workers.share(s, folder) if folder else s).rows for s in prepared)
        shuffled = self.train[stratified_order(self.train.y, self.settings.seed)]
        self.proxy_train = shuffled[: self.plan.proxy_rows]
        self.proxy_validation = shuffled[self.plan.proxy_rows :][: self.plan.validation_rows]

    @property
    def watched(self) -> Selection:
        """The rows behind a full training's learning curve. They choose nothing."""
        if not len(self.test):
            return self.proxy_validation[:256]
        return self.test[:: math.ceil(len(self.test) / WATCHED_ROWS)]

    @classmethod
    def in_memory(cls, settings: Settings) -> Experiment:
        """One that trains in this process, and writes nothing."""
        if settings.scheduler is not None:
            raise InputError("An objective trains in the calling process, so it has no scheduler.")
        registry = Registry(settings.plugins)
        splits = read_splits(settings, registry)
        recipe = Recipe(settings, make_plan(settings, splits, registry), registry)
        workers = InProcess(settings.device)
        recipe.check(workers.local)
        preprocessor = Preprocessor.fit(splits.X, splits.classes, recipe.plan.components)
        return cls(recipe, splits, preprocessor, workers, None)

    def blueprint(self, genome: Genome) -> Blueprint:
        return replace(self.recipe.blueprint(genome, self.shape), variant=self._variant)

    def with_variant(self, variant: Variant) -> Experiment:
        """The same experiment, with a control in the hybrid's place."""
        other = copy.copy(self)
        other._variant = variant
        return other

    def job(
        self, blueprint: Blueprint, train: Selection, validation: Selection, epochs: int
    ) -> Job:
        return Job(blueprint, train, validation, epochs, self.settings.seed, self.settings.metric)

    def full_job(self, blueprint: Blueprint, epochs: int) -> Job:
        return replace(self.job(blueprint, self.train, self.watched, epochs), keep=True)

    def predict(
        self, blueprint: Blueprint, outcome: Outcome, rows: Selection
    ) -> tuple[NDArray, NDArray]:
        """A trained model's likeliest class, and its circuit's survival, for each row."""
        arguments = blueprint, outcome.weights, rows, self.service.workers.device
        probabilities, survival = self.service.call(tasks.predict, *arguments)
        return probabilities.argmax(1), survival

    def right(self, blueprint: Blueprint, outcome: Outcome) -> NDArray:
        """For each test row, whether the trained model classifies it correctly."""
        return self.predict(blueprint, outcome, self.test)[0] == self.test.y

    def score(self, genomes: Sequence[Genome]) -> list[tuple[Score, Outcome | None]]:
        """The proxy's verdicts, each with the last training that it asked for."""
        trainer = ProxyTrainer(self)
        proxy = self.recipe.registry.get("proxy", self.plan.proxy)
        scores = proxy.score(genomes, self.proxy_train, self.proxy_validation, trainer)
        if len(scores) != len(genomes) or not all(isinstance(score, Score) for score in scores):
            raise PhotonasError(
                f"The proxy {self.plan.proxy!r} must return one Score for each candidate."
            )
        return [
            (score, trainer.latest.get(self.blueprint(g)))
            for g, score in zip(genomes, scores, strict=True)
        ]


class ProxyTrainer:
    """The `Trainer` that a proxy is given for one generation."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self.epochs = experiment.plan.proxy_epochs
        self.latest: dict[Blueprint, Outcome] = {}
        self._paused: dict[str, Outcome] = {}

    def fit(
        self,
        candidates: Sequence[Genome],
        train: Rows,
        validation: Rows,
        *,
        epochs: int | None = None,
        stop: int | None = None,
    ) -> list[Score]:
        jobs = [
            replace(job, stop=stop) for job in self._jobs(candidates, train, validation, epochs)
        ]
        outcomes = self._experiment.service.run(jobs, [self._paused.get(job.key) for job in jobs])
        scores = []
        for job, outcome in zip(jobs, outcomes, strict=True):
            self.latest[job.blueprint] = self._paused[job.key] = outcome
            if outcome.error:
                scores.append(Score(math.nan, error=outcome.error))
            else:
                curve = outcome.curve[: job.until]
                scores.append(Score(curve[-1], curve, outcome.validation_loss[job.until - 1]))
        return scores

    def measure(self, function: Measure, candidates: Sequence[Genome], rows: Rows) -> list[Score]:
        service, jobs = self._experiment.service, self._jobs(candidates, rows, rows, None)
        return service.call(tasks.measure, function, jobs, patience=service.patience(jobs))

    def _jobs(
        self, candidates: Sequence[Genome], train: Rows, validation: Rows, epochs: int | None
    ) -> list[Job]:
        if not (isinstance(train, Selection) and isinstance(validation, Selection)):
            raise PhotonasError("A proxy can only use the rows that it was given, or some of them.")
        e = self._experiment
        return [
            e.job(e.blueprint(genome), train, validation, epochs or self.epochs)
            for genome in candidates
        ]
