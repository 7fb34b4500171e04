"""Other people's Python code, which a user names for us to run: finding it, and reporting its faults."""

import os
import sys
import traceback
from importlib import invalidate_caches
from pathlib import Path

SHOWN_FRAMES = 6
_PACKAGE = Path(__file__).parent


def search_current_directory() -> None:
    """As `python -m` would. It stays on the path, for what a module imports later."""
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    invalidate_caches()


def described(problem: BaseException) -> str:
    """The exception, with those of its frames that are not ours."""
    frames = [frame for frame in traceback.extract_tb(problem.__traceback__) if _is_users(frame.filename)]
    places = [f"\n  {frame.filename}:{frame.lineno} in {frame.name}: {frame.line}" for frame in frames]
    return f"{type(problem).__name__}: {problem}".removesuffix(": ") + "".join(places[-SHOWN_FRAMES:])


def _is_users(filename: str) -> bool:
    is_plumbing = filename.startswith("<frozen") or filename.endswith(("contextlib.py", "importlib/__init__.py"))
    return not is_plumbing and not Path(filename).is_relative_to(_PACKAGE)
