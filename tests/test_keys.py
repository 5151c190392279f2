"""Which edits change the key of a stored result, and which must not."""

import ast
import linecache
import os
import shutil
import subprocess
import sys
import time
from itertools import count

import numpy as np
import pytest

import ppnw_lib as ppnw
from ppnw_lib.experiments import library_code
from ppnw_lib.experiments.keys import Reach

CELL = '''
import functools
import typing
from dataclasses import field

import numpy as np

import ppnw_lib as ppnw

POWER, SIZES, UNUSED = 2, np.array([1, 2]), 3
table = [4]

class Mine(ppnw.GMF):
    epochs: int = 5
    part: ppnw.GMF = field(default_factory=lambda: ppnw.GMF(seed=6))

    @property
    def size(self):
        return helper(7)

    def __len__(self):
        return 8

@functools.cache
def helper(value, step=9):
    return helper(value - step) if value > 0 else POWER

def scaled(by):
    return lambda value: by * value

double = scaled(10)
first, second = lambda: 11, lambda: 12

class Pair(typing.NamedTuple):
    left: int = 14

def unrelated():
    return 13

def trial(dataset):
    """Says what it does."""
    assert Pair().left
    return {"a": [double(n) for n in SIZES], "b": Mine().size, "c": np.mean(dataset.table), "d": f"{second():>3}"}
'''
_cells = count()


def reach_of(source):
    """Run code as IPython runs a cell: its text is in the line cache, and in no file."""
    name, names = f"<cell-{next(_cells)}>", {"__name__": "__main__"}
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), names)
    return Reach(names["trial"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 2, np", "= 20, np"),
        ("[1, 2]", "[1, 20]"),
        ("int = 5", "int = 50"),
        ("seed=6", "seed=60"),
        ("helper(7)", "helper(70)"),
        ("return 8", "return 80"),
        ("step=9", "step=90"),
        ("value > 0", "value >= 0"),
        ("scaled(10)", "scaled(100)"),
        ("by * value", "by + value"),
        ("lambda: 12", "lambda: 120"),
        ("Mine(ppnw.GMF)", "Mine(ppnw.HOPRec)"),
        ("int = 14", "int = 140"),
        ("np.mean", "np.median"),
    ],
)
def test_an_edit_within_reach_changes_the_key(old, new):
    assert reach_of(CELL.replace(old, new)).key != reach_of(CELL).key


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Says what it does.", "Other words."),
        ("return 8", "return (  # a comment\n\n 8)"),
        ("trial(dataset)", "trial(dataset: str) -> dict"),
        ("]), 3", "]), 30"),
        ("[4]", "[40]"),
        ("lambda: 11", "lambda: 110"),
        ("return 13", "return 130"),
    ],
)
def test_an_edit_that_cannot_change_the_result_keeps_the_key(old, new):
    assert old in CELL
    assert reach_of(CELL.replace(old, new)).key == reach_of(CELL).key


def test_digests_are_the_same_on_every_python():
    assert library_code.digest(library_code.meaning(ast.parse(CELL))) == "c329837f5371905f056f"
    assert reach_of(CELL).description == "fadd7ee8b5d629acf0cd"


def test_a_fitted_model_counts_by_what_it_learned(planted):
    one, other = (ppnw.MostPopular().fit(data) for data in (planted.train, planted.test))
    assert len({Reach(value).key for value in (one, other, one.but(), np.arange(2), np.arange(2.0))}) == 5


def test_only_the_code_that_a_run_can_reach_is_in_its_key(tmp_path):
    library = shutil.copytree(library_code.PACKAGE, tmp_path / "ppnw_lib", ignore=shutil.ignore_patterns("__pycache__"))
    script = """
import pathlib, ppnw_lib as ppnw
from ppnw_lib.experiments import library_code
from ppnw_lib.experiments.calls import Call
from ppnw_lib.experiments.runs import Run

library_code._IMPORTED_AT = float("inf")
def key_after(pattern, added):
    for path in pathlib.Path("ppnw_lib").glob(pattern):
        path.write_text(path.read_text(encoding="utf-8") + added, encoding="utf-8")
    library_code._parsed.cache_clear()
    return Call(Run, {"dataset": "ml-1m", "model": ppnw.GMF(weighting=ppnw.PPNW())}).key

keys = [key_after("**/*.py", ""), key_after("**/*.py", "# a comment")]
for far in "discovery/**/*.py unexpectedness/**/*.py plots/*.py experiments/*/*.py models/cmn.py".split():
    keys.append(key_after(far, "\\nedited = 1\\n"))
print(len(set(keys)))
for near in "weights.py _kernels/fused.py data/reading/__init__.py metrics.py experiments/cache.py".split():
    keys.append(key_after(near, "\\nedited = 1\\n"))
print(len(set(keys)))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=library.parent, capture_output=True, text=True)
    assert done.stdout.split() == ["1", "6"], done.stderr


def test_a_file_edited_after_loading_asks_for_a_restart(tmp_path, monkeypatch):
    (tmp_path / "edited_later.py").write_text("def trial():\n    return 1\n")
    os.utime(tmp_path / "edited_later.py", (0, 0))
    monkeypatch.syspath_prepend(tmp_path)
    from edited_later import trial

    assert Reach(trial).definitions == [trial]
    os.utime(tmp_path / "edited_later.py", (0, time.time()))
    with pytest.raises(ValueError, match=r"edited_later.py was edited .* Restart the kernel"):
        Reach(trial)
