"""Architecture search for hybrid photonic quantum-classical models.

Names are imported on first use, so that the sampler and `--help` never pay for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from photonas.api import analyze as analyze
    from photonas.api import compare as compare
    from photonas.api import evaluate as evaluate
    from photonas.api import objective as objective
    from photonas.api import search as search
    from photonas.api import train as train
    from photonas.contracts import CircuitDescription as CircuitDescription
    from photonas.contracts import Dataset as Dataset
    from photonas.contracts import Estimate as Estimate
    from photonas.contracts import Rows as Rows
    from photonas.contracts import Score as Score
    from photonas.contracts import Trainer as Trainer
    from photonas.devices.estimate import estimate as estimate
    from photonas.devices.processor import ProcessorPredictor as ProcessorPredictor
    from photonas.errors import InputError as InputError
    from photonas.errors import PhotonasError as PhotonasError
    from photonas.estimator import PhotoNASClassifier as PhotoNASClassifier
    from photonas.estimator import PhotoNASRegressor as PhotoNASRegressor
    from photonas.evolution.sampler import GroupedGASampler as GroupedGASampler
    from photonas.families.circuit import CircuitModel as CircuitModel
    from photonas.families.classical import Classical as Classical
    from photonas.families.family import Family as Family
    from photonas.families.family import NetworkFamily as NetworkFamily
    from photonas.families.family import Problem as Problem
    from photonas.families.family import Stage as Stage
    from photonas.families.hybrid import Hybrid as Hybrid
    from photonas.families.kernel import Kernel as Kernel
    from photonas.families.kernel import Rbf as Rbf
    from photonas.families.network import Network as Network
    from photonas.families.reservoir import Fourier as Fourier
    from photonas.families.reservoir import Reservoir as Reservoir
    from photonas.hookspecs import hookimpl as hookimpl
    from photonas.networks.encoder import PhaseEncoder as PhaseEncoder
    from photonas.optics.circuit import Circuit as Circuit
    from photonas.optics.circuit import Noise as Noise
    from photonas.optics.convert.accelerate import accelerate as accelerate
    from photonas.optics.fidelity import FidelityKernel as FidelityKernel
    from photonas.optics.layer import PhotonicLayer as PhotonicLayer
    from photonas.report import write_report as write_report
    from photonas.runs.run import Run as Run
    from photonas.runs.run import load as load
    from photonas.space import PAPER_SPACE as PAPER_SPACE
    from photonas.space import Gene as Gene
    from photonas.space import Genome as Genome
    from photonas.space import SearchSpace as SearchSpace
    from photonas.tasks.metric import Metric as Metric

_HOMES = {
    "Circuit": "optics.circuit",
    "CircuitDescription": "contracts",
    "CircuitModel": "families.circuit",
    "Classical": "families.classical",
    "Dataset": "contracts",
    "Estimate": "contracts",
    "Family": "families.family",
    "FidelityKernel": "optics.fidelity",
    "Fourier": "families.reservoir",
    "Gene": "space",
    "Genome": "space",
    "GroupedGASampler": "evolution.sampler",
    "Hybrid": "families.hybrid",
    "InputError": "errors",
    "Kernel": "families.kernel",
    "Metric": "tasks.metric",
    "Network": "families.network",
    "NetworkFamily": "families.family",
    "Noise": "optics.circuit",
    "PAPER_SPACE": "space",
    "PhaseEncoder": "networks.encoder",
    "PhotoNASClassifier": "estimator",
    "PhotoNASRegressor": "estimator",
    "PhotonasError": "errors",
    "PhotonicLayer": "optics.layer",
    "Problem": "families.family",
    "ProcessorPredictor": "devices.processor",
    "Rbf": "families.kernel",
    "Reservoir": "families.reservoir",
    "Rows": "contracts",
    "Run": "runs.run",
    "Score": "contracts",
    "SearchSpace": "space",
    "Stage": "families.family",
    "Trainer": "contracts",
    "accelerate": "optics.convert.accelerate",
    "analyze": "api",
    "compare": "api",
    "estimate": "devices.estimate",
    "evaluate": "api",
    "hookimpl": "hookspecs",
    "load": "runs.run",
    "objective": "api",
    "search": "api",
    "train": "api",
    "write_report": "report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'photonas' has no attribute {name!r}")
    return getattr(import_module(f"photonas.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
