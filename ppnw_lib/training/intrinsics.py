"""Two things that the fused loop needs and numba has no word for."""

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
