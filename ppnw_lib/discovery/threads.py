"""Work shared among the cores, in pieces whose results do not depend on how many there are."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import current_thread
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Result = TypeVar("Result")
# Each thread holds its own piece in memory, and beyond this many they mostly wait for the interpreter.
MOST_THREADS = 8
_controller = cache(ThreadpoolController)


def in_threads(
    work: Callable[[Piece], Result], pieces: Sequence[Piece], *, most: int = MOST_THREADS
) -> Iterator[Result]:
    """The result of each piece, in order. BLAS keeps to one thread meanwhile, since its sums depend on their number.

    Work that is already in one of these threads stays there, so that ``most`` also bounds the pieces in memory.
    """
    threads = min(most, len(pieces), MOST_THREADS)
    with _controller().limit(limits=1):
        if threads < 2 or current_thread().name.startswith(__name__):
            yield from map(work, pieces)
            return
        pool = ThreadPoolExecutor(min(threads, cpu_count()), thread_name_prefix=__name__)
        try:
            yield from pool.map(work, pieces)
        finally:
            pool.shutdown(cancel_futures=True)
