"""A float32 vector type for Numba. It compiles to SIMD on any CPU, whereas auto-vectorisation is unreliable."""

import operator
from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
CACHE_LINE_BYTES = 64
# Options for a function that only compiled code calls. Its wrappers would take a quarter of the compile time.
NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_MANTISSA_BITS = 23
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: object, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_VECTOR = _VectorType()


def _broadcast_to_vector(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, value_type: types.Type
) -> ir.Value:
    if value_type == _VECTOR:
        return value
    scalar = context.cast(builder, value, value_type, types.float32)
    first = builder.insert_element(_FLOATS(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _define_lanewise(emit: Callable[..., ir.Value]) -> Callable:
    """Return an intrinsic of two vectors. A scalar argument is broadcast."""

    def resolve_types(_: object, left: types.Type, right: types.Type) -> tuple:
        def generate_code(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list) -> ir.Value:
            operands = zip(values, signature.args, strict=True)
            return emit(builder, *(_broadcast_to_vector(context, builder, *operand) for operand in operands))

        return _VECTOR(left, right), generate_code

    return intrinsic(resolve_types)


def _define_operator(python_operator: Callable, instruction: str, *flags: str) -> None:
    function = _define_lanewise(lambda builder, left, right: getattr(builder, instruction)(left, right, flags=flags))
    overload(python_operator)(
        lambda left, right: (lambda left, right: function(left, right)) if _VECTOR in (left, right) else None
    )


_define_operator(operator.add, "fadd", "contract")
_define_operator(operator.sub, "fsub", "contract")
_define_operator(operator.mul, "fmul", "contract")

# `left` is returned where it is NaN.
maximum = _define_lanewise(
    lambda builder, left, right: builder.select(builder.fcmp_ordered(">", right, left), right, left)
)

# The low bits of `right`, read as an integer, are added to the exponent of `left`.
add_to_exponent = _define_lanewise(
    lambda builder, left, right: builder.bitcast(
        builder.add(
            builder.bitcast(left, _INTEGERS), builder.shl(builder.bitcast(right, _INTEGERS), _INTEGERS(_MANTISSA_BITS))
        ),
        _FLOATS,
    )
)


@intrinsic
def splat(_: object, value: types.Type) -> tuple:
    """Broadcast a scalar to every lane."""
    return _VECTOR(value), lambda context, builder, signature, values: _broadcast_to_vector(
        context, builder, values[0], value
    )


def _get_vector_pointer(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list) -> ir.Value:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    indices = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, value, value_type, types.intp) for value, value_type in indices]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, array_type, array, index), _FLOATS.as_pointer())


@intrinsic
def load(_: object, array: types.Array, index: types.BaseTuple) -> tuple:
    """Load the `LANES` floats that start at `array[index]`. Bounds are not checked."""

    def generate_code(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list) -> ir.Value:
        return builder.load(_get_vector_pointer(context, builder, signature, values), typ=_FLOATS, align=4)

    return _VECTOR(array, index), generate_code


@intrinsic
def store(_: object, array: types.Array, index: types.BaseTuple, vector: types.Type) -> tuple:
    """Store `vector` at `array[index]`. Bounds are not checked."""

    def generate_code(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list) -> None:
        builder.store(values[2], _get_vector_pointer(context, builder, signature, values), align=4)

    return types.void(array, index, vector), generate_code


@intrinsic
def sum_lanes(_: object, vector: types.Type) -> tuple:
    """Return the sum of the lanes."""

    def generate_code(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list) -> ir.Value:
        function_type = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
        reduce = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(reduce, [ir.FloatType()(-0.0), values[0]], fastmath=("reassoc",))

    return types.float32(vector), generate_code


@intrinsic(prefer_literal=True)
def allocate_on_stack(_: object, vector_count: types.IntegerLiteral) -> tuple:
    """Return a pointer to `vector_count` vectors, which LLVM keeps in registers if every index is a constant."""

    def generate_code(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list) -> ir.Value:
        pointer = cgutils.alloca_once(builder, ir.ArrayType(_FLOATS, vector_count.literal_value))
        return builder.bitcast(pointer, ir.FloatType().as_pointer())

    return types.CPointer(types.float32)(vector_count), generate_code


@njit(**NO_WRAPPERS)
def allocate_aligned(shape: tuple) -> np.ndarray:
    """Return zeros that start at a cache line, so that no vector at a multiple of `LANES` straddles an extra one."""
    size = 1
    for length in shape:
        size *= length
    buffer = np.zeros(size + CACHE_LINE_BYTES // 4, np.float32)
    start = -np.int64(buffer.ctypes.data) % CACHE_LINE_BYTES // 4
    return buffer[start : start + size].reshape(shape)
