"""Import an optional dependency, or say how to install it."""

import warnings
from importlib import import_module
from types import ModuleType

from tqdm import TqdmWarning


def extra(module: str) -> ModuleType:
    try:
        # In a notebook, importing Optuna asks for progress widgets that nothing here shows.
        with warnings.catch_warnings(action="ignore", category=TqdmWarning):
            return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This method needs {error.name}. Install PPNW with its extra: pip install '.[unexpectedness]'."
        ) from error
