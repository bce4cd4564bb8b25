"""The fitted model inside a pickled estimator, also of one that was pickled with format 1."""

import io
import pickle
from typing import Any

from photonas.data.preprocess import LINEAR, Preprocessor
from photonas.data.scaling import Taming
from photonas.families.family import Problem
from photonas.families.hybrid import Hybrid
from photonas.families.predictor import Predictor
from photonas.qpu import IdealQpu
from photonas.tasks.classification import Classification


class _Fields:
    """An object of a class that format 1 had."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state.get("__dict__", state))  # pydantic's have theirs one level down


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        gone = "photonas.training.predictor", "photonas.model.blueprint", "photonas.model.genes"
        return _Fields if module in gone else super().find_class(module, name)


def load_predictor(content: bytes) -> Predictor:
    old: Any = _Unpickler(io.BytesIO(content)).load()
    if isinstance(old, Predictor):
        return old
    fitted, genes = vars(old.preprocessor), vars(old.blueprint.genes)
    taming = Taming.identity(len(fitted["shift"]))
    preprocessor = Preprocessor(fitted["intake"], taming, *(fitted[name] for name in LINEAR))
    problem = Problem(
        task=Classification(fitted["classes"]),
        shape=preprocessor.shape,
        rows=0,
        phases=genes["inputs"],
        encoders={genes["phase_activation"]: old.blueprint.encoder},
        metric=Classification.metrics["accuracy"],
        preset="default",
        qpu=IdealQpu("", _Fields),  # type: ignore[arg-type]
        simulator=old.blueprint.simulator,
    )
    return Predictor(preprocessor, Hybrid(genes, problem), old.weights)
