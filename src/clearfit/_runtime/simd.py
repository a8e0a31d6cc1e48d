"""Vectors of eight doubles for kernels.

Left to itself, the compiler runs short rows and loop tails one number at a time. Here a kernel
says what it means: `load` eight numbers, compute with the usual operators (a scalar stands for
eight copies), `store` or `total` the result. LLVM maps a vector to whatever registers the
processor has, so the order of additions is the same on every machine.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
Vector = Any  # Exists only inside kernels.

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_INT32 = ir.IntType(32)
_MANTISSA_BITS = _INTEGERS([52] * LANES)
_EXPONENT_BIAS = 1023

# Adding this rounds a double to an integer k, and leaves the exponent field of 2^k in its low bits.
ROUNDER = 1.5 * 2**52 + _EXPONENT_BIAS


class _VectorType(types.Type):
    """Numba's name for a vector of doubles, or of the truth values that comparing two gives."""


_vector, _mask = _VectorType("vector"), _VectorType("mask")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        held = _DOUBLES if kind == _vector else ir.VectorType(ir.IntType(1), LANES)
        super().__init__(manager, kind, held)


def padded(count: int) -> int:
    """`count`, rounded up to whole vectors."""
    return -(-count // LANES) * LANES


def _repeat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT32, LANES), None))


def _call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    signature = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's code generator for `emit(builder, *operands)`, with scalars made into vectors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [
            arg
            if isinstance(kind, _VectorType)
            else _repeat(builder, context.cast(builder, arg, kind, types.float64))
            for arg, kind in zip(args, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    return generate


def _define_operator(function: Any, result: _VectorType, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: result if _vector in (a, b) else None)
    for pair in (
        (_VectorType, _VectorType),
        (_VectorType, types.Number),
        (types.Number, _VectorType),
    ):
        lower_builtin(function, *pair)(_lanewise(emit))


def _arithmetic(opcode: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, opcode)(a, b, flags=("contract",))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


_define_operator(operator.add, _vector, _arithmetic("fadd"))
_define_operator(operator.iadd, _vector, _arithmetic("fadd"))
_define_operator(operator.sub, _vector, _arithmetic("fsub"))
_define_operator(operator.mul, _vector, _arithmetic("fmul"))
_define_operator(operator.truediv, _vector, _arithmetic("fdiv"))
_define_operator(operator.lt, _mask, _comparison("<"))
_define_operator(operator.gt, _mask, _comparison(">"))
_define_operator(operator.eq, _mask, _comparison("=="))


def _llvm_function(name: str) -> Callable[..., Any]:
    return _lanewise(lambda builder, v: _call(builder, f"llvm.{name}.v8f64", _DOUBLES, v))


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """Eight copies of `number`."""
    return _vector(number), _lanewise(lambda builder, v: v)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _vector(mask, chosen, otherwise), _lanewise(ir.IRBuilder.select)


@intrinsic
def absolute(_: Any, v: Any) -> Any:
    return _vector(v), _llvm_function("fabs")


@intrinsic
def sqrt(_: Any, v: Any) -> Any:
    return _vector(v), _llvm_function("sqrt")


@intrinsic
def power_of_two(_: Any, rounded: Any) -> Any:
    """2^k, given k + ROUNDER."""

    def emit(builder: Any, v: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(v, _INTEGERS), _MANTISSA_BITS), _DOUBLES)

    return _vector(rounded), _lanewise(emit)


@intrinsic
def binary_exponent(_: Any, v: Any) -> Any:
    """floor(log2 v), for positive v."""

    def emit(builder: Any, v: Any) -> Any:
        field = builder.lshr(builder.bitcast(v, _INTEGERS), _MANTISSA_BITS)
        field = builder.sitofp(builder.trunc(field, ir.VectorType(_INT32, LANES)), _DOUBLES)
        return builder.fsub(field, _DOUBLES([float(_EXPONENT_BIAS)] * LANES))

    return _vector(v), _lanewise(emit)


@intrinsic
def lane(_: Any, v: Any, index: Any) -> Any:
    return types.float64(v, types.int64), lambda _, builder, __, args: builder.extract_element(
        *args
    )


@intrinsic
def with_lane(_: Any, v: Any, number: Any, index: Any) -> Any:
    """`v` with `number` in lane `index`."""
    signature = _vector(v, types.float64, types.int64)
    return signature, lambda _, builder, __, args: builder.insert_element(*args)


@intrinsic
def total(_: Any, v: Any) -> Any:
    """The sum of the lanes, by halves."""

    def emit(builder: Any, v: Any) -> Any:
        while (half := v.type.count // 2) > 0:
            lanes = ir.VectorType(_INT32, half)
            low = builder.shuffle_vector(v, v, lanes(list(range(half))))
            v = builder.fadd(low, builder.shuffle_vector(v, v, lanes(list(range(half, 2 * half)))))
        return builder.extract_element(v, _INT32(0))

    return types.float64(v), _lanewise(emit)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Where `array[index]` is, for a call that starts (array, index). Nothing is checked."""
    kind, index_kind = signature.args[:2]
    several = isinstance(index_kind, types.BaseTuple)
    indices = cgutils.unpack_tuple(builder, args[1]) if several else [args[1]]
    kinds = index_kind if several else [index_kind]
    indices = [
        context.cast(builder, *pair, types.intp) for pair in zip(indices, kinds, strict=True)
    ]
    array = context.make_array(kind)(context, builder, args[0])
    item = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(
        item, ir.VectorType(context.get_data_type(kind.dtype), LANES).as_pointer()
    )


def _first_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _INTEGERS(list(range(LANES))), _repeat(builder, count))


def _read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    dtype = signature.args[0].dtype
    held = ir.VectorType(context.get_data_type(dtype), LANES)
    address = _address(context, builder, signature, args)
    if len(args) == 2:
        values = builder.load(address, align=1, typ=held)
    else:
        name, mask = f"llvm.masked.load.v8f{dtype.bitwidth}.p0", _first_lanes(builder, args[2])
        values = _call(builder, name, held, address, _INT32(1), mask, held(None))
    return values if dtype == types.float64 else builder.fpext(values, _DOUBLES)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Eight consecutive floats from `array[index]` on."""
    return _vector(array, index), _read


@intrinsic
def load_first(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Like `load`, but lanes from `count` on are zero and their memory is not touched."""
    return _vector(array, index, types.int64), _read


@intrinsic
def store(_: Any, array: Any, index: Any, v: Any) -> Any:
    """Write `v` to eight consecutive doubles from `array[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=1)

    return types.void(array, index, v), generate


@intrinsic
def store_first(_: Any, array: Any, index: Any, count: Any, v: Any) -> Any:
    """Like `store`, but only the lanes before `count`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, mask = _address(context, builder, signature, args), _first_lanes(builder, args[2])
        _call(
            builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), args[3], address, _INT32(1), mask
        )

    return types.void(array, index, types.int64, v), generate


@intrinsic
def ones_first(_: Any, count: Any) -> Any:
    """One in the lanes before `count`, zero in the others."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.uitofp(_first_lanes(builder, args[0]), _DOUBLES)

    return _vector(types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache. Harmless beyond the array's end."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        read, keep, data = _INT32(0), _INT32(3), _INT32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep, data)

    return types.void(array, index), generate
