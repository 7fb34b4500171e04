"""Finding and calling a user's own code, and telling its faults from ours."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.foreign import AgentFailure, blaming, parameters_of, search_current_directory, wanted_keywords

AgentLike = str | Callable[..., Any]


class Agent(NamedTuple):
    name: str
    function: Callable[..., Any]
    is_importable: bool  # `--agent name` finds it


def agent_from(given: AgentLike) -> Agent:
    if isinstance(given, str):
        return Agent(given, _imported(given), True)
    if not callable(given):
        raise MomdpError(f"an agent is a function or 'module:function', not {type(given).__name__}")
    module, name = getattr(given, "__module__", ""), getattr(given, "__qualname__", type(given).__name__)
    is_importable = module != "__main__" and getattr(sys.modules.get(module), name, None) is given
    return Agent(f"{module}:{name}" if is_importable else name, given, is_importable)


def require_steps(agent: Agent, steps: int | None) -> None:
    parameter = parameters_of(agent.function).get("steps")
    if steps is None and parameter and parameter.default is parameter.empty:
        raise MomdpError(f"{agent.name} has no default for `steps`", "give it a budget with --steps")


def learns_utility(agent: Agent, named: str | None) -> bool:
    return named is not None or bool(wanted_keywords(agent.function, "utility"))


def module_in(reference: str) -> str:
    return reference.rpartition(":")[0].removeprefix("./").removesuffix(".py").replace("/", ".")


def _imported(reference: str) -> Callable[..., Any]:
    module, attribute = module_in(reference), reference.rpartition(":")[2]
    if not module or module.startswith(".") or not attribute:
        fix = "give one such as my_learner:learn, for `learn` in my_learner.py in the current directory"
        raise MomdpError(f"--agent takes MODULE:FUNCTION, not `{reference}`", fix)
    search_current_directory()
    try:
        with blaming(f"importing `{module}`"):
            found = import_module(module)
    except AgentFailure as failure:
        is_absent = isinstance(failure.__cause__, ModuleNotFoundError)
        fixes = ["run from the directory that holds that module, install it, or set PYTHONPATH"] if is_absent else []
        raise MomdpError(str(failure), *fixes) from None
    with suppress(AttributeError):
        if callable(function := attrgetter(attribute)(found)):
            return function
    raise MomdpError(f"{getattr(found, '__file__', None) or module} has no function `{attribute}`")


@contextmanager
def seeded_globally(seed: int) -> Iterator[None]:
    """Seed the shared generators, so that a learner that draws from them repeats too. Restore them after."""
    with ExitStack() as restoring:
        restoring.callback(random.setstate, random.getstate())
        restoring.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if torch := sys.modules.get("torch"):
            restoring.enter_context(torch.random.fork_rng(range(torch.cuda.device_count())))
            torch.manual_seed(seed % 2**64)
        yield
