"""Write a multi-objective MDP in a small language, then solve it exactly or learn it."""

from importlib import import_module
from typing import Any

import gymnasium

# `gymnasium.make("momdp_dsl:momdp/Spec-v0", path=...)` imports this module and expects to find the name registered.
gymnasium.register("momdp/Spec-v0", "momdp_dsl.api.environments:env_from_path", disable_env_checker=True)

# Each name is imported on first use, so that a program pays only for the libraries it needs.
_HOMES = {
    "errors": ["LimitError", "MomdpError"],
    "language.diagnostics": ["SpecError"],
    "language.loading": ["load", "loads"],
    "language.printing": ["dumps"],
    "language.spec": ["Spec"],
    "policies.policy": ["Policy"],
    "results.records": ["Result"],
    "api.check": ["check"],
    "api.choosing": ["pick"],
    "api.environments": ["make_env", "make_vector_env"],
    "api.evaluate": ["evaluate", "return_distribution"],
    "api.exchange": ["build_model", "export", "from_arrays", "import_table"],
    "api.simulate": ["simulate"],
    "api.solve": ["solve"],
    "api.storing": ["load_result"],
    "api.verify": ["verify"],
    "api.views": ["graph", "plot", "report"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
