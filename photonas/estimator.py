"""The search as a scikit-learn classifier and regressor."""

from __future__ import annotations

import multiprocessing
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

import cloudpickle
import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import (
    Tags,
    _safe_indexing,
    check_array,
    check_consistent_length,
    check_random_state,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from photonas import api
from photonas.data import limits
from photonas.data.sources import Loaded
from photonas.errors import InputError
from photonas.options import described
from photonas.registry import plugin_name
from photonas.runs.journal import open_study
from photonas.runs.pickles import load_predictor
from photonas.runs.run import snapshot
from photonas.runs.snapshot import Snapshot
from photonas.space import Genome, SearchSpace

if TYPE_CHECKING:
    from torch import nn

OWN_PARAMETERS = "random_state", "workers", "out", "progress"
"""The others are options of `photonas.search`."""


class _Search(BaseEstimator):
    """What the classifier and the regressor share. `_manual` describes it."""

    def __init__(
        self,
        *,
        family: str = "hybrid",
        population: int | None = None,
        generations: int | None = None,
        final_epochs: int | None = None,
        time_limit: float | None = None,
        preset: str = "default",
        space: SearchSpace | Mapping[str, Any] | None = None,
        initial: Sequence[Genome] | None = None,
        metric: str = "auto",
        sampler: str = "ga",
        proxy: str | None = None,
        proxy_rows: int | None = None,
        proxy_epochs: int | None = None,
        finalists: int | None = None,
        groups: str | None = None,
        time: str | None = None,
        drop: Sequence[str] | None = None,
        keep: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
        qpu: str | None = None,
        max_seconds: float | None = None,
        max_cost: float | None = None,
        max_parameters: int | None = None,
        simulator: str = "native",
        circuit: Callable[..., Any] | None = None,
        plugins: Sequence[object] | None = None,
        workers: int | None = None,
        device: str = "cpu",
        scheduler: str | None = None,
        out: str | os.PathLike | None = None,
        progress: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.family = family
        self.population = population
        self.generations = generations
        self.final_epochs = final_epochs
        self.time_limit = time_limit
        self.preset = preset
        self.space = space
        self.initial = initial
        self.metric = metric
        self.sampler = sampler
        self.proxy = proxy
        self.proxy_rows = proxy_rows
        self.proxy_epochs = proxy_epochs
        self.finalists = finalists
        self.groups = groups
        self.time = time
        self.drop = drop
        self.keep = keep
        self.categorical = categorical
        self.qpu = qpu
        self.max_seconds = max_seconds
        self.max_cost = max_cost
        self.max_parameters = max_parameters
        self.simulator = simulator
        self.circuit = circuit
        self.plugins = plugins
        self.workers = workers
        self.device = device
        self.scheduler = scheduler
        self.out = out
        self.progress = progress
        self.random_state = random_state

    def to_torch(self) -> nn.Module:
        """The trained model as a new torch module, from raw samples to logits or to the number."""
        check_is_fitted(self)
        return self._predictor.module()

    def _targets(self, y: Any, **rules: Any) -> NDArray:
        self.__dict__.pop(
            "_predictor", None
        )  # a fit that fails must not leave the old model in use
        return validate_data(self, y=y, **rules)

    def _search(self, X: Any, y: NDArray, groups: Any, sample_weight: Any, task: str) -> NDArray:
        """Return the targets that took part."""
        self._by_column = isinstance(X, pd.DataFrame)
        X = self._samples(X, reset=True)
        if isinstance(groups, str) or not isinstance(self.groups, str | int | None):
            raise InputError(
                "The parameter `groups` names a column of X. `fit(X, y, groups=...)` takes a value "
                "for each row."
            )
        check_consistent_length(X, y, groups)
        data = Loaded(X, y, groups=groups)
        if sample_weight is not None:
            data = _weighted(data, sample_weight)
        options = self._options() | {"task": task}
        with ExitStack() as stack:
            if self.out is None:
                scratch = TemporaryDirectory(prefix="photonas-", ignore_cleanup_errors=True)
                folder = Path(stack.enter_context(scratch))
            else:
                folder = Path(self.out, _fit_name(data, options)).absolute()
            self._keep(snapshot(api.search(data, **options, out=folder)))
        self.run_path_ = None if self.out is None else folder
        return data.y

    def _samples(self, X: Any, *, reset: bool) -> Any:
        if isinstance(X, pd.DataFrame) and self._by_column:
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            rules = {"accept_sparse": "csr", "allow_nd": True, "ensure_all_finite": "allow-nan"}
            least = 2 if reset else 1
            X = validate_data(self, X, reset=reset, dtype=None, ensure_min_samples=least, **rules)
        if not sparse.issparse(X):
            return X
        if X.shape[0] * X.shape[1] > limits.NUMBERS:
            raise InputError(
                f"A sparse X is made dense, and {X.shape[0]:,} × {X.shape[1]:,} is over the limit "
                f"of {limits.NUMBERS:,} cells. Reduce it first, with TruncatedSVD for example."
            )
        return X.toarray()

    def _options(self) -> dict[str, Any]:
        options = self.get_params(deep=False)
        del options["out"]
        options["space"] = copy(self.space)  # it caches, and a fit must not change a parameter
        seed = options.pop("random_state")
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31)
        workers = self.workers
        if workers is None and self.scheduler is None:
            workers = _default_workers(self.device)
        return options | {"seed": seed, "workers": workers, "test_fraction": 0, "report": False}

    def _keep(self, run: Snapshot) -> None:
        """Take all that is needed from a folder that is about to go."""
        result, stored = run.finished(), run.study
        self.best_genome_, self.best_score_ = result.genome, result.fitness
        self.study_ = open_study(None, stored.study_name, run.objectives, sampler=stored.sampler)
        self.study_.add_trials(stored.get_trials(deepcopy=False))
        self._predictor = run.predictor
        if left_out := run.manifest.data.description.partition(" Left out: ")[2]:
            warnings.warn(f"Left out: {left_out}", stacklevel=4)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_predictor" in state:  # a plugin's encoder may be a lambda, which pickle refuses
            state["_predictor"] = cloudpickle.dumps(state["_predictor"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(type(self)().get_params() | state)  # it may predate a parameter
        if "_predictor" in state:
            self._predictor = load_predictor(state["_predictor"])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = inputs.three_d_array = True
        return tags


def _manual(model: str, attributes: str = "") -> str:
    names = [name for name in _Search().get_params() if name not in OWN_PARAMETERS]
    return f"""Searches for a {model}, and trains the winner on all the rows given to `fit`.

X is a table (an array or a DataFrame, with text columns and gaps if need be), or images of shape
(N, H, W) or (N, H, W, C). A parameter that is None is left to the preset.

Args:
    random_state: The search's seed. None or a `RandomState` draws one.
    workers: By default one process for each core or, inside a parallel `cross_val_score` or
        grid search, that job's share of them. With 0, it trains in this process.
    out: A folder to keep runs in. Each fit with other data or parameters gets its own
        subfolder, and the same fit resumes. By default no file is kept.
    progress: Show the search's progress on stderr.
{described(names)}

Attributes:
    best_genome_: The winner's genes.
    best_score_: Its fitness: the metric on validation rows, with an error such as the RMSE negated.
    study_: Every trial, as an Optuna study in memory.
    run_path_: The run's folder under `out`, or None.
    {attributes}
"""


class PhotoNASClassifier(ClassifierMixin, _Search):
    __doc__ = _manual("classifier", "classes_: The labels, in the order of the probabilities.")

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search and train. No rows are set aside for a test: that is the caller's to do.

        Rows with the same value in `groups` stay on one side when candidates are validated.
        `sample_weight` says how much each row counts, in the loss and in a candidate's fitness.
        """
        y = self._targets(y)
        if y.dtype.kind in "OU" and (unlabelled := pd.isna(y) | (y == "")).any():
            raise InputError(f"y[{unlabelled.argmax()}] is empty. Every sample needs a label.")
        check_classification_targets(y)
        self.classes_ = np.unique(self._search(X, y, groups, sample_weight, "classification"))
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each sample's probability of each of `classes_`, on the circuit without noise."""
        check_is_fitted(self)
        return self._predictor.predict_proba(self._samples(X, reset=False))

    def predict(self, X: Any) -> NDArray:
        """The likeliest label for each sample."""
        check_is_fitted(self)
        samples = self._samples(X, reset=False)
        return self.classes_[self._predictor.predictions(samples, probabilities=False).values]


class PhotoNASRegressor(RegressorMixin, _Search):
    __doc__ = _manual("regressor")

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search and train. No rows are set aside for a test: that is the caller's to do.

        Rows with the same value in `groups` stay on one side when candidates are validated.
        `sample_weight` says how much each row counts, in the loss and in a candidate's fitness.
        """
        self._search(X, self._targets(y, y_numeric=True), groups, sample_weight, "regression")
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Each sample's number, in the units of `y`, on the circuit without noise."""
        check_is_fitted(self)
        return self._predictor.predict(self._samples(X, reset=False))


def _weighted(data: Loaded, sample_weight: Any) -> Loaded:
    """Rows of weight 0 are left out, so that they do not even shift the scaling."""
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != data.y.shape:
        raise InputError(f"sample_weight has the shape {weights.shape}, and y has {data.y.shape}.")
    if weights.min() < 0:
        raise InputError(f"sample_weight[{weights.argmin()}] is negative.")
    if not weights.any():
        raise InputError("Every sample_weight is zero. At least one must be a non-zero number.")
    kept = np.flatnonzero(weights)
    groups = None if data.groups is None else _safe_indexing(data.groups, kept)
    weights = weights[kept] / weights.max() if np.ptp(weights[kept]) else None
    return Loaded(_safe_indexing(data.X, kept), data.y[kept], groups=groups, weights=weights)


def _default_workers(device: str) -> int | None:
    """In a pool's process, its share of the cores, which joblib gives as a limit on threads."""
    if multiprocessing.parent_process() is None:
        return None
    share = os.environ.get("OMP_NUM_THREADS", "")
    alone = not share.isdigit() or int(share) == 1
    return 0 if alone or device == "cuda" else int(share)


def _fit_name(data: Loaded, options: Mapping[str, Any]) -> str:
    """Clones share `out`, so a run's folder is named after all that decides its result."""
    incidental = "workers", "device", "scheduler", "progress"
    decisive = {name: repr(v) for name, v in options.items() if name not in incidental}
    decisive["plugins"] = " ".join(map(plugin_name, options["plugins"] or ()))
    decisive["circuit"] = getattr(options["circuit"], "__qualname__", "")
    arrays = (data.X, data.y, data.groups) + (() if data.weights is None else (data.weights,))
    return f"fit-{joblib.hash((arrays, decisive))[:12]}"
