"""Every option, once. The flags, the keywords, their checks and the manual are made from these.

Nothing heavy is imported here, so that `--help` answers at once.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from annotated_types import Ge, Gt, Interval

Device = Literal["cpu", "cuda"]
MOST_WORKERS = 1024
DEVICES = get_args(Device)
Seed = Interval(ge=0, lt=2**32)


@dataclass(frozen=True)
class About:
    """An option's description.

    Attributes:
        metavar: What stands for its value after the flag. None if it has no flag.
        searching: It steers a search, and so `train` does not show it.
    """

    help: str
    metavar: str | None = "N"
    searching: bool = False


class Options:
    """Those of `search` and `train`. One that is None is left to the preset."""

    out: Annotated[
        Path | None,
        About(
            "The run's folder. Default: runs/NAME or, if that holds another run, runs/NAME-2.",
            "DIR",
        ),
    ] = None

    target: Annotated[
        str | None, About("A table's column to predict. Default: the last.", "COLUMN")
    ] = None
    task: Annotated[
        Literal["classification", "regression"] | None,
        About("Whether the target is a class or a number. Default: inferred from its values."),
    ] = None
    groups: Annotated[
        str | None,
        About(
            "Rows of one group, such as a patient, stay on one side of every split. "
            "Default: inferred; none turns that off.",
            "COLUMN",
        ),
    ] = None
    time: Annotated[
        str | None,
        About(
            "The latest rows by this column are the test. Default: inferred; none turns that off.",
            "COLUMN",
        ),
    ] = None
    drop: Annotated[list[str], About("Columns to leave out.", "COLUMN")] = []
    keep: Annotated[list[str], About("Columns to use, whatever they look like.", "COLUMN")] = []
    categorical: Annotated[list[str], About("Columns to read as categories.", "COLUMN")] = []
    image_size: Annotated[int | None, Ge(1), About("The side that image files are resized to.")] = (
        None
    )
    data_dir: Annotated[Path | None, About("Where a named dataset's files already lie.", "DIR")] = (
        None
    )
    test: Annotated[Any, About("Your own test set. Default: a fifth of the rows.", "DATA")] = None
    test_fraction: Annotated[
        float,
        Interval(ge=0, lt=1),
        About("The share of the rows that is kept for the test, if no test set is given.", None),
    ] = 0.2
    seed: Annotated[int, Seed, About("Fixes the split and every random draw. Default: 0.")] = 0
    split_seed: Annotated[
        int | None, Seed, About("Fixes the choice of test rows alone. Default: the seed.")
    ] = None

    family: Annotated[
        str,
        About(
            "The kind of model: hybrid, which is the default, circuit, reservoir, kernel; "
            "without a circuit, classical, network, fourier, rbf; or a plugin's.",
            "NAME",
        ),
    ] = "hybrid"
    preset: Annotated[
        Literal["default", "paper"],
        About("The space and the budgets. paper is Q-PhotoNAS as published."),
    ] = "default"
    metric: Annotated[
        str,
        About(
            "What candidates are judged by: auto, which is the default; accuracy, "
            "balanced_accuracy, f1, roc_auc or log_loss; r2, rmse or mae.",
            "NAME",
        ),
    ] = "auto"
    max_parameters: Annotated[
        int | None, Ge(1), About("A limit on the model's trained weights.")
    ] = None
    circuit: Annotated[
        Any,
        About("A function that returns your own merlin.QuantumLayer. From Python only.", None),
    ] = None
    final_epochs: Annotated[
        int | None, Interval(ge=1, le=100_000), About("Epochs of the winner's full training.")
    ] = None

    time_limit: Annotated[
        float | None,
        Gt(0),
        About(
            "End the search in time to have the winner trained within so many seconds.",
            "SECONDS",
            True,
        ),
    ] = None
    population: Annotated[
        int | None,
        Interval(ge=1, le=10_000),
        About("Candidates in a generation. Default: mostly 16.", searching=True),
    ] = None
    generations: Annotated[
        int | None,
        Interval(ge=1, le=100_000),
        About(
            "Breed exactly so many. Default: mostly up to 5. With a finished search as out, a "
            "larger number extends it.",
            searching=True,
        ),
    ] = None
    sampler: Annotated[
        Literal["ga", "tpe", "nsga2", "random"],
        About("Our genetic algorithm, which is the default, or one of Optuna's.", searching=True),
    ] = "ga"
    space: Annotated[
        Any,
        About("A mapping that gives genes other options, or a whole SearchSpace.", None, True),
    ] = None
    initial: Annotated[
        list[Any] | None,
        About("Genomes to try first: whole or in part, or their files.", None, True),
    ] = None
    proxy: Annotated[
        str | None,
        About(
            "The quick training that gives a candidate its fitness. Default: by the data.",
            "NAME",
            True,
        ),
    ] = None
    proxy_rows: Annotated[
        int | None, Ge(2), About("Training rows that the proxy trains on.", searching=True)
    ] = None
    proxy_epochs: Annotated[
        int | None,
        Interval(ge=1, le=100_000),
        About("Epochs that the proxy trains for.", searching=True),
    ] = None
    finalists: Annotated[
        int | None,
        Interval(ge=0, le=1000),
        About(
            "Candidates that are trained again before one wins. Default: mostly 4, and as many "
            "starts; on a small table of classes, all the starts. With 0, the fittest wins.",
            searching=True,
        ),
    ] = None
    pareto: Annotated[bool, About("Search the score against a cost.", searching=True)] = False
    against: Annotated[
        Literal["time", "parameters"],
        About(
            "That cost: time on the device, which is the default, or parameters.", searching=True
        ),
    ] = "time"
    storage: Annotated[
        str | None, About("An Optuna database that also receives the study.", "URL", True)
    ] = None

    qpu: Annotated[
        str | None, About("Keep to what this device can run, and train under its noise.", "NAME")
    ] = None
    max_seconds: Annotated[
        float | None,
        Gt(0),
        About(
            "A limit on the chip's seconds for a sample, without the cloud's wait. Default: 1.",
            "SECONDS",
        ),
    ] = None
    max_cost: Annotated[
        float | None, Gt(0), About("A limit on the device's price for a sample, in euros.", "EUROS")
    ] = None
    budget: Annotated[
        float | None, Gt(0), About("A limit on the price of the whole test set, in euros.", "EUROS")
    ] = None

    simulator: Annotated[
        Literal["native", "merlin"],
        About("merlin runs the hybrid's circuit, or your own, on MerLin's layer."),
    ] = "native"
    workers: Annotated[
        int | None,
        Interval(ge=0, le=MOST_WORKERS),
        About("Worker processes. Default: one for each core or GPU. 0 trains in this process."),
    ] = None
    device: Annotated[
        Device, About("What candidates train on. Default: cpu. cuda is experimental.")
    ] = "cpu"
    scheduler: Annotated[Any, About("Train on this Dask scheduler's workers.", "ADDRESS")] = None
    timeout: Annotated[
        float | None,
        Interval(ge=1, le=1e7),
        About(
            "After so many seconds on one batch, a training has hung. Default: 300, and more for "
            "large models. A first run compiles its kernels within this time.",
            "SECONDS",
        ),
    ] = None
    plugins: Annotated[
        list[Any], About("Plugin objects that are not installed. From Python only.", None)
    ] = []
    report: Annotated[bool, About("Write report.html at the end. Default: yes.")] = True
    progress: Annotated[bool, About("False prints nothing.", None)] = True
    config: Annotated[
        Path | None,
        About("A TOML file of options. Those that are given beside it override it.", "FILE.toml"),
    ] = None


class EvaluationOptions:
    """Those that `evaluate` adds."""

    folds: Annotated[int, Interval(ge=2, le=100), About("How many folds. Default: 5.")] = 5
    train_rows: Annotated[
        list[int], About("Also train on only so many rows of each fold.", "N")
    ] = []


@dataclass(frozen=True)
class Option:
    name: str
    type: Any
    default: Any
    about: About


def _read(owner: type) -> dict[str, Option]:
    hints = {name: get_args(hint) for name, hint in inspect.get_annotations(owner).items()}
    return {n: Option(n, args[0], getattr(owner, n), args[-1]) for n, args in hints.items()}


ALL = _read(Options) | _read(EvaluationOptions)
SEARCH = list(_read(Options))
TRAIN = [name for name in SEARCH if not ALL[name].about.searching]
EVALUATE = [name for name in ALL if name not in ("test", "test_fraction", "storage")]
OBJECTIVE = [
    *("target", "task", "groups", "time", "drop", "keep", "categorical", "image_size", "data_dir"),
    *("test", "test_fraction", "seed", "split_seed", "family", "metric", "max_parameters"),
    *("circuit", "space", "proxy", "proxy_rows", "proxy_epochs", "qpu", "max_seconds", "max_cost"),
    *("simulator", "device", "plugins"),
]
WORKERS = "workers", "device", "scheduler"


def described(names: Iterable[str]) -> str:
    """The lines of a docstring's `Args`."""
    lines = (f"{name}: {ALL[name].about.help}" for name in names)
    indents: Any = {"initial_indent": " " * 4, "subsequent_indent": " " * 8}
    return "\n".join(textwrap.fill(line, 96, **indents) for line in lines)


def takes[Function: Callable[..., Any]](names: list[str]) -> Callable[[Function], Function]:
    """Show these in place of `**options`: in the signature, and at the docstring's end."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        keyword = inspect.Parameter.KEYWORD_ONLY
        options = [
            inspect.Parameter(name, keyword, default=ALL[name].default, annotation=ALL[name].type)
            for name in names
        ]
        function.__signature__ = signature.replace(parameters=[*own, *options])
        function.__doc__ = f"{inspect.getdoc(function)}\n{described(names)}"
        return function

    return decorate
