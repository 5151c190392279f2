"""Work shared among the cores, in pieces whose results do not depend on how many there are."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Result = TypeVar("Result")
# Each thread holds its own piece in memory, and beyond this many they mostly wait for the interpreter.
_MOST_THREADS = 8
_controller = cache(ThreadpoolController)


def in_threads(
    work: Callable[[Piece], Result], pieces: Sequence[Piece], *, one_by_one: bool = False
) -> Iterator[Result]:
    """The result of each piece, in order. BLAS keeps to one thread meanwhile, since its sums depend on their number."""
    with _controller().limit(limits=1):
        if one_by_one or len(pieces) < 2:
            yield from map(work, pieces)
            return
        pool = ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS))
        try:
            yield from pool.map(work, pieces)
        finally:
            pool.shutdown(cancel_futures=True)
