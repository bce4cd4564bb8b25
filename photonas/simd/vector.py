"""A vector of real or complex numbers as a numba type, with arithmetic.

numba's own vectoriser gives up on loops that go through index tables, so kernels state their
vectors. A complex vector is its real parts followed by its imaginary parts. Scalars broadcast.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global, signature
from numba.extending import lower_builtin, models, register_model

_CHOSEN = vars(config)["CPU_FEATURES"]  # NUMBA_CPU_FEATURES, or None
_FEATURES = get_host_cpu_features() if _CHOSEN is None else _CHOSEN
LANES = 16 if "+avx512f" in _FEATURES else 8
"""Numbers in a vector: the float32s of one AVX-512 or AVX2 register, or of two on NEON."""

Parts = Sequence[ir.Value]
"""A vector in LLVM: its real part and, if it is complex, its imaginary part."""
Typed = tuple[Signature, Callable[..., Any]]
"""What an intrinsic returns for its arguments' types: a signature, and the code generator."""

intrinsic: Any = extending.intrinsic  # its declared type is the typer's, which no caller sees
_I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, real: types.Float, width: int = LANES, parts: int = 1) -> None:
        self.real, self.width, self.parts = real, width, parts
        super().__init__(f"Vector({real}, {width}, {parts})")

    def with_parts(self, parts: int) -> Vector:
        return Vector(self.real, self.width, parts)

    @property
    def part(self) -> ir.VectorType:
        return ir.VectorType(
            ir.FloatType() if self.real.bitwidth == 32 else ir.DoubleType(), self.width
        )


class Pointer(types.Type):
    """`p[i]` reads or writes a number or a vector, and `p + n` moves on by n of them. Unchecked."""

    def __init__(self, element: types.Type) -> None:
        self.element = element
        super().__init__(f"Pointer({element})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.LiteralStructType([kind.part] * kind.parts))


@register_model(Pointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, manager.lookup(kind.element).get_value_type().as_pointer())


def _widest(kinds: Sequence[Any]) -> Any:
    return max((k for k in kinds if isinstance(k, Vector)), key=lambda k: k.parts, default=None)


def _splat(builder: ir.IRBuilder, scalar: ir.Value, width: int) -> ir.Value:
    empty = ir.Constant(ir.VectorType(scalar.type, width), None)
    first = builder.insert_element(empty, scalar, _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, width), None))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `emit(builder, *operands)`, on lists of real and imaginary parts, into a lowering."""

    def lower(
        context: Any, builder: ir.IRBuilder, call: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        like = _widest(call.args)
        operands = [
            [builder.extract_value(value, part) for part in range(kind.parts)]
            if isinstance(kind, Vector)
            else [_splat(builder, context.cast(builder, value, kind, like.real), like.width)]
            for kind, value in zip(call.args, values, strict=True)
        ]
        result = emit(builder, *operands)
        return (
            cgutils.make_anonymous_struct(builder, result) if isinstance(result, list) else result
        )

    return lower


def _llvm(
    builder: ir.IRBuilder,
    name: str,
    *operands: ir.Value,
    returns: Any = None,
    fastmath: Sequence[str] = (),
) -> ir.Value:
    kind = operands[-1].type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}"
    declared = ir.FunctionType(returns or kind, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, declared, f"llvm.{name}.{suffix}")
    return builder.call(function, operands, fastmath=fastmath)


def _multiply_add(builder: ir.IRBuilder, a: Parts, b: Parts, c: Parts = ()) -> Parts:
    sums = dict(enumerate(c))
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            part, factor = (i + j) % 2, builder.fneg(x) if i + j == 2 else x
            if part in sums:
                sums[part] = _llvm(builder, "fmuladd", factor, y, sums[part])
            else:
                sums[part] = builder.fmul(factor, y)
    return [sums[part] for part in sorted(sums)]


def _overload(
    functions: Any, typer: Callable[..., Any], patterns: Any, lower: Callable[..., Any]
) -> None:
    class Template(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            returns = typer(*args)
            return None if returns is None else signature(returns, *args)

    for function in functions:
        infer_global(function)(Template)
        for pattern in patterns:
            lower_builtin(function, *pattern)(lower)


def _arithmetic(name: str, emit: Callable[..., Any]) -> None:
    functions = getattr(operator, name), getattr(operator, f"i{name}")
    patterns = (Vector, Vector), (Vector, types.Number), (types.Number, Vector)
    _overload(functions, lambda *kinds: _widest(kinds), patterns, _lowering(emit))


def _by_part(instruction: str) -> Callable[..., Any]:
    return lambda ir_, a, b: [getattr(ir_, instruction)(*pair) for pair in zip(a, b, strict=True)]


_arithmetic("add", _by_part("fadd"))
_arithmetic("sub", _by_part("fsub"))
_arithmetic("truediv", _by_part("fdiv"))
_arithmetic("mul", _multiply_add)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Typed:
    """a·b + c."""
    return _widest((a, b, c))(a, b, c), _lowering(_multiply_add)


@intrinsic
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Typed:
    """Lane by lane, `then` where a > b. A NaN is not greater."""

    def emit(builder: ir.IRBuilder, a: Parts, b: Parts, then: Parts, otherwise: Parts) -> Any:
        return [builder.select(builder.fcmp_ordered(">", a[0], b[0]), then[0], otherwise[0])]

    return _widest((a, b))(a, b, then, otherwise), _lowering(emit)


@intrinsic
def complex_of(_: Any, real: Any, imaginary: Any) -> Typed:
    return _widest((real, imaginary)).with_parts(2)(real, imaginary), _lowering(
        lambda _, a, b: a + b
    )


@intrinsic
def spread(_: Any, like: Any, number: Any) -> Typed:
    """A real vector with this number in every lane."""
    return like.with_parts(1)(like, number), _lowering(lambda _, like, number: number)


def _unary(emit: Callable[..., Any], parts: int | None = None) -> Any:
    def typer(_: Any, a: Any) -> Typed:
        return a.with_parts(parts or a.parts)(a), _lowering(emit)

    return intrinsic(typer)


def _power_of_two(builder: ir.IRBuilder, a: Parts) -> Parts:
    bits = ir.VectorType(_I32, a[0].type.count)
    biased = builder.bitcast(builder.fadd(a[0], a[0].type(2.0**23 + 127)), bits)
    return [builder.bitcast(builder.shl(biased, bits(23)), a[0].type)]


def _norm(builder: ir.IRBuilder, a: Parts) -> Parts:
    return _multiply_add(builder, a[:1], a[:1], [builder.fmul(a[1], a[1])])


real = _unary(lambda _, a: a[:1], parts=1)
imaginary = _unary(lambda _, a: a[1:], parts=1)
conjugate = _unary(lambda builder, a: a[:1] + [builder.fneg(part) for part in a[1:]])
times_i = _unary(lambda builder, a: [builder.fneg(a[1]), a[0]])
squared_modulus = _unary(_norm, parts=1)
zero_like = _unary(lambda _, a: [part.type(None) for part in a])
absolute = _unary(lambda builder, a: [_llvm(builder, "fabs", *a)])
sqrt = _unary(lambda builder, a: [_llvm(builder, "sqrt", *a)])
nearest_integer = _unary(lambda builder, a: [_llvm(builder, "rint", *a)])
power_of_two = _unary(_power_of_two)  # of float32 whole numbers from -126 to 127


@intrinsic
def total(_: Any, a: Any) -> Typed:
    """The sum of a real vector's lanes."""

    def emit(builder: ir.IRBuilder, a: Parts) -> Any:
        scalar = a[0].type.element
        return _llvm(
            builder, "vector.reduce.fadd", scalar(-0.0), *a, returns=scalar, fastmath=("reassoc",)
        )

    return a.real(a), _lowering(emit)


