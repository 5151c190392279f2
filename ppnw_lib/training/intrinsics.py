"""Three things that the fused loop needs and numba has no word for."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic(prefer_literal=True)
def stack_floats(typing_context: Any, count: Any) -> Any:
    """A pointer to ``count`` uninitialised floats on the stack. The count must be a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, ir.FloatType(), size=count.literal_value)

    return types.CPointer(types.float32)(count), generate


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
