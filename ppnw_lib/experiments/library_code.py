"""Digests of the library's modules, which comments, docstrings, layout and the Python version do not change."""

import ast
import hashlib
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
# Notebooks import this module in their first cell, together with the code that they run.
_IMPORTED_AT = time.time()


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:20]


def meaning(node: Any) -> Any:
    """A syntax tree as nested lists, without docstrings and functions' annotations.

    Empty fields are left out, since each Python version adds some.

    >>> meaning(ast.parse("x = (1)  # one")) == meaning(ast.parse("'Doc.'; x=1"))
    True
    """
    if isinstance(node, list):
        return [meaning(member) for member in node if not _is_docstring(member)]
    if not isinstance(node, ast.AST):
        return node
    annotation = "annotation" if isinstance(node, ast.arg) else "returns"
    fields = [(name, meaning(value)) for name, value in ast.iter_fields(node) if name != annotation]
    return [type(node).__name__, *((name, value) for name, value in fields if value not in (None, []))]


def modules_under(name: str) -> frozenset[str]:
    """A module of the library or, for a package, all that it holds."""
    return frozenset(module for module in _paths() if f"{module}.".startswith(f"{name}."))


def library_digest(modules: frozenset[str] | None = None) -> str:
    """Covers ``modules`` and all that they import; by default, the whole library."""
    reached = _with_imports(frozenset(_paths()) if modules is None else modules)
    for module in reached:
        require_unedited(_paths()[module])
    return digest([_parsed(module)[0] for module in reached])


def require_unedited(path: Path) -> None:
    """Python goes on running the code that it loaded, whose results must not be stored as the edited file's."""
    if _IMPORTED_AT < path.stat().st_mtime <= time.time():
        raise ValueError(f"{path} was edited after this kernel loaded it. Restart the kernel, and run all cells.")


@cache
def _paths() -> dict[str, Path]:
    paths = (path for path in PACKAGE.rglob("*.py") if not path.match(".*/*"))  # JupyterLab keeps hidden copies.
    names = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in paths}
    return {name.removesuffix(".__init__"): path for name, path in names.items()}


@cache
def _with_imports(modules: frozenset[str]) -> list[str]:
    reached, waiting = set(), set(modules)
    while waiting:
        module = waiting.pop()
        reached.add(module)
        waiting |= _parsed(module)[1] - reached
    return sorted(reached)


@cache
def _parsed(module: str) -> tuple[str, set[str]]:
    """A module's digest, and the library's modules that it imports."""
    tree = ast.parse(_paths()[module].read_bytes())
    return digest(meaning(tree)), set(_imports(tree)) & _paths().keys()


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names))


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
