import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import ppnw_lib
from ppnw_lib.settings import LIBRARY_CLASSES

PACKAGE = Path(ppnw_lib.__file__).parent
# Each may import only itself and those before it.
CORE = [
    "_kernels", "errors", "files", "memory", "settings", "data", "weights", "training", "ranking", "neighbours",
    "storage", "recommender", "models", "rerankers", "metrics", "evaluation",
]  # fmt: skip
LAYERS = [*CORE, "unexpectedness", "discovery", "experiments", "plots"]
TREES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text(encoding="utf-8"))
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports(tree):
    """Dotted names, in which a public name stands for the module that defines it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                is_public = node.module == "ppnw_lib" and alias.name in ppnw_lib.__all__
                yield getattr(ppnw_lib, alias.name).__module__ if is_public else f"{node.module}.{alias.name}"


def test_imports_point_one_way():
    upward = [
        f"{path} imports {name}"
        for path, tree in TREES.items()
        for name in imports(tree)
        if name.startswith("ppnw_lib.")
        and LAYERS.index(name.split(".")[1]) > LAYERS.index(path.parts[0].removesuffix(".py"))
    ]
    assert upward == []


def test_numba_is_used_only_in_the_kernels():
    users = {path.parts[0] for path, tree in TREES.items() for name in imports(tree) if name.startswith("numba")}
    assert users == {"_kernels"}


def test_no_kernel_uses_numbas_own_cache():
    assert [path for path, tree in TREES.items() if "cache=True" in ast.unparse(tree)] == []


def test_settings_have_distinct_names_since_saved_files_hold_no_modules():
    for name in ppnw_lib.__all__:
        getattr(ppnw_lib, name)
    classes = (node for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    counts = Counter(node.name for node in classes if node.bases and node.name in LIBRARY_CLASSES)
    assert [name for name, count in counts.items() if count > 1] == []


def test_importing_is_silent_and_loads_nothing_heavy():
    code = "import sys, ppnw_lib; sys.exit(bool({'torch', 'pandas', 'numba', 'matplotlib'} & set(sys.modules)))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.parametrize("name", ppnw_lib.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(ppnw_lib, name).__name__ == name
    assert getattr(ppnw_lib, name).__doc__
