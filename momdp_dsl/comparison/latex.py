"""A comparison as LaTeX: a row for each algorithm, under a heading for each case."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.tables import latex_text
from momdp_dsl.base.text import nearest, printable
from momdp_dsl.comparison.summaries import Tally
from momdp_dsl.comparison.text import against, cells_of, heading, legend, marked, notes_on, run_count
from momdp_dsl.planning.goal import rounding_of

_UP, _DOWN = r"$\uparrow$", r"$\downarrow$"
_COLUMNS = {  # the title, and the way in which the score gets better
    "hypervolume": ("HV", _UP),
    "additive_epsilon": (r"$\epsilon_+$", _DOWN),
    "igd": ("IGD", _DOWN),
    "utility_loss": ("EUL", _DOWN),
    "cardinality": ("Points", ""),
    "expected_utility": ("Expected utility", _UP),
    "regret": ("Regret", _DOWN),
    "gap": (r"Gap (\%)", _DOWN),
    "steps_to_target": ("Steps to target", _DOWN),
    "seconds_to_target": ("Seconds to target", _DOWN),
    "steps": ("Steps", ""),
    "episodes": ("Episodes", ""),
    "seconds": ("Seconds", ""),
}
_USUAL = ("hypervolume", "igd", "utility_loss", "expected_utility", "regret", "gap")
_NUMBERS = re.compile(r"(-?\d\S*)(?: ± (\S+))?(.*)")


def tables(tallies: Sequence[Tally], target: float, scores: Sequence[str]) -> str:
    """One `tabular` for the fronts and one for the utilities. What a caption needs is in the comments above them."""
    for name in scores:
        if not isinstance(name, str) or name not in _COLUMNS:
            fix = nearest(str(name), _COLUMNS, f"choose among {', '.join(_COLUMNS)}")
            raise MomdpError(printable(f"there is no score `{name}`"), fix)
    remarks = [r"Needs \usepackage{booktabs}. The best mean of each column is bold.", *legend(target)]
    remarks += [f"{heading(tally)}: {line}" for tally in tallies for line in (against(tally), *notes_on(tally))]
    kinds = ([tally for tally in tallies if tally.case.learns_utility == kind] for kind in (False, True))
    blocks = [[f"% {printable(remark)}" for remark in remarks], *(_tabular(kind, scores) for kind in kinds if kind)]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _tabular(tallies: Sequence[Tally], scores: Sequence[str]) -> list[str]:
    names = [name for name in scores or _USUAL if name in tallies[0].estimates([])]
    titles = [" ".join(_COLUMNS[name]).strip() for name in names]
    lines = [rf"\begin{{tabular}}{{lr{'r' * len(names)}}}", r"\toprule", _row(["Algorithm", "Runs", *titles])]
    for tally in tallies:
        title = latex_text(heading(tally).replace("`", ""))
        lines += [r"\midrule", _row([rf"\multicolumn{{{len(names) + 2}}}{{l}}{{\textit{{{title}}}}}"])]
        lines += _rows(tally, names)
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _rows(tally: Tally, names: Sequence[str]) -> Iterator[str]:
    groups = tally.by_label()
    best = {name: _best_labels(tally, name) for name in names}
    for label, runs in groups.items():
        cells = cells_of(tally, runs)
        scores = (_cell(cells.get(name), is_best=label in best[name]) for name in names)
        yield _row([latex_text(marked(label, runs)), run_count(runs), *scores])


def _best_labels(tally: Tally, name: str) -> set[str]:
    """A mean that leaves some runs out, or rests on mere claims, does not compete."""
    way = {_UP: 1, _DOWN: -1}.get(_COLUMNS[name][1])
    means = {}
    for label, runs in tally.by_label().items():
        count, mean, _, _ = tally.estimates(runs)[name]
        if way and mean is not None and count == len(runs) and all(each.evaluation != "unchecked" for each in runs):
            means[label] = way * mean
    best = max(means.values(), default=0)
    return {label for label, mean in means.items() if mean >= best - rounding_of(np.array(best))}


def _cell(text: str | None, *, is_best: bool) -> str:
    """`text` is the plain table's cell."""
    if text is None or not (parts := _NUMBERS.fullmatch(text)):
        return text or "--"
    mean, half = (_number(part or "") for part in parts.groups()[:2])
    mean = rf"\mathbf{{{mean}}}" if is_best else mean
    return rf"${mean} \pm {half}${parts[3]}" if half else f"${mean}${parts[3]}"


def _number(text: str) -> str:
    return re.sub(r"e([+-]\d+)", lambda power: rf" \cdot 10^{{{int(power[1])}}}", text).replace(",", "{,}")


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
