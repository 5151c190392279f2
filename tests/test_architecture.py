import ast
import subprocess
import sys
from pathlib import Path

import pytest

import ppnw_lib

PACKAGE = Path(ppnw_lib.__file__).parent
LAYERS = [
    "errors", "files", "memory", "settings", "data", "_kernels", "weights", "training", "ranking", "storage",
    "recommender", "models", "rerankers", "metrics", "evaluation", "unexpectedness", "discovery", "experiments",
    "plots",
]  # fmt: skip


def test_imports_point_one_way():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            is_own = isinstance(node, ast.ImportFrom) and node.module.startswith("ppnw_lib.")
            if is_own and LAYERS.index(node.module.split(".")[1]) > LAYERS.index(layer):
                upward.append(f"{path.name} imports {node.module}")
    assert upward == []


def test_importing_is_silent_and_loads_nothing_heavy():
    code = "import sys, ppnw_lib; sys.exit(bool({'torch', 'pandas', 'numba', 'matplotlib'} & set(sys.modules)))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.parametrize("name", ppnw_lib.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(ppnw_lib, name).__name__ == name
    assert getattr(ppnw_lib, name).__doc__
