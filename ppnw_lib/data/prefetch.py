"""A hint for compiled loops that reach into large arrays at random. numba has no word for it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    """Ask the CPU to fetch the cache line of a contiguous array's element, given by its flat offset."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        for_writing, keep_close, is_data = (cgutils.int32_t(flag) for flag in (1, 3, 1))
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_writing, keep_close, is_data])

    return types.void(array, offset), generate
