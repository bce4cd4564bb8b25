"""The user's own circuit: a function that returns a layer, read into plain data."""

import inspect
import json
import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from photonas.errors import InputError, Mismatch
from photonas.optics.circuit import IDEAL, Circuit, Noise
from photonas.space import Genome

FORMAT_1 = "It was stored in format 1."
WANTED = "`circuit` must be a function that returns a new merlin.QuantumLayer or PhotonicLayer."
MOST_VARIANTS = 500
"""Each is built before the search starts, and stored with the run."""


@dataclass(frozen=True, eq=False)
class OwnCircuit:
    """What the function returns for one choice of its arguments.

    Attributes:
        probe: Its outputs for some fixed inputs. Format 1 stored none.
        design: The circuit as data. None if MerLin must run it, for the reason in `unread`.
        noise, weights, trained: The layer's own noise, its first weights, and which of them learn.
        make: Builds the layer, where there is no design. None if the run was opened without it.
    """

    inputs: int
    modes: int
    photons: int
    outputs: int
    probe: list[float] | None = None
    design: Circuit | None = None
    noise: Noise = IDEAL
    weights: Sequence[Sequence[float]] = ()
    trained: Sequence[bool] = ()
    unread: str = FORMAT_1
    make: Callable[[], Any] | None = field(default=None, repr=False)

    def build_on_merlin(self) -> Any:
        if self.make is None:
            raise InputError(
                f"This run's circuit is your own, and runs on MerLin. {self.unread} A run stores "
                "no code, so open it from Python, with photonas.load(path, circuit=...)."
            )
        return self.make()

    def to_json(self) -> dict[str, Any]:
        design = self.design and self.design.to_json()
        stored = vars(self) | {"design": design, "noise": vars(self.noise)}
        return {name: value for name, value in stored.items() if name != "make"}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> OwnCircuit:
        design = Circuit.from_json(stored["design"]) if stored.get("design") else None
        return cls(**{**stored, "design": design, "noise": Noise(**stored.get("noise", {}))})


@dataclass(frozen=True, eq=False)
class OwnCircuits:
    """All that the function returns.

    Attributes:
        genes: Those of its parameters that the genome sets.
        variants: By their values, as a JSON list. A text says why the function refused those.
    """

    genes: Sequence[str]
    variants: Mapping[str, OwnCircuit | str]

    @classmethod
    def of(
        cls, function: Any, options: Mapping[str, Sequence[Any]], seed: int, on_merlin: str = ""
    ) -> OwnCircuits:
        """`options` has each gene's. `on_merlin` is a reason to leave the circuits to MerLin."""
        if (count := math.prod(map(len, options.values()))) > MOST_VARIANTS:
            raise InputError(
                f"The genes of `circuit` have {count:,} combinations. The limit is {MOST_VARIANTS}."
            )
        variants: dict[str, OwnCircuit | str] = {}
        for values in product(*options.values()):
            arguments = dict(zip(options, values, strict=True))
            try:
                found: Any = _read(partial(_seeded, function, arguments, seed), on_merlin)
            except Mismatch as error:
                found = str(error)
            variants[json.dumps(values)] = found
        circuits = cls(list(options), variants)
        if not circuits.usable:
            raise InputError(str(next(iter(variants.values()))))
        return circuits

    @property
    def usable(self) -> list[OwnCircuit]:
        return [each for each in self.variants.values() if isinstance(each, OwnCircuit)]

    def key(self, genome: Genome) -> str:
        return json.dumps([genome.get(name) for name in self.genes])

    def chosen(self, genome: Genome) -> OwnCircuit:
        found = self.variants.get(self.key(genome), f"`circuit` has no variant {self.key(genome)}.")
        if isinstance(found, str):
            raise Mismatch(found)
        return found

    def to_json(self) -> dict[str, Any]:
        variants = {k: v if isinstance(v, str) else v.to_json() for k, v in self.variants.items()}
        return {"genes": list(self.genes), "variants": variants}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> OwnCircuits:
        variants = stored["variants"].items()
        return cls(
            stored["genes"],
            {k: v if isinstance(v, str) else OwnCircuit.from_json(v) for k, v in variants},
        )

    def same_as(self, other: OwnCircuits) -> bool:
        from photonas.networks.probes import same

        if (list(self.genes), self.variants.keys()) != (list(other.genes), other.variants.keys()):
            return False
        for key, one in self.variants.items():
            two = other.variants[key]
            if isinstance(one, str) or isinstance(two, str):
                alike = type(one) is type(two)
            elif one.probe and two.probe:
                alike = same(one.probe, two.probe)
            else:
                alike = (one.inputs, one.modes) == (two.inputs, two.modes)
            if not alike:
                return False
        return True

    def with_function(self, given: OwnCircuits) -> OwnCircuits:
        """These stored circuits, able to run on MerLin where they must."""
        variants = dict(self.variants)
        for key, own in variants.items():
            if isinstance(own, OwnCircuit) and not own.design:
                variants[key] = replace(own, make=getattr(given.variants[key], "make", None))
        return replace(self, variants=variants)


