"""The decorator behind every numba kernel: ``njit`` with a disk cache that is optional and safe to share."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile

# numba notices edits only to a kernel's own file, but kernels inline helpers and constants from this whole folder.
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``njit(nogil=True, **options)``. Where no cache folder can be written, each process compiles afresh."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = njit(nogil=True, **options)(function)
        # With NUMBA_DISABLE_JIT set, the kernel is the plain function and this attribute is never read.
        with suppress(RuntimeError):
            kernel._cache = _Cache(function)
        return kernel

    return decorate


#: Lets sums be reordered into SIMD lanes. No flag here assumes finite values: a diverged run must still show up as NaN.
vectorised = compiled(error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _FilesByKey(self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp())


class _FilesByKey(IndexDataCacheFile):
    """Names each compiled variant by a hash of its sizes, types, CPU and source.

    numba numbers the variants in an index instead. Two processes that compile at once can then take the same number,
    after which one variant's entry leads to the other's code.
    """

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            return self._load_data(self._name_of(key))

    def save(self, key: Any, data: Any) -> None:
        # A full disk only costs the next process a compilation.
        with suppress(OSError):
            self._save_data(self._name_of(key), data)

    def _name_of(self, key: Any) -> str:
        identity = repr((key, self._version, self._source_stamp, _SOURCES))
        return f"{Path(self._index_name).stem}.{hashlib.sha256(identity.encode()).hexdigest()[:24]}.nbc"
