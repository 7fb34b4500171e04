"""Environments from Gymnasium's registry, MO-Gymnasium's among them."""

import sys
import warnings
from collections.abc import Mapping
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.foreign import search_current_directory
from momdp_dsl.base.text import nearest, printable


def registered_env(name: str, keywords: Mapping[str, Any]) -> gymnasium.Env:
    """As in Gymnasium, `module:ID` first imports the module that registers the ID."""
    # `--set` reads every number as a float, but sizes and depths must be integers.
    keywords = {key: int(v) if isinstance(v, float) and v.is_integer() else v for key, v in keywords.items()}
    has_mo_gymnasium = find_spec("mo_gymnasium") is not None
    if ":" in name:
        search_current_directory()
    try:
        # Standard output is for results, and some environments greet on it.
        with redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*precision lowered by casting")  # most of MO-Gymnasium's say so
            if has_mo_gymnasium:
                import_module("mo_gymnasium")
            return gymnasium.make(name, disable_env_checker=True, **keywords)  # the checker wants scalar rewards
    except gymnasium.error.UnregisteredEnv:
        fix = "MO-Gymnasium is not installed; for its environments, run `pip install mo-gymnasium`"
        if has_mo_gymnasium:
            fix = nearest(name, gymnasium.registry, "give an ID such as fruit-tree-v0, or module:ID for your own")
        raise MomdpError(printable(f"no environment is registered as `{name}`"), fix) from None
    except MomdpError:
        raise
    except Exception as problem:  # making it runs its authors' code, which may refuse in any way
        cause = str(problem).partition(" was raised from the environment creator")[0] or type(problem).__name__
        raise MomdpError(printable(f"cannot make the environment `{name}`: {cause}")) from problem