def parameters_of(function: Any) -> dict[str, bool]:
    """Each parameter's name, and whether it needs a value."""
    import torch

    if not callable(function) or isinstance(function, torch.nn.Module):
        raise InputError(f"{WANTED} It is a {type(function).__name__}.")
    return {
        name: each.default is each.empty
        for name, each in inspect.signature(function).parameters.items()
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }


def _read(make: Callable[[], Any], on_merlin: str) -> OwnCircuit:
    import torch

    from photonas.networks.probes import module_probe, same
    from photonas.optics.layer import PhotonicLayer

    layer, ours, unread = make(), None, on_merlin
    if isinstance(layer, PhotonicLayer):
        ours, unread = layer, ""
    elif not on_merlin:
        try:
            ours = PhotonicLayer.from_merlin(layer)
        except InputError as error:
            unread = str(error)
    if ours and ours.input_amplitudes is not None:
        ours, unread = None, "Its input state is a superposition."
    if ours:
        design = ours.circuit.general()
        sizes = design.inputs, design.modes, design.photons, design.outputs
        data: dict[str, Any] = {
            "design": design,
            "noise": ours.noise,
            "weights": [each.tolist() for each in ours.weights],
            "trained": [each.requires_grad for each in layer.parameters()],
        }
    else:
        quantum = getattr(layer, "quantum_layer", layer)
        if not hasattr(quantum, "n_photons"):
            raise InputError(f"{WANTED} It returns a {type(layer).__name__}. {unread}")
        with torch.no_grad():
            outputs = layer(torch.zeros(2, quantum.input_size)) if quantum.input_size else None
        if not isinstance(outputs, torch.Tensor) or outputs.is_complex():
            raise InputError(f"The layer that `circuit` returns cannot be used. {unread}")
        sizes = quantum.input_size, quantum.circuit.m, quantum.n_photons, outputs.shape[1]
        data = {"make": make}
    if not sizes[0]:
        raise InputError("The layer that `circuit` returns must take phases as its input.")
    probe = module_probe(layer, sizes[0])
    if not same(probe, module_probe(make(), sizes[0])):
        raise InputError(
            "`circuit` returns another circuit at each call. Give its random generator a seed."
        )
    return OwnCircuit(*sizes, probe, unread=unread, **data)


def _seeded(function: Callable[..., Any], arguments: dict[str, Any], seed: int) -> Any:
    """A function that draws a random unitary must draw the same one in every process."""
    import torch

    from photonas.draws import own_draws

    states = random.getstate(), np.random.get_state()
    try:
        random.seed(seed)
        np.random.seed(seed)
        with own_draws(seed):
            layer = function(**arguments)
    except (ValueError, AssertionError, InputError) as error:
        if not arguments:
            raise
        raise Mismatch(f"`circuit` refused {arguments}: {error}") from error
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
    if not isinstance(layer, torch.nn.Module):
        raise InputError(f"{WANTED} It returns a {type(layer).__name__}.")
    return layer
