"""Pickling for the Perceval objects that describe a layer. Plain `pickle` refuses several."""

import copyreg
import io
from functools import partial
from typing import Any

import cloudpickle
import perceval as pcvl
from exqalibur import FockState
from perceval.components.detector import IDetector


class _Pickler(cloudpickle.Pickler):
    """cloudpickle's part is the function that an interferometer keeps."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FockState):
            return pcvl.BasicState, (list(value),)
        if isinstance(value, pcvl.PostSelect):  # MerLin takes only the empty one
            return pcvl.PostSelect, ()
        if isinstance(value, pcvl.NoiseModel):  # its `__dict__` is a method
            return partial(pcvl.NoiseModel, **value.__dict__()), ()
        if isinstance(value, IDetector):
            return copyreg.__newobj__, (type(value),), vars(value) | {"_cache": {}}  # type: ignore[attr-defined]
        return super().reducer_override(value)


def dumps(value: Any) -> bytes:
    """For `pickle.loads`."""
    with io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()