@intrinsic
def uniform(_: Any, like: Any, key: Any, counter: Any) -> Typed:
    """Random numbers in [0, 1): lane l gets the MurmurHash3 finaliser of (key, counter + l)."""

    def lower(
        context: Any, builder: ir.IRBuilder, call: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        bits = ir.VectorType(_I32, like.width)
        key, counter = (_splat(builder, builder.trunc(v, _I32), like.width) for v in values[1:])
        h = builder.add(counter, bits(list(range(like.width))))
        h = builder.add(builder.mul(h, bits(0x9E3779B9)), key)
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
            h = builder.mul(builder.xor(h, builder.lshr(h, bits(shift))), bits(factor))
        whole = builder.sitofp(builder.lshr(h, bits(8)), like.part)
        return cgutils.make_anonymous_struct(builder, [builder.fmul(whole, like.part(2.0**-24))])

    return like.with_parts(1)(like, types.int64, types.int64), lower


def _element(
    context: Any, builder: ir.IRBuilder, call: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    return builder.gep(values[0], [context.cast(builder, values[1], call.args[1], types.intp)])


def _read(
    context: Any, builder: ir.IRBuilder, call: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    return builder.load(_element(context, builder, call, values), align=1)


def _write(
    context: Any, builder: ir.IRBuilder, call: Signature, values: Sequence[ir.Value]
) -> None:
    value = context.cast(builder, values[2], call.args[2], call.args[0].element)
    builder.store(value, _element(context, builder, call, values), align=1)


def _on_pointers(returns: Any) -> Callable[..., Any]:
    return lambda first, *_: returns(first) if isinstance(first, Pointer) else None


_AT = Pointer, types.Integer
_overload([operator.add, operator.iadd], _on_pointers(lambda p: p), [_AT], _element)
_overload([operator.getitem], _on_pointers(lambda p: p.element), [_AT], _read)
_overload([operator.setitem], _on_pointers(lambda p: types.none), [(*_AT, types.Any)], _write)


def _pointer_to(element: Any, source: Any) -> Callable[..., Any]:
    """The lowering that views an array, a pointer or an address as a pointer to `element`."""

    def lower(
        context: Any, builder: ir.IRBuilder, call: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        target = context.get_value_type(Pointer(element))
        if isinstance(source, types.Integer):
            return builder.inttoptr(values[0], target)
        if isinstance(source, types.Array):
            return builder.bitcast(
                context.make_array(source)(context, builder, values[0]).data, target
            )
        return builder.bitcast(values[0], target)

    return lower


def _real_type(source: Any) -> Any:
    held = getattr(source, "element", None) or getattr(source, "dtype", types.float32)
    return getattr(held, "real", held)


def _view(element_of: Callable[..., Any]) -> Any:
    """An intrinsic that views memory anew. A bare address holds float32s."""

    def typer(_: Any, source: Any) -> Typed:
        element = element_of(_real_type(source))
        return Pointer(element)(source), _pointer_to(element, source)

    return intrinsic(typer)


numbers = _view(lambda real: real)
integers = _view(lambda _: types.int32)
long_integers = _view(lambda _: types.int64)
vectors = _view(Vector)
wide_vectors = _view(lambda real: Vector(real, 2 * LANES))
complex_vectors = _view(lambda real: Vector(real, parts=2))


@intrinsic
def numbers_like(_: Any, address: Any, other: Any) -> Typed:
    """The numbers at an address, of the same type as those of an array or at a pointer."""
    real = _real_type(other)
    return Pointer(real)(address, other), _pointer_to(real, address)
