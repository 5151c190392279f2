"""Arithmetic on whole rows of float32 for numba, as single vector operations.

Left to itself, the compiler does well only with widths that are multiples of 16. Each width must be a constant.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_FLAGS = ("reassoc", "contract", "nsz")
_LANES = 16


def _pieces(builder: Any, width: Any, *pointers: Any) -> list[list[Any]]:
    """The rows cut into vectors of 16 floats and a shorter last one, as pointers."""
    pieces = []
    for start in range(0, width.literal_value, _LANES):
        kind = ir.VectorType(ir.FloatType(), min(_LANES, width.literal_value - start)).as_pointer()
        pieces.append([builder.bitcast(builder.gep(row, [cgutils.intp_t(start)]), kind) for row in pointers])
    return pieces


@intrinsic(prefer_literal=True)
def row_of(typing_context: Any, table: Any, row: Any, width: Any) -> Any:
    """A pointer to a row of a contiguous table. The row is not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(table)(context, builder, arguments[0]).data
        return builder.gep(data, [builder.mul(arguments[1], cgutils.intp_t(width.literal_value))])

    return types.CPointer(types.float32)(table, types.intp, width), generate


@intrinsic(prefer_literal=True)
def dot(typing_context: Any, first: Any, second: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums: dict[int, Any] = {}
        for pointers in _pieces(builder, width, *arguments[:2]):
            product = builder.fmul(*(builder.load(pointer, align=4) for pointer in pointers), flags=_FLAGS)
            lanes = product.type.count
            sums[lanes] = builder.fadd(sums[lanes], product, flags=_FLAGS) if lanes in sums else product
        total = ir.FloatType()(0)
        for lanes, vector in sums.items():
            kind = ir.FunctionType(total.type, [total.type, vector.type])
            reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{lanes}f32")
            total = builder.call(reduce, [total, vector], fastmath=_FLAGS)
        return total

    return types.float32(first, second, width), generate


@intrinsic(prefer_literal=True)
def add_scaled(typing_context: Any, target: Any, source: Any, scale: Any, width: Any) -> Any:
    """target += scale · source."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for pointers in _pieces(builder, width, *arguments[:2]):
            before, addend = (builder.load(pointer, align=4) for pointer in pointers)
            scales = ir.Constant(addend.type, ir.Undefined)
            for lane in range(addend.type.count):
                scales = builder.insert_element(scales, arguments[2], cgutils.int32_t(lane))
            after = builder.fadd(before, builder.fmul(scales, addend, flags=_FLAGS), flags=_FLAGS)
            builder.store(after, pointers[0], align=4)

    return types.void(target, source, types.float32, width), generate


@intrinsic(prefer_literal=True)
def copy(typing_context: Any, target: Any, source: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for to, of in _pieces(builder, width, *arguments[:2]):
            builder.store(builder.load(of, align=4), to, align=4)

    return types.void(target, source, width), generate


@intrinsic(prefer_literal=True)
def clear(typing_context: Any, target: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for (pointer,) in _pieces(builder, width, arguments[0]):
            builder.store(ir.Constant(pointer.type.pointee, None), pointer, align=4)

    return types.void(target, width), generate
