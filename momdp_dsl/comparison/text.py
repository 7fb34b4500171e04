"""A comparison as plain text: for each case, what it was scored against, and a column for each algorithm."""

from collections import Counter
from collections.abc import Sequence

from momdp_dsl.base.text import aligned, counted, number, printable, vector
from momdp_dsl.comparison.summaries import CONFIDENCE, TO_TARGET, ScoredRun, Tally
from momdp_dsl.model.compiled import short_cause
from momdp_dsl.results.text import bound_text

TITLES = {
    "hypervolume": "hypervolume",
    "additive_epsilon": "additive epsilon",
    "igd": "IGD",
    "utility_loss": "expected utility loss",
    "cardinality": "points",
    "expected_utility": "expected utility",
    "regret": "regret",
    "gap": "gap, % of range",
    "steps_to_target": "steps to target",
    "seconds_to_target": "seconds to target",
    "steps": "steps",
    "seconds": "seconds",
}
SCALES = {"gap": 100}


def describe(tallies: Sequence[Tally], target: float) -> str:
    lines = [line for tally in tallies for line in (heading(tally), against(tally), "", *_table(tally), "")]
    return "\n".join(map(printable, [*lines, *legend(target)]))


def legend(target: float) -> list[str]:
    return [
        f"Means over the seeds of the policies' true worth, with {CONFIDENCE:.0%} confidence intervals.",
        f"The target is a gap of {100 * target:g}%. In brackets: how many runs have a value, where not all do.",
    ]


def heading(tally: Tally, *, without: str | None = None) -> str:
    parts = [
        tally.case.problem.name,
        *(f"{name}={value}" for name, value in tally.constants.items() if name != without),
    ]
    if tally.case.learns_utility:
        parts.append("no utility" if tally.case.utility is None else f"utility `{tally.case.utility}`")
    return ", ".join(parts)


def against(tally: Tally) -> str:
    yardstick, fields = tally.yardstick, tally.truth_fields
    if tally.truth == "best found":
        line = f"No ground truth: {short_cause(fields['error'], tally.case.problem.spec)}."
        if len(yardstick.best) == 0:
            return line
        line += " Against the best found by these runs"
    elif tally.truth == "declared":
        line = "Against the environment's `pareto_front`"
    elif tally.truth == "exact":
        line = "Against the exact optimum" if yardstick.signs is None else "Against the exact front"
    else:
        stopped = f", cut short by {fields['stopped']}" if fields["stopped"] else ""
        line = f"Against the best of these runs and a front within {bound_text(fields['epsilon'])}{stopped}"
    if yardstick.signs is None:
        return f"{line}: {number(yardstick.best.item())}, with a range of {number(yardstick.ranges.item())}."
    assert yardstick.reference is not None
    volume = yardstick.best_hypervolume
    size = "too many for a hypervolume" if volume is None else f"hypervolume {number(volume)}"
    origin = vector(yardstick.reference * yardstick.signs)
    return f"{line}: {counted(len(yardstick.best), 'point')}, {size} from {origin}."


def _table(tally: Tally) -> list[str]:
    groups = tally.by_label()
    columns = [cells_of(tally, runs) for runs in groups.values()]
    rows = [["runs", *map(run_count, groups.values())]]
    for name, title in TITLES.items():
        if any(name in column for column in columns):
            rows.append([title, *(column.get(name, "-") for column in columns)])
    return [*aligned(["", *groups], rows), *notes_on(tally)]


def cells_of(tally: Tally, runs: Sequence[ScoredRun]) -> dict[str, str]:
    done = sum(each.error is None for each in runs)
    missed = TO_TARGET if runs[0].run.seed is not None else ["seconds_to_target"]
    cells = dict.fromkeys(missed, "not reached") if done and tally.truth != "best found" else {}
    for name, (count, mean, _, high) in tally.estimates(runs).items():
        if mean is not None:
            scale = SCALES.get(name, 1)
            cells[name] = _rounded(scale * mean, 2 if "seconds" in name else 4)
            cells[name] += f" ± {_rounded(scale * (high - mean), 2)}" if high is not None and high > mean else ""
            cells[name] += f" ({count} of {done})" if count < done else ""
    return cells


def run_count(runs: Sequence[ScoredRun]) -> str:
    failed = sum(each.error is not None for each in runs)
    return f"{len(runs) - failed:,}" + (f", and {failed:,} failed" if failed else "")


def _rounded(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"


def marked(label: str, runs: Sequence[ScoredRun]) -> str:
    """For a table or a figure that will be seen without its notes."""
    return f"{label} (unchecked)" if any(each.evaluation == "unchecked" for each in runs) else label


def notes_on(tally: Tally) -> list[str]:
    return [note for label, runs in tally.by_label().items() for note in _notes(label, runs)]


def _notes(label: str, runs: Sequence[ScoredRun]) -> list[str]:
    stops = Counter(each.stopped for each in runs if each.stopped)
    notes = [f"{label}: {counted(count, 'run')} stopped early: {cause}." for cause, count in stops.items()]
    if any(each.evaluation == "monte carlo" for each in runs):
        notes.append(f"{label}: worths are Monte Carlo means, so chance moves the scores too.")
    if any(each.evaluation == "unchecked" for each in runs):
        notes.append(f"{label}: it gave values without policies, so these are the scores of its claims.")
    if runs[0].run.job.agent and any(len(each.curve) == 1 and each.final["steps_to_target"] for each in runs):
        notes.append(f"{label}: it was scored only at its end, and may have reached the target sooner.")
    return notes


def failures(tallies: Sequence[Tally]) -> list[str]:
    """One message for each algorithm and cause."""
    seeds: dict[tuple[str, str], list[int | None]] = {}
    for tally in tallies:
        for each in tally.runs:
            if each.error is not None:
                seeds.setdefault((f"{each.run.label} on {heading(tally)}", each.error), []).append(each.run.seed)
    return [
        f"{printable(what)}{_which(failed)} failed:\n{error.removeprefix('error: ')}"
        for (what, error), failed in seeds.items()
    ]


def _which(seeds: Sequence[int | None]) -> str:
    if seeds == [None]:
        return ""
    listed = ", ".join(map(str, seeds[:10])) + (", ..." if len(seeds) > 10 else "")
    return f", seeds {listed}," if len(seeds) > 1 else f", seed {listed},"
