"""Circuits from and to Perceval."""

from collections.abc import Mapping, Sequence
from typing import Any

import perceval as pcvl
from perceval.components import Barrier, BSConvention

from photonas.errors import InputError
from photonas.optics.circuit import Circuit, Measurement
from photonas.optics.elements import (
    Angle,
    Element,
    Permutation,
    Shifter,
    Splitter,
    Unitary,
    angles_of,
    matrix_of,
)
from photonas.optics.mesh import MeshCircuit
from photonas.optics.spaces import Space

SPLITTER_ANGLES = Splitter._fields[1:6]


def from_perceval(
    circuit: Any,
    input_state: Sequence[int],
    trainable: Sequence[str],
    inputs: Sequence[str],
    space: Space,
    measurement: Measurement,
) -> Circuit:
    """As in MerLin, each prefix takes its parameters in the order that they first appear."""
    if not isinstance(circuit, pcvl.ACircuit):
        raise InputError(f"Expected a perceval.Circuit, not a {type(circuit).__name__}.")
    state = tuple(map(int, input_state))
    if len(state) != circuit.m:
        raise InputError(f"The input state {list(state)} does not have {circuit.m} modes.")
    if isinstance(trainable, str) or isinstance(inputs, str):
        raise InputError("Give the prefixes of parameters as a list, even if there is only one.")
    names = [parameter.name for parameter in circuit.get_parameters()]
    named = {each: [n for n in names if n.startswith(each)] for each in (*trainable, *inputs)}
    weights, fed = (
        [name for prefix in each for name in named[prefix]] for each in (trainable, inputs)
    )
    for prefix, matches in named.items():
        if not matches:
            raise InputError(f"No parameter of the circuit starts with {prefix!r}.")
    if len({*weights, *fed}) < len(weights) + len(fed):
        raise InputError(f"Some parameter starts with two of the prefixes {[*trainable, *inputs]}.")
    angles = {name: Angle.of_weight(position) for position, name in enumerate(weights)}
    angles |= {name: Angle.of_input(position) for position, name in enumerate(fed)}
    sizes = tuple((prefix, len(named[prefix])) for prefix in trainable)
    return Circuit(state, elements_of(circuit, angles), len(fed), sizes, space, measurement)


def elements_of(circuit: Any, angles: Mapping[str, Angle]) -> tuple[Element, ...]:
    """`angles` says what each of the circuit's parameters stands for."""
    elements: list[Element] = []
    for (mode, *_), part in circuit:
        if part.requires_polarization:
            raise InputError(f"photonas does not simulate polarisation ({type(part).__name__}).")
        if isinstance(part, pcvl.PS):
            if float(getattr(part, "_max_error", 0)):
                raise InputError("photonas does not simulate a phase shifter's own max_error.")
            elements.append(Shifter(mode, _angle(part.param("phi"), angles)))
        elif isinstance(part, pcvl.BS):
            own: Any = (_angle(part.param(name), angles) for name in SPLITTER_ANGLES)
            elements.append(Splitter(mode, *own)._replace(convention=part.convention.name))
        elif isinstance(part, pcvl.PERM):
            elements.append(Permutation(mode, tuple(map(int, part.perm_vector))))
        elif isinstance(part, pcvl.Unitary):
            elements.append(Unitary.of(mode, part.compute_unitary()))
        elif not isinstance(part, Barrier):
            raise InputError(f"photonas does not simulate the component {type(part).__name__}.")
    return tuple(elements)


def _angle(parameter: Any, angles: Mapping[str, Angle]) -> Angle:
    if parameter.fixed:
        return Angle(float(parameter))
    if not isinstance(parameter, pcvl.Expression):
        return _named(parameter.name, angles)
    formula = parameter.spv
    symbols = sorted(formula.free_symbols, key=str)
    result = Angle(float(formula.subs(dict.fromkeys(symbols, 0))) if formula.is_polynomial() else 0)
    for symbol in symbols:
        if not formula.diff(symbol).is_number:
            raise InputError(f"An angle must be linear in its parameters, unlike {parameter.name}.")
        result = result.plus(_named(symbol.name, angles).times(float(formula.diff(symbol))))
    return result


def _named(name: str, angles: Mapping[str, Angle]) -> Angle:
    if name not in angles:
        raise InputError(f"The parameter {name!r} is neither trainable nor an input.")
    return angles[name]


def to_perceval(
    circuit: Circuit | MeshCircuit, weights: Sequence[Any], inputs: Sequence[Any] | None = None
) -> pcvl.Circuit:
    """Weights and inputs are numbers or Perceval parameters. By default inputs are x0, x1, …."""
    general = circuit.general()
    fed = [pcvl.P(f"x{n}") for n in range(general.inputs)] if inputs is None else inputs
    if (len(weights), len(fed)) != (general.weight_count, general.inputs):
        raise InputError(
            f"The circuit takes {general.weight_count} weights and {general.inputs} inputs, "
            f"not {len(weights)} and {len(fed)}."
        )
    values = [[_value(a, weights, fed) for a in angles_of(each)] for each in general.elements]
    return assemble(general, values)


class Template:
    """A circuit with its weights filled in, and a parameter for each angle that an input sets.

    Perceval wraps a parameter's value into one period, which would falsify a formula such as
    x / 2. So the formulas are worked out here.
    """

    def __init__(self, circuit: Circuit | MeshCircuit, weights: Sequence[float]) -> None:
        general = circuit.general()
        self._formulas: dict[str, Angle] = {}

        def value(angle: Angle) -> Any:
            offset = _value(angle._replace(inputs=()), weights, ())
            if not angle.inputs:
                return offset
            name = f"x{len(self._formulas)}"
            self._formulas[name] = Angle(offset, inputs=angle.inputs)
            return pcvl.P(name)

        self.circuit = assemble(general, [[*map(value, angles_of(e))] for e in general.elements])

    def values(self, inputs: Any) -> dict[str, float]:
        return {name: _value(angle, (), inputs) for name, angle in self._formulas.items()}


def assemble(circuit: Circuit, values: Sequence[Sequence[Any]]) -> pcvl.Circuit:
    """With these numbers or parameters as each element's angles."""
    result = pcvl.Circuit(circuit.modes)
    for element, own in zip(circuit.elements, values, strict=True):
        if isinstance(element, Shifter):
            part = pcvl.PS(*own)
        elif isinstance(element, Splitter):
            part = pcvl.BS(*own, convention=BSConvention[element.convention])
        elif isinstance(element, Permutation):
            part = pcvl.PERM(list(element.order))
        else:
            part = pcvl.Unitary(pcvl.Matrix(matrix_of(element)))
        result.add(element.mode, part)
    return result


def _value(angle: Angle, weights: Sequence[Any], inputs: Sequence[Any]) -> Any:
    terms = [(weights[n], factor) for n, factor in angle.weights]
    terms += [(inputs[n], factor) for n, factor in angle.inputs]
    number, named = angle.offset, []
    for value, factor in terms:
        if isinstance(value, pcvl.Parameter):
            named.append(value if factor == 1 else value * factor)
        else:
            number += float(value) * factor
    if not named:
        return number
    formula = sum(named[1:], named[0])
    return formula + number if number else formula
