"""The key of a stored result: a digest of its arguments and of all the code that it can reach."""

import ast
import dataclasses
import dis
import inspect
import linecache
import marshal
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, partial
from importlib import import_module
from pathlib import Path
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, get_origin

import joblib
import numpy as np
import pandas as pd

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.experiments.library_code import digest, library_digest, meaning, modules_under, require_unedited
from ppnw_lib.settings import Settings

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


class Reach:
    """What a value consists of, and the code that it leads to.

    A user's function or class, from a cell or a file of their own, counts by its source and by the globals that
    it reads. One from the library counts by its module and that module's imports. Other packages count by name.
    """

    def __init__(self, value: Any) -> None:
        #: The user's functions, classes and modules, in the order met.
        self.definitions: list[Any] = []
        self._modules: set[str] = set()
        self.description = digest(self._describe(value))

    @property
    def key(self) -> str:
        return digest([self.description, library_digest(frozenset(self._modules))])

    def _describe(self, value: Any) -> Any:
        match value:
            case np.generic():
                return self._describe(value.item())
            case None | bool() | int() | float() | str() | bytes() | range():
                return value
            case Path():
                return value.as_posix()
            case list() | tuple():
                return [self._describe(type(value)), *map(self._describe, value)]
            case set() | frozenset():
                return [self._describe(member) for member in sorted(value, key=repr)]
            case Mapping():
                return [self._describe(pair) for pair in value.items()]
            case np.ndarray():
                content = self._describe(value.tolist()) if value.dtype == object else digest(value.tobytes())
                return [value.dtype.str, value.shape, content]
            case pd.DataFrame() | pd.Series():
                return self._describe(pd.DataFrame(value).to_dict("split"))
            case Interactions():
                return value.fingerprint
            case Settings():
                return self._describe([type(value), value.settings(), value.learned()])
            case partial():
                return self._describe([value.func, value.args, value.keywords])
            case MethodType():
                return self._describe([value.__func__, value.__self__])
            case BuiltinMethodType() if not isinstance(value.__self__, ModuleType | None):
                return self._describe([value.__name__, value.__self__])
            case property():
                return self._describe([value.fget, value.fset])
            case cached_property():
                return self._describe(value.func)
            case staticmethod() | classmethod():
                return self._describe([type(value), value.__func__])
        if get_origin(value) or inspect.isdatadescriptor(value):  # A type hint or a slot, which holds no code.
            return None
        if isinstance(value, ModuleType) or hasattr(value, "__qualname__"):
            return self._definition(value)
        if is_users(type(value)) and hasattr(value, "__dict__"):
            return self._describe([type(value), vars(value)])
        return [self._definition(type(value)), joblib.hash(value)]

    def _definition(self, value: Any) -> Any:
        module, name = module_of(value), getattr(value, "__qualname__", "")
        if not is_users(value):
            self._modules |= modules_under(module)
            # Only the package is named, as its modules move between versions.
            return [module.partition(".")[0], name]
        for position, known in enumerate(self.definitions):
            if known is value:
                return position
        self.definitions.append(value)
        if file := getattr(sys.modules.get(module), "__file__", None):
            require_unedited(Path(file))
        if isinstance(value, FunctionType):
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            read = dict(_globals_read(value.__code__, value.__globals__))
            return [_source(value), self._describe([value.__defaults__, value.__kwdefaults__, closure, read])]
        if hasattr(value, "__wrapped__"):  # By `functools.cache`, for example.
            return self._describe(value.__wrapped__)
        # Not the qualified name, which a class loses on its way to a worker.
        return [value.__name__, self._describe([getattr(value, "__bases__", ()), dict(_members(value))])]


def module_of(definition: Any) -> str:
    if isinstance(definition, ModuleType):
        return definition.__name__
    return getattr(definition, "__module__", None) or "builtins"


def is_users(definition: Any) -> bool:
    """Whether it comes from a cell or from a file of the user's, and not from the library or an installed package."""
    package = module_of(definition).partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    is_installed = package == "ppnw_lib" or package in sys.stdlib_module_names or file.startswith(_INSTALLED)
    return package == "__main__" or not is_installed


def _members(owner: Any) -> Iterator[tuple[str, Any]]:
    """What a class or module defines, without what Python adds, which differs between versions."""
    for name, member in sorted(vars(owner).items()):
        code = getattr(inspect.unwrap(member), "__code__", None) if callable(member) else None
        is_written = code and code.co_name == name and "__create_fn__" not in code.co_qualname and is_users(member)
        if is_written or not name.startswith(("__", "_abc_")):
            yield name, member
    for field in dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ():
        yield f"field {field.name}", field.default_factory if callable(field.default_factory) else None


def _globals_read(code: CodeType, namespace: dict[str, Any]) -> list[tuple[str, Any]]:
    """The globals and imports that code uses. Of a module, such as ``ppnw`` in ``ppnw.GMF``, only the part named."""
    read: dict[str, Any] = {}
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for position, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            read[f"import {step.argval}"] = import_module(step.argval)
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace:
            name, value = step.argval, namespace[step.argval]
            for after in steps[position + 1 :]:
                if not (isinstance(value, ModuleType) and after.opname in ("LOAD_ATTR", "LOAD_METHOD")):
                    break
                name, module, value = f"{name}.{after.argval}", value, getattr(value, after.argval, None)
                if not (is_users(module) or module.__name__.startswith("ppnw_lib") or isinstance(value, ModuleType)):
                    value = module.__name__.partition(".")[0]  # What the name stands for differs between versions.
            read[name] = value
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            read.update(_globals_read(inner, namespace))
    return sorted(read.items())


def _source(function: FunctionType) -> str:
    """A digest of the source. It is kept on the function, and so travels to workers, which cannot read a cell."""
    code, kept = function.__code__, vars(function).setdefault("_ppnw_source", {})
    if code.co_qualname not in kept:
        nodes = ast.walk(_parse("".join(linecache.getlines(code.co_filename))))
        written = next((node for node in nodes if _compiles_to(node, code)), None)
        # Code given to `exec` has no source. Its compiled form also tells it from any other.
        kept[code.co_qualname] = digest(meaning(written) if written else marshal.dumps(code))
    return str(kept[code.co_qualname])


_parse = cache(ast.parse)


def _compiles_to(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    if isinstance(node, ast.Lambda) and (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno):
        body = node.body  # Several lambdas can share a line.
        return (body.lineno, body.end_lineno, body.col_offset, body.end_col_offset) in code.co_positions()
    return False
