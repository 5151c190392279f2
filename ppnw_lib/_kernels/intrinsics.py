"""Prefetch and SIMD helpers for the numba kernels."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

#: The floats in a cache line.
LINE = 16
#: A tile of scores fills the CPU's vector registers, with a user in each lane.
TILE_USERS = 64 if "+avx512f" in get_host_cpu_features() else 16
TILE_ITEMS = 6
_ROW_FLAGS = ("reassoc", "contract", "nsz")


def _prefetcher(for_writing: bool) -> Any:
    @intrinsic
    def fetch(typing_context: Any, array: Any, offset: Any) -> Any:
        """Ask the CPU to fetch the cache line of a contiguous array's element, given by its flat offset."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            data = context.make_array(array)(context, builder, arguments[0]).data
            address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
            writes, keep_close, is_data = (cgutils.int32_t(flag) for flag in (int(for_writing), 3, 1))
            function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(function, [address, writes, keep_close, is_data])

        return types.void(array, offset), generate

    return fetch


# A line that is fetched for writing is taken from the other cores, which is a waste for tables that threads share.
prefetch, prefetch_shared = _prefetcher(for_writing=True), _prefetcher(for_writing=False)


@intrinsic(prefer_literal=True)
def stack_floats(typing_context: Any, count: Any) -> Any:
    """A pointer to ``count`` uninitialised floats on the stack. The count must be a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, ir.FloatType(), size=count.literal_value)

    return types.CPointer(types.float32)(count), generate


@njit(inline="always")
def fast_exp(x: np.float32) -> np.float32:
    """exp(x) to 2e-5 for |x| <= 16, and the value at ±16 beyond. Unlike the C library's, it vectorises."""
    y = min(max(x, np.float32(-16)), np.float32(16)) * np.float32(1 / 32)
    series = np.float32(1 / 120) + y * (np.float32(1 / 720) + y * np.float32(1 / 5040))
    series = np.float32(1 / 2) + y * (np.float32(1 / 6) + y * (np.float32(1 / 24) + y * series))
    power = np.float32(1) + y * (np.float32(1) + y * series)
    for _ in range(5):
        power *= power
    return power


# Arithmetic on whole rows of float32, for CMN's attention. Left to itself, the compiler does well only with widths
# that are multiples of 16. Each width must be a constant.


def _pieces(builder: Any, width: Any, *pointers: Any) -> list[list[Any]]:
    """The rows cut into vectors of 16 floats and a shorter last one, as pointers."""
    pieces = []
    for start in range(0, width.literal_value, LINE):
        kind = ir.VectorType(ir.FloatType(), min(LINE, width.literal_value - start)).as_pointer()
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
    """first · second."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums: dict[int, Any] = {}
        for pointers in _pieces(builder, width, *arguments[:2]):
            product = builder.fmul(*(builder.load(pointer, align=4) for pointer in pointers), flags=_ROW_FLAGS)
            lanes = product.type.count
            sums[lanes] = builder.fadd(sums[lanes], product, flags=_ROW_FLAGS) if lanes in sums else product
        total = ir.FloatType()(0)
        for lanes, vector in sums.items():
            kind = ir.FunctionType(total.type, [total.type, vector.type])
            reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{lanes}f32")
            total = builder.call(reduce, [total, vector], fastmath=_ROW_FLAGS)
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
            after = builder.fadd(before, builder.fmul(scales, addend, flags=_ROW_FLAGS), flags=_ROW_FLAGS)
            builder.store(after, pointers[0], align=4)

    return types.void(target, source, types.float32, width), generate


@intrinsic(prefer_literal=True)
def copy(typing_context: Any, target: Any, source: Any, width: Any) -> Any:
    """target[:] = source."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for to, of in _pieces(builder, width, *arguments[:2]):
            builder.store(builder.load(of, align=4), to, align=4)

    return types.void(target, source, width), generate


@intrinsic(prefer_literal=True)
def clear(typing_context: Any, target: Any, width: Any) -> Any:
    """target[:] = 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for (pointer,) in _pieces(builder, width, arguments[0]):
            builder.store(ir.Constant(pointer.type.pointee, None), pointer, align=4)

    return types.void(target, width), generate


# Tiles of scores, for the top k of a dot-product model.


def _tile_row(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    """A pointer to one row of a contiguous array of ``TILE_USERS`` columns, as a vector."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, ir.VectorType(ir.FloatType(), TILE_USERS).as_pointer()), [row])


@intrinsic
def multiply_tile(typing_context: Any, tile: Any, queries: Any, items: Any, first: Any) -> Any:
    """``tile[:] = items[first : first + TILE_ITEMS] @ queries``, repeating the last item past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, whole = ir.VectorType(ir.FloatType(), TILE_USERS), cgutils.intp_t
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{TILE_USERS}f32"
        )
        table = context.make_array(items)(context, builder, arguments[2])
        n_items, factors = cgutils.unpack_tuple(builder, table.shape)
        starts, sums = [], [cgutils.alloca_once_value(builder, vector(None)) for _ in range(TILE_ITEMS)]
        for place in range(TILE_ITEMS):
            item = builder.add(arguments[3], whole(place))
            item = builder.select(builder.icmp_signed("<", item, n_items), item, builder.sub(n_items, whole(1)))
            starts.append(builder.gep(table.data, [builder.mul(item, factors)]))
        with cgutils.for_range(builder, factors) as factor:
            query = builder.load(_tile_row(context, builder, queries, arguments[1], factor.index), align=4)
            for start, total in zip(starts, sums, strict=True):
                value = builder.load(builder.gep(start, [factor.index]))
                lone = builder.insert_element(vector(None), value, cgutils.int32_t(0))
                spread = builder.shuffle_vector(lone, lone, ir.VectorType(cgutils.int32_t, TILE_USERS)(None))
                builder.store(builder.call(multiply_add, [query, spread, builder.load(total)]), total)
        for place, total in enumerate(sums):
            builder.store(builder.load(total), _tile_row(context, builder, tile, arguments[0], whole(place)), align=4)

    return types.void(tile, queries, items, types.intp), generate


@intrinsic
def lanes_at_least(typing_context: Any, tile: Any, row: Any, cuts: Any) -> Any:
    """``tile[row] >= cuts`` as the bits of an integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scores = builder.load(_tile_row(context, builder, tile, arguments[0], arguments[1]), align=4)
        limits = builder.load(_tile_row(context, builder, cuts, arguments[2], cgutils.intp_t(0)), align=4)
        bits = builder.bitcast(builder.fcmp_ordered(">=", scores, limits), ir.IntType(TILE_USERS))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(tile, types.intp, cuts), generate
