"""The decorators for compiled code, its cache, and a clock that leaves compiling out.

`kernel` marks a function that Python calls; `inner` marks one that only kernels call compiled, and that is plain Python
when Python calls it. Neither may allocate: without Numba's reference counting they compile sooner and pass arrays for
free, so callers hand in the space. Kernels release the GIL, and follow NumPy's rules for division by zero.
"""

import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from threading import RLock
from time import perf_counter
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from momdp_dsl.kernels.parts import KernelCompiler, register_part

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(r"^from (momdp_dsl[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    dispatcher = numba.njit(
        nogil=True, _nrt=False, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=KernelCompiler
    )(function)
    if not numba.config.DISABLE_JIT:
        dispatcher._cache, dispatcher.compile = _Cache(function), off_the_clock()(dispatcher.compile)
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    register_part(function, inline=False)
    return function


def inline(function: Function) -> Function:
    """An `inner` function that LLVM must inline, for the hottest loops."""
    register_part(function, inline=True)
    return function


class _Cache(caching.NullCache):
    """One file per signature, named after all that its code depends on, and led by a checksum.

    Numba's own cache misses edits to imported modules, fails on a damaged file, reads no folder that it cannot write,
    and mixes up the signatures that two processes save at once. Here, a file that is half written counts as none.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}".removeprefix("momdp_dsl.")
        self._source = Path(function.__code__.co_filename)
        self._stamp = _stamp(self._source)

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        rtsys.initialize(context)  # Numba would import all of its compiler here, which takes longer than most solves
        for file in self._files(signature, context):
            with suppress(OSError, ImportError, AttributeError):  # the last two: an argument's class has moved
                content = file.read_bytes()
                checksum, code = content[:32], content[32:]
                if sha256(code).digest() == checksum:
                    return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: CompileResult) -> None:
        assert not compiled.library.has_dynamic_globals, f"{self._name} holds an address, so it cannot be cached"
        code = serialize.dumps(compiled._reduce())
        for file in self._files(signature, compiled.target_context):
            with suppress(OSError):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(sha256(code).digest() + code)
                return

    def _files(self, signature: Any, context: Any) -> list[Path]:
        key = self._stamp, signature, context.codegen().magic_tuple(), numba.__version__, sys.implementation.cache_tag
        name = f"{self._name}.{sha256(repr(key).encode()).hexdigest()[:16]}.nbc"
        if numba.config.CACHE_DIR:
            return [Path(numba.config.CACHE_DIR, name)]
        return [self._source.parent / "__pycache__" / name, Path(user_cache_dir("numba", False), "momdp", name)]


@cache
def _source_and_imports(path: Path) -> tuple[str, list[Path]]:
    source, imports = path.read_text("utf-8"), []
    for module, names in _OWN_IMPORT.findall(source):
        place = _ROOT.joinpath(*module.split("."))
        members = ["__init__", *re.findall(r"\w+", names)] if place.is_dir() else []
        imports += [place.with_suffix(".py"), *(place / f"{name}.py" for name in members)]
    return source, [file for file in imports if file.is_file()]


@cache
def _stamp(path: Path) -> str:
    """A digest of the file, and of the package's modules that it imports, directly or not."""
    files, digest = [path], sha256()
    for file in files:
        source, imports = _source_and_imports(file)
        digest.update(source.encode())
        files += [other for other in imports if other not in files]
    return digest.hexdigest()


class _OnStart(event.Listener):
    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def on_start(self, _: Any) -> None:
        self.action()

    def on_end(self, _: Any) -> None:
        pass


def on_compile(action: Callable[[], None]) -> AbstractContextManager[Any]:
    """Call `action` whenever a kernel is not in the cache and has to be compiled."""
    return event.install_listener("numba:compile", _OnStart(action))


class _Clock:
    """All threads share it, so that a deadline means the same on each. It stands still while any of them pauses it."""

    def __init__(self) -> None:
        self._lock, self._pauses, self._paused_at, self._left_out = RLock(), 0, 0.0, 0.0

    def read(self) -> float:
        """Seconds, without those spent compiling or loading kernels. Two readings may be equal."""
        with self._lock:
            return (self._paused_at if self._pauses else perf_counter()) - self._left_out

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Also for importing a library in the middle of timed work."""
        with self._lock:
            if not self._pauses:
                self._paused_at = perf_counter()
            self._pauses += 1
        try:
            yield
        finally:
            with self._lock:
                self._pauses -= 1
                if not self._pauses:
                    self._left_out += perf_counter() - self._paused_at


_clock = _Clock()
clock, off_the_clock = _clock.read, _clock.paused
