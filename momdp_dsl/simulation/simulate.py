"""Run a result's policy for many episodes."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from momdp_dsl.base.errors import LimitError, MomdpError
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.evaluation.evaluator import tickets_in
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.diagnostics import SpecError
from momdp_dsl.model.compiled import compiled_spec
from momdp_dsl.picking.choice import Choice
from momdp_dsl.results.points import mean_of, odds_of, points_of, policy_of, spec_for_running
from momdp_dsl.results.records import UtilityResult
from momdp_dsl.simulation.statistics import Simulation, mean_and_error, sampled_returns, statistics, traced
from momdp_dsl.storage.saving import ResultLike, as_result

DEFAULT_EPISODES, DEFAULT_ALPHA = 10_000, 0.05
MAX_NUMBERS = 100_000_000  # episodes times objectives; every return is kept, for the quantiles


def simulate(
    result: ResultLike | Choice,
    point: Any = None,
    *,
    episodes: float = DEFAULT_EPISODES,
    seed: int = 0,
    constants: Mapping[str, Any] | None = None,
    utility: str | None = None,
    alpha: float = DEFAULT_ALPHA,
    trace: bool = False,
) -> Simulation:
    """Statistics of the returns of what `md.pick` chose, or of a point of a result or of a saved one.

    `point` is a number, or a lottery such as `{2: 0.8, 4: 0.2}`. `constants` runs the same policy in a changed spec.
    """
    if isinstance(result, Choice):
        result, point = result.result, result if point is None else point
    result = as_result(result)
    odds = odds_of(result, point.odds if isinstance(point, Choice) else point)
    compiled, notes = spec_for_running(result), []
    _check_options(episodes, seed, alpha, len(result.objectives))
    episodes, seed = int(episodes), int(seed)
    if constants:
        compiled = compiled_spec(compiled.spec, constants)
        notes.append(
            f"Run with {', '.join(constants)} changed; `stated` is the value before that. "
            "Where the policy knows no offered action, it takes the first."
        )
    program = compiled.program
    tickets = tickets_in(program, policy_of(result, odds))
    main = None if utility is None else compile_utility(program, utility).name
    returns = sampled_returns(compiled, tickets, episodes, seed)

    names = list(program.utility_names)
    main = main or (result.utility_name if isinstance(result, UtilityResult) else names[0] if len(names) == 1 else None)
    utilities = {name: _expected(program, name, returns) for name in dict.fromkeys([main, *names]) if name is not None}
    return Simulation(
        objectives=result.objectives,
        senses=result.senses,
        index=next(iter(odds)) if len(odds) == 1 else None,
        point=mean_of(points_of(result), odds),
        episodes=episodes,
        seed=seed,
        alpha=float(alpha),
        **statistics(returns, program.signs, alpha),
        utility=None if main is None else utilities[main]["mean"],
        utilities=utilities,
        trace=traced(program, tickets, seed) if trace else None,
        notes=notes,
        returns=returns * program.signs + 0.0,
    )


def _check_options(episodes: Any, seed: Any, alpha: Any, objectives: int) -> None:
    if not (isinstance(episodes, Real) and float(episodes) >= 1 and float(episodes).is_integer()):
        raise MomdpError(f"--episodes must be a whole number of at least 1, not {episodes!r}")
    if float(episodes) * objectives > MAX_NUMBERS:
        raise LimitError(f"--episodes can be at most {MAX_NUMBERS // objectives:,} here, as every return is kept")
    if not (isinstance(seed, Integral) and int(seed) >= 0):
        raise MomdpError(f"--seed must be a whole number of at least 0, not {seed!r}")
    if not (isinstance(alpha, Real) and 0 < float(alpha) <= 1):
        raise MomdpError(f"--alpha is a share of the episodes, above 0 and at most 1, not {alpha!r}")


def _expected(program: Program, name: str, returns: Floats) -> dict[str, float | None]:
    """A utility that fails on some return is reported so, and does not cost the user the other figures."""
    try:
        mean, error = mean_and_error(compile_utility(program, name)(returns))
    except SpecError:
        return {"mean": None, "standard_error": None}
    return {"mean": float(mean), "standard_error": None if error is None else float(error)}
