import importlib.util
import sys
from pathlib import Path

import pytest
from numba.core import caching, config

SOURCE = """
from ppnw_lib._kernels.compiling import compiled

def times(size):
    @compiled()
    def kernel(value):
        return value * size
    return kernel
"""


@pytest.fixture
def times(tmp_path, monkeypatch):
    """Each call gives a kernel with nothing in memory, as a new process has."""
    monkeypatch.setattr(config, "CACHE_DIR", "")
    (tmp_path / "sized.py").write_text(SOURCE)
    spec = importlib.util.spec_from_file_location("sized", tmp_path / "sized.py")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "sized", module)
    spec.loader.exec_module(module)
    return module.times


def test_two_sizes_that_compile_at_once_keep_their_own_code(times, monkeypatch):
    # The other process does all its work while this one is saving, and neither sees an index that the other wrote.
    save = caching.IndexDataCacheFile._save_data

    def save_with_a_rival(files, name, data):
        save(files, name, data)
        monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", save)
        indices = {path: path.read_bytes() for path in Path(files._cache_path).glob("*.nbi")}
        for path in indices:
            path.unlink()
        assert times(2)(1) == 2
        for path, content in indices.items():
            path.write_bytes(content)

    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", save_with_a_rival)
    assert times(6)(1) == 6
    for size in (6, 2):
        kernel = times(size)
        assert kernel(1) == size
        assert sum(kernel.stats.cache_hits.values()) == 1


def test_each_type_has_its_own_code(times):
    assert [times(2)(1), times(2)(1.25), times(2)(1), times(2)(1.25)] == [2, 2.5, 2, 2.5]


def test_a_kernel_runs_where_no_cache_folder_can_be_made(times, monkeypatch):
    def refuse(locator):
        raise PermissionError("Read-only file system")

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    kernel = times(3)
    assert kernel(2) == 6
    assert kernel.stats.cache_path is None
