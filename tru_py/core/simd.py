"""Vectors of LANES floats for Numba's kernels, and the loops over rows that are built from them.

Numba's own loops check for aliases and remainders, which costs as much as the work on a row of 128 floats.
Here a row's length must be a multiple of LANES, which divides every width of a model.
"""

from collections.abc import Callable
from operator import add, mul, sub, truediv
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from tru_py.core.aliases import Array

# A tile of a product keeps eight vectors in registers: sixteen of AVX-512's, or eight of AVX2's.
LANES = 32 if "+avx512f" in binding.get_host_cpu_features().flatten() else 8
TILE = 8  # rows

_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
# Numba's own annotations count the typing context as an argument, and lack its lesser options.
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
intrinsic: Decorator = numba.extending.intrinsic
inlined: Decorator = numba.njit(  # type: ignore[call-overload]
    nogil=True,
    forceinline=True,
    error_model="numpy",
    _nrt=False,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)


class _Vector(types.Type):
    pass


_VECTOR = _Vector("vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of array[row, column], which are the first three arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    at = [context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2)]
    return builder.bitcast(
        cgutils.get_item_pointer(context, builder, signature.args[0], array, at), _FLOATS.as_pointer()
    )


def _llvm(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments, **options
    )


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """A vector as it is, or a number in every lane."""
    if kind == _VECTOR:
        return value
    first = builder.insert_element(
        _FLOATS(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, first, _INTS(None))


def _lanewise(build: Callable[..., Any]) -> Callable[..., Any]:
    """Code for an intrinsic whose arguments are vectors or numbers."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(
            builder,
            *(_spread(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True)),
        )

    return code


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    return _VECTOR(array, row, column), lambda *site: site[1].load(_address(*site), align=4)


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    def code(*site: Any) -> None:
        site[1].store(site[3][3], _address(*site), align=4)

    return types.none(array, row, column, vector), code


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    def code(*site: Any) -> None:
        _llvm(site[1], "prefetch.p0", ir.VoidType(), _address(*site), *map(ir.IntType(32), (0, 3, 1)))

    return types.none(array, row, column), code


@intrinsic
def add_eight(_: Any, into: Any, row: Any, column: Any, factors: Any, rows: Any, other: Any) -> Any:
    """into[row, column : column + 8] += factors[:8] · rows[other, :8]"""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def pointer(array: int, *at: Any) -> Any:
            kind, eight = signature.args[array], ir.VectorType(ir.FloatType(), 8).as_pointer()
            held = context.make_array(kind)(context, builder, arguments[array])
            return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, held, at), eight)

        zero = context.get_constant(types.intp, 0)
        places = pointer(3, zero), pointer(4, arguments[5], zero), pointer(0, *arguments[1:3])
        values = [builder.load(place, align=4) for place in places]
        builder.store(_llvm(builder, "fmuladd.v8f32", values[0].type, *values), places[2], align=4)

    return types.none(into, types.intp, types.intp, factors, rows, types.intp), code


@intrinsic
def splat(_: Any, number: Any) -> Any:
    return _VECTOR(number), _lanewise(lambda builder, vector: vector)


@intrinsic
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left · right + addend"""
    return _VECTOR(left, right, addend), _lanewise(
        lambda b, *three: _llvm(b, f"fmuladd.v{LANES}f32", _FLOATS, *three)
    )


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    return _VECTOR(left, right), _lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    name, zero = f"vector.reduce.fadd.v{LANES}f32", ir.FloatType()(-0.0)
    return types.float32(vector), _lanewise(
        lambda b, x: _llvm(b, name, zero.type, zero, x, fastmath=["reassoc"])
    )


@intrinsic
def peak(_: Any, vector: Any) -> Any:
    name = f"vector.reduce.fmax.v{LANES}f32"
    return types.float32(vector), _lanewise(lambda b, x: _llvm(b, name, ir.FloatType(), x, fastmath=["nnan"]))


@intrinsic
def _times_power_of_two(_: Any, vector: Any, exponent: Any) -> Any:
    def build(builder: Any, vector: Any, exponent: Any) -> Any:
        shifted = builder.shl(builder.fptosi(exponent, _INTS), _INTS([23] * LANES))
        return builder.bitcast(builder.add(builder.bitcast(vector, _INTS), shifted), _FLOATS)

    return _VECTOR(vector, exponent), _lanewise(build)


def _define(operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _VECTOR(left, right), _lanewise(lambda builder, x, y: getattr(builder, instruction)(x, y))

    overload(operator, jit_options={"forceinline": True})(
        lambda x, y: (lambda x, y: apply(x, y)) if _VECTOR in (x, y) else None
    )


for _pair in ((add, "fadd"), (sub, "fsub"), (mul, "fmul"), (truediv, "fdiv")):
    _define(*_pair)


@inlined
def exp(x: Any) -> Any:
    """To f32's precision from −80 to 80, and flat beyond."""
    x = 0 - larger(0 - larger(x, -80), -80)
    whole = fma(x, 1.44269504, 12582912.0) - 12582912.0  # adding 1.5 · 2²³ rounds to a whole number
    rest = fma(whole, 2.12194440e-4, fma(whole, -0.693359375, x))
    series = fma(
        fma(fma(fma(rest, 1.3888889e-3, 8.3333333e-3), rest, 4.1666667e-2), rest, 0.16666667), rest, 0.5
    )
    return _times_power_of_two(fma(fma(series, rest, 1), rest, 1), whole)


@inlined
def fetch_row(array: Array, row: int) -> None:
    """Start to bring a row into the cache."""
    for column in range(0, array.shape[1], 16):
        prefetch(array, row, column)


@inlined
def dot(left: Array, i: int, right: Array, j: int) -> Any:
    """left[i] · right[j]"""
    sums = splat(0)
    for at in range(0, left.shape[1], LANES):
        sums = fma(load(left, i, at), load(right, j, at), sums)
    return total(sums)


@inlined
def set_row(into: Array, i: int, factor: Any, rows: Array, j: int) -> None:
    """into[i] = factor · rows[j]"""
    for at in range(0, into.shape[1], LANES):
        store(into, i, at, factor * load(rows, j, at))


@inlined
def add_row(into: Array, i: int, factor: Any, rows: Array, j: int) -> None:
    """into[i] += factor · rows[j]"""
    for at in range(0, into.shape[1], LANES):
        store(into, i, at, fma(factor, load(rows, j, at), load(into, i, at)))


@inlined
def multiply(left: Array, right: Array, into: Array) -> None:
    """into = left @ right, for matrices that fit the cache. `left` may be a transposed view, of whole TILEs.

    BLAS would first copy both into its own layout, which at this size takes a third of its time.
    """
    for at in range(0, into.shape[1], LANES):
        for i in range(0, len(into), TILE):
            a = b = c = d = e = f = g = h = splat(0)
            for k in range(len(right)):
                row = load(right, k, at)
                a, b = fma(left[i, k], row, a), fma(left[i + 1, k], row, b)
                c, d = fma(left[i + 2, k], row, c), fma(left[i + 3, k], row, d)
                e, f = fma(left[i + 4, k], row, e), fma(left[i + 5, k], row, f)
                g, h = fma(left[i + 6, k], row, g), fma(left[i + 7, k], row, h)
            for offset, sums in enumerate((a, b, c, d, e, f, g, h)):
                store(into, i + offset, at, sums)
