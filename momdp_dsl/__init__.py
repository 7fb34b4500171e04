"""Write a multi-objective MDP in a small language, then solve it exactly or learn it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from momdp_dsl.base.errors import LimitError as LimitError
    from momdp_dsl.base.errors import MomdpError as MomdpError
    from momdp_dsl.comparison.compare import compare as compare
    from momdp_dsl.evaluation.evaluate import evaluate as evaluate
    from momdp_dsl.evaluation.evaluate import return_distribution as return_distribution
    from momdp_dsl.exchange.conversions import build_model as build_model
    from momdp_dsl.exchange.conversions import export as export
    from momdp_dsl.exchange.conversions import from_arrays as from_arrays
    from momdp_dsl.exchange.conversions import import_table as import_table
    from momdp_dsl.exchange.environments import make_env as make_env
    from momdp_dsl.exchange.environments import make_vector_env as make_vector_env
    from momdp_dsl.language.diagnostics import SpecError as SpecError
    from momdp_dsl.language.loading import load as load
    from momdp_dsl.language.loading import loads as loads
    from momdp_dsl.language.printing import dumps as dumps
    from momdp_dsl.language.spec import Spec as Spec
    from momdp_dsl.picking.pick import pick as pick
    from momdp_dsl.policies.policy import Policy as Policy
    from momdp_dsl.results.records import Result as Result
    from momdp_dsl.simulation.simulate import simulate as simulate
    from momdp_dsl.solving.check import check as check
    from momdp_dsl.solving.solve import solve as solve
    from momdp_dsl.storage.saving import load_result as load_result
    from momdp_dsl.verification.verify import verify as verify
    from momdp_dsl.views.show import graph as graph
    from momdp_dsl.views.show import plot as plot
    from momdp_dsl.views.show import report as report

# `gymnasium.make("momdp_dsl:momdp/Spec-v0", path=...)` imports this module and expects to find the name registered.
gymnasium.register(
    "momdp/Spec-v0",
    entry_point="momdp_dsl.exchange.environments:env_from_path",
    vector_entry_point="momdp_dsl.exchange.environments:vector_env_from_path",
    disable_env_checker=True,
)

# Each name is imported on first use, so that a program pays only for the libraries it needs.
_HOMES = {
    "base.errors": ["LimitError", "MomdpError"],
    "language.diagnostics": ["SpecError"],
    "language.loading": ["load", "loads"],
    "language.printing": ["dumps"],
    "language.spec": ["Spec"],
    "policies.policy": ["Policy"],
    "results.records": ["Result"],
    "solving.check": ["check"],
    "picking.pick": ["pick"],
    "comparison.compare": ["compare"],
    "exchange.environments": ["make_env", "make_vector_env"],
    "evaluation.evaluate": ["evaluate", "return_distribution"],
    "exchange.conversions": ["build_model", "export", "from_arrays", "import_table"],
    "simulation.simulate": ["simulate"],
    "solving.solve": ["solve"],
    "storage.saving": ["load_result"],
    "verification.verify": ["verify"],
    "views.show": ["graph", "plot", "report"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
