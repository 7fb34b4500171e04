"""Running a policy for many episodes, and what its returns come to."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from momdp_dsl.base.text import aligned, counted, number, printable, table
from momdp_dsl.compiler.copies import RESTART, Copies
from momdp_dsl.compiler.program import Program
from momdp_dsl.evaluation.evaluator import Tickets
from momdp_dsl.evaluation.sampling import BATCHED, cut_of, limits_for, play, sample
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.policies.policy import BatchPolicy
from momdp_dsl.results.records import NOT_IN_JSON, as_json

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
MAX_TRACED_STEPS = 1_000


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Simulation:
    """Vectors are in the spec's own order, units and signs."""

    objectives: list[str]
    senses: list[str]
    index: int | None  # of the point; None for a lottery
    point: Floats  # the expected return that the result states
    episodes: int
    seed: int
    mean: Floats
    standard_error: Floats | None  # None for a single episode
    quantiles: dict[str, Floats]
    alpha: float
    cvar: Floats  # per objective, the mean of the worst `alpha` of the episodes
    utility: float | None  # the mean of the utility that was named, solved for, or is the only one
    utilities: dict[str, dict[str, float | None]]  # the `mean` and `standard_error` of each
    trace: list[dict[str, Any]] | None  # one further episode
    notes: list[str]
    returns: Floats = field(metadata=NOT_IN_JSON)  # episodes x objectives

    def to_json(self) -> dict[str, Any]:
        """What `momdp simulate --json` prints."""
        return as_json(self)

    def __repr__(self) -> str:
        subject = "the lottery" if self.index is None else f"point {self.index}"
        lines = [f"{counted(self.episodes, 'episode')} of {subject}, seed {self.seed}", "", *self._statistics()]
        remarks = [f"Expected utility `{name}`: {_estimate(**entry)}" for name, entry in self.utilities.items()]
        for part in ([*remarks, *self.notes], self._steps()):
            lines += ["", *part] if part else []
        return "\n".join(map(printable, lines))

    def _statistics(self) -> list[str]:
        rows = {"stated": self.point, "mean": self.mean, "standard error": self.standard_error}
        rows |= {f"quantile {level}": values for level, values in self.quantiles.items()}
        rows[f"CVaR, worst {100 * self.alpha:g}%"] = self.cvar
        header = [f"{name} ({sense[:3]})" for name, sense in zip(self.objectives, self.senses, strict=True)]
        width = max(map(len, rows))
        cells = [
            [title.ljust(width), *(f"{value + 0.0:.{2 if values is self.standard_error else 5}g}" for value in values)]
            for title, values in rows.items()
            if values is not None
        ]
        return table(["", *header], cells)

    def _steps(self) -> list[str]:
        if self.trace is None:
            return []
        rows = [[str(item["step"]), item["state"], item["action"], *map(number, item["reward"])] for item in self.trace]
        last = self.trace[-1]
        rows.append(["end" if last["ended"] else "cut", last["next_state"], "(return)", *map(number, last["accrued"])])
        return aligned(["step", "state", "action", *self.objectives], rows)


def _estimate(mean: float | None, standard_error: float | None) -> str:
    if mean is None:
        return "not defined for every return"
    return f"{mean + 0.0:.5g}" + ("" if standard_error is None else f" (standard error {standard_error:.2g})")


def sampled_returns(compiled: CompiledSpec, tickets: Tickets, episodes: int, seed: int) -> Floats:
    """One row per episode, maximised. Raises Unending."""

    def returns_of(policy: BatchPolicy, count: int, seed: int) -> Floats:
        return sample(
            compiled, policy, limits_for(compiled, policy)._replace(fewest=count, most=count, seed=seed)
        ).returns

    if len(tickets) == 1:
        return returns_of(tickets[0][1], episodes, seed)
    random = np.random.default_rng(seed)
    drawn = random.choice(len(tickets), episodes, p=[probability for probability, _ in tickets])
    returns = np.empty((episodes, len(compiled.program.objectives)))
    for place, (_, policy) in enumerate(tickets):
        if count := np.count_nonzero(drawn == place):
            returns[drawn == place] = returns_of(policy, int(count), int(random.integers(2**63)))
    return returns


def mean_and_error(values: Floats) -> tuple[Any, Any]:
    """Along the last axis. Measuring from the first value keeps equal values exact."""
    first, count = values[..., :1], values.shape[-1]
    deviations = values - first
    error = deviations.std(axis=-1, ddof=1) / count**0.5 if count > 1 else None
    return first[..., 0] + deviations.mean(axis=-1), error


def statistics(returns: Floats, signs: Floats, alpha: float) -> dict[str, Any]:
    """Of maximised returns. Quantiles are returns that occurred; the CVaR counts a share of its last episode."""
    worst_first, count = np.sort(np.ascontiguousarray(returns.T)), len(returns)
    mean, error = mean_and_error(worst_first)
    tail = worst_first[:, : int(np.ceil(alpha * count))]
    shares = (alpha * count - np.arange(tail.shape[1])).clip(max=1)
    cvar = tail[:, 0] + (tail - tail[:, :1]) @ shares / shares.sum()

    def quantile(level: float) -> Floats:
        place = int(np.ceil(level * count)) - 1
        return np.where(signs > 0, worst_first[:, place], -worst_first[:, -1 - place]) + 0.0

    quantiles = {str(level): quantile(level) for level in QUANTILES}
    return {"mean": mean * signs + 0.0, "standard_error": error, "quantiles": quantiles, "cvar": cvar * signs + 0.0}


def traced(program: Program, tickets: Tickets, seed: int) -> list[dict[str, Any]]:
    """One episode, with rewards in the spec's own signs. `accrued` is the discounted sum so far."""
    _, policy = tickets[np.random.default_rng(seed).choice(len(tickets), p=[share for share, _ in tickets])]
    episode, length = Copies(program, 1, seed), min(cut_of(program, BATCHED).length, MAX_TRACED_STEPS)
    steps: list[dict[str, Any]] = []
    state = None
    for (move,), (accrued,) in islice(play(episode, policy, program.discount), length + 1):
        before, state = state, program.describe(episode.observations[0])
        if move != RESTART:
            steps.append(
                {"step": len(steps), "state": before, "action": program.actions[move]}
                | {"reward": episode.rewards[0] * program.signs + 0.0, "accrued": accrued * program.signs + 0.0}
                | {"next_state": state, "ended": bool(episode.ended[0])}
            )
    return steps
