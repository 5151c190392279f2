"""Loading the libraries that only this paper needs."""

from importlib import import_module
from types import ModuleType


def extra(module: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This method needs {error.name}. Install PPNW with its extra: pip install '.[unexpectedness]'."
        ) from error
