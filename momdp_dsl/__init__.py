"""Write a multi-objective MDP in a small language, then solve it exactly or learn it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from momdp_dsl.api.check import check
    from momdp_dsl.api.environments import make_env
    from momdp_dsl.api.evaluate import evaluate, return_distribution
    from momdp_dsl.api.solve import solve
    from momdp_dsl.errors import LimitError, MomdpError
    from momdp_dsl.language.diagnostics import SpecError
    from momdp_dsl.language.loading import load, loads
    from momdp_dsl.language.printing import dumps
    from momdp_dsl.language.spec import Spec
    from momdp_dsl.policies.policy import Policy
    from momdp_dsl.results.records import Result

# Each name is imported on first use, so that a program pays only for the libraries it needs.
_HOMES = {
    "LimitError": "errors",
    "MomdpError": "errors",
    "Policy": "policies.policy",
    "Result": "results.records",
    "Spec": "language.spec",
    "SpecError": "language.diagnostics",
    "check": "api.check",
    "dumps": "language.printing",
    "evaluate": "api.evaluate",
    "load": "language.loading",
    "loads": "language.loading",
    "make_env": "api.environments",
    "return_distribution": "api.evaluate",
    "solve": "api.solve",
    "verify": "api.verify",
}
__all__ = [
    "LimitError",
    "MomdpError",
    "Policy",
    "Result",
    "Spec",
    "SpecError",
    "check",
    "dumps",
    "evaluate",
    "load",
    "loads",
    "make_env",
    "return_distribution",
    "solve",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
