"""The user's own modules: finding those that an agent imports, and importing them elsewhere from their text."""

import dis
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from importlib.util import find_spec, resolve_name, spec_from_loader
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

_INSTALLED = {"site-packages", "dist-packages"}


class Module(NamedTuple):
    path: Path
    text: bytes

    @property
    def is_installed(self) -> bool:
        return not _INSTALLED.isdisjoint(self.path.parts)


def modules_behind(names: Iterable[str], home: str) -> dict[str, Module]:
    """The named modules and all that they import. Of installed packages, only that of the module `home` is followed."""
    found: dict[str, Module] = {}
    waiting, seen = list(names), {"", "__main__"}
    while waiting:
        name = waiting.pop()
        top, parent = name.partition(".")[0], name.rpartition(".")[0]
        if name in seen or top in sys.stdlib_module_names or top == "momdp_dsl":
            continue
        seen.add(name)
        waiting.append(parent)
        if (module := _module_named(name)) is None:
            continue
        found[name] = module
        if not module.is_installed or top == home.partition(".")[0]:
            with suppress(SyntaxError, ValueError):  # the run that imports it will say so
                code = compile(module.text, module.path, "exec", dont_inherit=True)
                waiting += imports_in(code, name if module.path.stem == "__init__" else parent)
    return found


def _module_named(name: str) -> Module | None:
    """Without importing its packages, which would run code that the agent may never reach."""
    top, *inner = name.split(".")
    with suppress(ImportError, ValueError):
        if (spec := find_spec(top)) is None:
            return None
        places = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
        paths = [path for place in places for path in (place / "__init__.py", place.with_suffix(".py"))]
        for path in paths if inner else [Path(spec.origin or "")]:
            if path.suffix == ".py" and path.is_file():
                return Module(path, path.read_bytes())
    return None


def imports_in(code: CodeType, package: str | None) -> Iterator[str]:
    """All that its `import` statements may name, inside functions too."""
    steps = list(_instructions(code))
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with suppress(ImportError):
                name = resolve_name("." * level.argval + step.argval, package)
                yield from (name, *(f"{name}.{member}" for member in members.argval or ()))


def globals_in(code: CodeType) -> Iterator[str]:
    return (step.argval for step in _instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


@contextmanager
def importable(modules: Mapping[str, Module]) -> Iterator[None]:
    """Meanwhile `import` takes these texts, whatever the files hold. No later run meets what they leave in globals."""
    importer = _Importer(modules)
    _forget(modules)
    sys.meta_path.insert(0, importer)
    try:
        yield
    finally:
        sys.meta_path.remove(importer)
        _forget(modules)


def _forget(names: Iterable[str]) -> None:
    """With the rest of their packages, but for compiled modules, which cannot be loaded twice."""
    tops = {name.partition(".")[0] for name in names}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in tops and not isinstance(getattr(module, "__loader__", None), ExtensionFileLoader):
            del sys.modules[name]


class _Importer(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    """Modules keep their paths, so that they find their data files wherever those exist."""

    def __init__(self, modules: Mapping[str, Module]) -> None:
        self._modules = modules
        self._texts = {str(module.path): module.text for module in modules.values()}
        self._folders = {  # the packages that have no __init__.py
            package: folder
            for name, module in modules.items()
            for package, folder in _packages_around(name, module.path)
            if package not in modules
        }

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name in self._folders:
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [str(self._folders[name])]
            return spec
        return spec_from_loader(name, self) if name in self._modules else None

    def get_filename(self, name: str) -> str:
        return str(self._modules[name].path)

    def get_data(self, path: str) -> bytes:
        return self._texts[path] if path in self._texts else Path(path).read_bytes()


def _packages_around(name: str, path: Path) -> Iterator[tuple[str, Path]]:
    place = path.parent if path.stem == "__init__" else path
    while name := name.rpartition(".")[0]:
        yield name, (place := place.parent)
