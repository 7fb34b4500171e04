"""A user's objects and code, packed for another process or machine, with a digest that changes when they do."""

import hashlib
import io
import pickle
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.comparison.modules import Module, globals_in, imports_in, modules_behind


class Parcel(NamedTuple):
    pickled: bytes
    modules: dict[str, Module]  # the user's own, which must be `importable` while it is open
    digest: str

    def opened(self) -> Any:
        return pickle.loads(self.pickled)


def parcel_of(name: str, contents: Any, home: str) -> Parcel:
    """`home` is the module that the contents come from, which they may mention only in a string."""
    outline = _Outline(file := io.BytesIO())
    try:
        pickled = cloudpickle.dumps(contents)
        outline.dump(contents)
    except Exception as problem:  # pickling runs the user's code, which may refuse in any way
        fix = "put it in a module, and name it as module:name; or let it make that part itself"
        raise MomdpError(f"`{name}` cannot be sent to another process: {problem}", fix) from None
    modules = modules_behind([home, *outline.modules], home)
    versions = {_version(each) for each, module in modules.items() if module.is_installed and "." not in each}
    texts = {each: module.text for each, module in sorted(modules.items())}
    digest = hashlib.sha256(file.getvalue() + repr((texts, sorted(versions))).encode()).hexdigest()
    return Parcel(pickled, {each: module for each, module in modules.items() if not module.is_installed}, digest)


def _version(package: str) -> str:
    with suppress(PackageNotFoundError):
        return f"{package} {version(package)}"
    return package


class _Outline(cloudpickle.Pickler):
    """Writes what decides how an object behaves, and notes the modules that it needs. Nothing reads it back.

    A true pickle would differ from one process to the next: it has random names for classes, the file name of a
    notebook's cell, and sets in the order of their hashes.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def persistent_id(self, part: Any) -> Any:
        if type(part) in (set, frozenset) and all(type(item) is str for item in part):
            return sorted(part)
        return None

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, ModuleType):
            self.modules.add(part.__name__)
        elif isinstance(part, CodeType):
            return str, (), (part.co_code, part.co_consts, part.co_names, part.co_varnames)
        elif isinstance(part, FunctionType | type) and _is_imported(part):
            self.modules.add(part.__module__)
        elif isinstance(part, FunctionType):
            self.modules.update(imports_in(part.__code__, part.__globals__.get("__package__")))
            used = {name: part.__globals__.get(name) for name in globals_in(part.__code__)}
            return str, (), (part.__code__, part.__defaults__, part.__kwdefaults__, part.__closure__, vars(part), used)
        elif isinstance(part, type) and part.__module__ != "builtins":
            return str, (), (part.__bases__, {name: item for name, item in vars(part).items() if name != "_abc_impl"})
        return super().reducer_override(part)


def _is_imported(part: FunctionType | type) -> bool:
    found: Any = None if part.__module__ == "__main__" else sys.modules.get(part.__module__)
    for name in part.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is part
