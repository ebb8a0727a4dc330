"""Values of 512 bits for kernels, as LLVM vector types.

LLVM lowers them to what the processor has: one AVX-512 register, two of AVX2, four of SSE or NEON.
A vector takes the element type of the array that it is loaded from, and has ``& | ^`` for integers
and ``+ - *`` for floats. Nothing here checks bounds.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.cpython.unsafe import numbers
from numba.extending import models, overload, register_model

VECTOR_BYTES = 64

# Typed loosely, since callers leave out an intrinsic's first parameter.
intrinsic: Any = extending.intrinsic
#: The place of the lowest bit that is set in an integer.
lowest_bit: Any = numbers.trailing_zeros


def aligned_zeros(size: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    length = size * np.dtype(dtype).itemsize
    raw = np.zeros(length + VECTOR_BYTES, np.uint8)
    start = -raw.ctypes.data % VECTOR_BYTES
    return raw[start : start + length].view(dtype)


class _Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.element, self.lanes = element, 8 * VECTOR_BYTES // element.bitwidth
        super().__init__(f"Vector({element})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, position = signature.args[:2]
    data = context.make_array(array)(context, builder, arguments[0]).data
    first = builder.gep(data, [context.cast(builder, arguments[1], position, types.intp)])
    return builder.bitcast(first, context.get_value_type(_Vector(array.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """The vector whose first element is ``array[position]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return _Vector(array.dtype)(array, position), generate


@intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    """Write `vector` from ``array[position]`` onward."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)

    return types.void(array, position, vector), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blank = context.get_value_type(signature.return_type)(None)
        first = builder.insert_element(blank, arguments[0], ir.IntType(32)(0))
        lane_zero = ir.VectorType(ir.IntType(32), blank.type.count)(None)
        return builder.shuffle_vector(first, blank, lane_zero)

    return _Vector(value)(value), generate


@intrinsic
def any_set(_: Any, vector: Any) -> Any:
    """Whether any bit of a vector of integers is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        truths = builder.icmp_unsigned("!=", arguments[0], arguments[0].type(None))
        lanes = ir.IntType(vector.lanes)
        return builder.icmp_unsigned("!=", builder.bitcast(truths, lanes), lanes(0))

    return types.boolean(vector), generate


@intrinsic
def lanes_at_most(_: Any, vector: Any, limit: Any) -> Any:
    """An integer with one bit set for each lane of floats that does not exceed `limit`'s."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        truths = builder.fcmp_ordered("<=", *arguments)
        return builder.zext(builder.bitcast(truths, ir.IntType(vector.lanes)), ir.IntType(64))

    return types.int64(vector, limit), generate


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    """The larger float in each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return first(first, second), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return first(first, second), generate

    @overload(operation, jit_options={"forceinline": True})
    def on_vectors(first, second):  # type: ignore[no-untyped-def]  # must match the lambda's
        if isinstance(first, _Vector) and first == second:
            return lambda first, second: apply(first, second)
        return None


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
