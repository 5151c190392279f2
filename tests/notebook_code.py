"""The functions of a notebook, without running its experiments."""

import ast
import json
import sys
from pathlib import Path
from types import ModuleType

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def definitions_of(notebook):
    """A module of the notebook's imports, functions and upper-case constants."""
    cells = json.loads((NOTEBOOKS / f"{notebook}.ipynb").read_text(encoding="utf-8"))["cells"]
    tree = ast.parse("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"))
    tree.body = list(filter(_is_definition, tree.body))
    module = sys.modules[notebook] = ModuleType(notebook)
    exec(compile(tree, notebook, "exec"), vars(module))
    return module


def _is_definition(node):
    if isinstance(node, ast.Assign):
        return getattr(node.targets[0], "id", "").isupper()
    return isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef)
