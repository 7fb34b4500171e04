"""Results as plain text. The first line says what was found, and how far it can be trusted."""

from collections.abc import Iterable
from decimal import ROUND_CEILING, Context
from typing import NamedTuple

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import counted, number, printable, table, vector
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.planning.budget import INTERRUPTED
from momdp_dsl.planning.hull import MAX_OBJECTIVES
from momdp_dsl.results.records import (
    ConvexResult,
    FrontResult,
    Learned,
    LearnedFrontResult,
    LearnedUtilityResult,
    OptimumResult,
    Result,
    UtilityResult,
)
from momdp_dsl.results.text_plot import scatter

MAX_ROWS = 40
ROWS_OF_A_LONG_TABLE = 15
LOOSE_SHARE = 0.01  # of the range; a looser bound comes with advice
NO_ENDING = (
    "No policy that is sure to end was learned. If the spec cannot end, give it a horizon or a discount below 1; "
    "if its endings are only hard to find, more --steps may help."
)


class Listing(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    remark: str  # on the rows that are left out, or on why there are none


def as_text(result: Result) -> str:
    """What `momdp solve` prints."""
    if not isinstance(result, Result):
        raise MomdpError(f"expected a result, not {type(result).__name__}", "use str() on anything else")
    listed = listing(result)
    body = [*(table(listed.header, listed.rows) if listed.rows else []), *filter(None, [listed.remark])]
    if isinstance(result, FrontResult) and len(result.front) > MAX_ROWS:
        across, up = objective_labels(result)[:2]
        body += ["", *scatter(result.front[:, 0], result.front[:, 1], across, up)]
    return "\n".join(map(printable, [headline(result), "", *body, "", *notes(result)]))


def headline(result: Result) -> str:
    assert isinstance(result, FrontResult | UtilityResult)
    line = _front_headline(result) if isinstance(result, FrontResult) else _utility_headline(result)
    return f"{line}; stopped early: {result.stopped}" if result.stopped else line


def listing(result: Result) -> Listing:
    """The points of a front, or the returns of a policy for a utility."""
    assert isinstance(result, FrontResult | UtilityResult)
    return _front_table(result) if isinstance(result, FrontResult) else _returns_table(result)


def notes(result: Result) -> list[str]:
    assert isinstance(result, FrontResult | UtilityResult)
    lines = _front_notes(result) if isinstance(result, FrontResult) else _utility_notes(result)
    doubts = result.doubts or [] if isinstance(result, Learned) else []
    return [*lines, _costs(result), *(f"Doubt: {doubt}" for doubt in doubts)]


def objective_labels(result: Result) -> list[str]:
    return [f"{name} ({sense[:3]})" for name, sense in zip(result.objectives, result.senses, strict=True)]


def _rounded_up(value: float, digits: int = 3) -> str:
    """A bound may be shortened only upward."""
    return (
        f"{float(Context(prec=digits, rounding=ROUND_CEILING).create_decimal(repr(float(value)))):.{max(digits, 6)}g}"
    )


def bound_text(epsilon: Floats) -> str:
    return f"({', '.join(map(_rounded_up, epsilon))})"


def _front_headline(result: FrontResult) -> str:
    if isinstance(result, OptimumResult):
        return _optimum_headline(result)
    count = len(result.front)
    size = counted(count, "point")
    if isinstance(result, LearnedFrontResult):
        line = f"Learned front: {size}, by {result.algo} with the {result.update} update"
    else:
        kind = "convex front" if isinstance(result, ConvexResult) else "Pareto front"
        line = f"Exact {kind}: {size}" if result.exact else f"Bounded {kind}: {size}, {bound_of(result)}"
    return line


def _optimum_headline(result: OptimumResult) -> str:
    line = (
        f"{'Optimal policy' if result.optimal else 'Best policy found'} for {result.question}: {number(result.value)}"
    )
    return line if result.optimal else f"{line}, {ceiling_of(result)}"


def ceiling_of(result: OptimumResult) -> str:
    if result.bound is None:
        return "with no bound on other policies"
    return f"and no policy scores more than {_rounded_up(result.bound, 7)}"


def bound_of(result: FrontResult) -> str:
    assert result.epsilon is not None
    share = _share_of_range(result.front, result.epsilon)
    bound = f"epsilon {bound_text(result.epsilon)}"
    return bound if share is None else f"{bound}, {_rounded_up(100 * share)}% of the range"


def _share_of_range(front: Floats, epsilon: Floats) -> float | None:
    """None where the points have no range to speak of."""
    spread = np.ptp(front, axis=0)
    varies = spread > epsilon * 1e-3
    return float((epsilon[varies] / spread[varies]).max()) if varies.any() else None


def _is_loose(result: FrontResult) -> bool:
    if result.exact or result.epsilon is None:
        return False
    share = _share_of_range(result.front, result.epsilon)
    return result.stopped is not None if share is None else share > LOOSE_SHARE


def _front_table(result: FrontResult) -> Listing:
    count = len(result.front)
    if count == 0:
        return Listing([], [], NO_ENDING)
    shown = (
        np.arange(count) if count <= MAX_ROWS else np.linspace(0, count - 1, ROWS_OF_A_LONG_TABLE).round().astype(int)
    )
    header = ["point", *objective_labels(result)]
    rows = [[str(point), *map(number, result.front[point])] for point in shown]

    def add_column(title: str, cells: Iterable[str]) -> None:
        header.append(title)
        for row, cell in zip(rows, cells, strict=True):
            row.append(cell)

    if isinstance(result, LearnedFrontResult):
        if result.standard_error is not None:
            add_column("standard error", (_short(result.standard_error[point], 2) for point in shown))
        add_column("learner's estimate", (_short(result.estimates[point], 5) for point in shown))
    if isinstance(result, ConvexResult) and len(result.objectives) == 2:
        intervals = (sorted(result.weights[point][:, 0]) for point in shown)
        add_column(
            f"best for weight of {result.objectives[0]}", (f"{low:.5g} to {high:.5g}" for low, high in intervals)
        )
    elif isinstance(result, ConvexResult):
        add_column("best for weights around", (_short(result.weights[point].mean(axis=0), 3) for point in shown))
    remark = f"({len(shown)} of {count:,} points shown; --json gives them all)"
    return Listing(header, rows, remark if len(shown) < count else "")


def _short(values: Floats, digits: int) -> str:
    return f"({', '.join(f'{value + 0.0:.{digits}g}' for value in values)})"


def _front_notes(result: FrontResult) -> list[str]:
    lines = []
    if result.hypervolume is not None and result.reference is not None:
        lines.append(f"Hypervolume {number(result.hypervolume)} from the reference {vector(result.reference)}.")
    elif result.reference is not None:
        lines.append("No hypervolume: with this many points and objectives, it would take too long.")
    if isinstance(result, LearnedFrontResult):
        how = "exact value" if result.evaluation == "exact" else "Monte Carlo mean"
        lines.append(f"Each point is the {how} of a learned policy.")
        if dominated := len(result.other_estimates) - result.unending:
            lines.append(f"Left out, because they proved dominated: {dominated:,} of the learned policies.")
        if result.unending:
            lines.append(f"Left out, because they may never end: {result.unending:,} of the learned policies.")
    elif isinstance(result, OptimumResult):
        lines += _optimum_notes(result)
    elif not isinstance(result, ConvexResult) and _is_loose(result):
        lines += what_to_try(result)
    return lines


def _optimum_notes(result: OptimumResult) -> list[str]:
    if not result.optimal:
        return []
    if result.bound is not None and number(result.bound) != number(result.value):
        return [f"Proved to 1e-7 of the rewards collected, {ceiling_of(result)}."]
    return ["Proved: no policy does better, randomised or not."]


def _utility_headline(result: UtilityResult) -> str:
    if not isinstance(result, LearnedUtilityResult):
        return f"Best expected utility `{result.utility_name}`: {number(result.utility or 0)}, exact"
    worth = "no worth, as it may never end" if result.utility is None else number(result.utility)
    error = "" if result.standard_error is None else f" (Monte Carlo, standard error {result.standard_error:.2g})"
    return f"Expected utility `{result.utility_name}` of the policy learned by {result.algo}: {worth}{error}"


def _returns_table(result: UtilityResult) -> Listing:
    if result.distribution is None:
        return Listing([], [], NO_ENDING)
    returns, probabilities = result.distribution
    shown = np.sort(
        np.argsort(-probabilities, kind="stable")[: ROWS_OF_A_LONG_TABLE if len(returns) > MAX_ROWS else None]
    )
    rows = [[f"{probabilities[row]:.4g}", *map(number, returns[row])] for row in shown]
    remark = f"(the likeliest {len(shown)} of {len(returns):,} returns; --json gives them all)"
    return Listing(["probability", *objective_labels(result)], rows, remark if len(shown) < len(returns) else "")


def _utility_notes(result: UtilityResult) -> list[str]:
    lines = [] if result.mean is None else [f"Expected return {vector(result.mean)}."]
    if isinstance(result, LearnedUtilityResult):
        belief = " has no estimate" if np.isnan(result.estimates) else f"'s own estimate is {result.estimates:.5g}"
        lines.append(f"The learner{belief} ({result.method}; on {result.device}).")
    return lines


def _costs(result: Result) -> str:
    parts = []
    if isinstance(result, Learned):
        parts += [counted(result.steps, "step"), counted(result.episodes, "episode"), f"seed {result.seed}"]
    if result.states is not None and result.transitions is not None:
        parts += [counted(result.states, "state"), counted(result.transitions, "transition")]
    return ", ".join([*parts, f"{result.seconds:.2g} s." if result.seconds < 10 else f"{result.seconds:.0f} s."])


# By what stopped the run. Where that was rounding, or a limit that no option raises, running longer would not help.
_REMEDIES = {
    None: "ask for a smaller --epsilon",
    "the time limit": "raise --time-limit",
    "the memory limit": "raise --memory-limit",
    INTERRUPTED: "let it run for longer",
}


def what_to_try(result: FrontResult) -> list[str]:
    remedy = _REMEDIES.get(result.stopped)
    lines = [f"For a tighter bound, {remedy}." if remedy else "More time would not tighten this bound."]
    if len(result.objectives) > 1:
        if len(result.objectives) <= MAX_OBJECTIVES:
            lines.append("If weighted sums or lotteries will do, --algo convex is mostly far quicker.")
        example = ",".join(f"{name}=1" for name in result.objectives)
        lines.append(f"If you know the trade-off, ask for its one optimum, as with --weights {example}.")
    return lines
