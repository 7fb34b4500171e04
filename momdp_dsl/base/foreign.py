"""Other people's Python code, which a user names for us to run: finding it, and handling its output and faults."""

import ctypes
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

SHOWN_FRAMES = 6
_SYNONYMS = {"gamma": "discount", "action_mask": "mask"}
_PACKAGE = Path(__file__).parents[1]


def search_current_directory() -> None:
    """As `python -m` would. It stays on the path, for what a module imports later."""
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    invalidate_caches()


@contextmanager
def output_diverted() -> Iterator[None]:
    """Standard output is for results. Meanwhile it leads to standard error, for child processes and C code too."""
    _flush_output()
    saved = os.dup(1)
    try:
        os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _flush_output()
        os.dup2(saved, 1)
        os.close(saved)


def _flush_output() -> None:
    if sys.__stdout__ is not None:
        sys.__stdout__.flush()
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)


def described(problem: BaseException) -> str:
    """The exception, with those of its frames that are not ours."""
    frames = [frame for frame in traceback.extract_tb(problem.__traceback__) if _is_users(frame.filename)]
    places = [f"\n  {frame.filename}:{frame.lineno} in {frame.name}: {frame.line}" for frame in frames]
    return f"{type(problem).__name__}: {problem}".removesuffix(": ") + "".join(places[-SHOWN_FRAMES:])


def _is_users(filename: str) -> bool:
    is_plumbing = filename.startswith("<frozen") or filename.endswith(("contextlib.py", "importlib/__init__.py"))
    return not is_plumbing and not Path(filename).is_relative_to(_PACKAGE)


class AgentFailure(Exception):
    """The learner under test misbehaved. That fails its check; it is not bad input."""


def wanted_keywords(function: Callable[..., Any], *meanings: str) -> dict[str, str]:
    """Those of the function's parameters, after its first, that ask for one of the meanings, each with its meaning."""
    names = list(parameters_of(function))[1:]
    return {name: meaning for name in names if (meaning := _SYNONYMS.get(name, name)) in meanings}


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # some built-in functions have no signature
        return {}


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn whatever the user's code raises, `sys.exit(0)` too, into an AgentFailure with the user's frames."""
    try:
        yield
    except AgentFailure:
        raise
    except (Exception, SystemExit) as problem:
        raise AgentFailure(f"{culprit} raised {described(problem)}") from problem
