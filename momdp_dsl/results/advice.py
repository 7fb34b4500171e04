"""What to try next, when a Pareto front comes back with a loose bound."""

from momdp_dsl.planning.budget import INTERRUPTED
from momdp_dsl.planning.hull import MAX_OBJECTIVES
from momdp_dsl.results.records import FrontResult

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
