"""What `md.compare` returns, and the files that it leaves."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from momdp_dsl.base.files import atomic_write
from momdp_dsl.base.tables import write_table
from momdp_dsl.comparison import latex, text
from momdp_dsl.comparison.agent_runs import AgentRun
from momdp_dsl.comparison.scores import FRONT_SCORES, UTILITY_SCORES
from momdp_dsl.comparison.store import FOLDER, Store
from momdp_dsl.comparison.summaries import COSTS, TO_TARGET, ScoredRun, Tally
from momdp_dsl.results.records import Result
from momdp_dsl.verification.settings import several

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from momdp_dsl.views.curves import Page

Row = dict[str, Any]

TABLES = ("summary", "scores", "curves")
LATEX, PICTURES, FIGURES = "summary.tex", "curves.pdf", "curves"
FILES = (*(f"{table}.csv" for table in TABLES), LATEX, PICTURES)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Each table is a list of flat dicts with the same keys, as `pandas.DataFrame` takes them."""

    _tallies: list[Tally]
    _store: Store
    _swept: Sequence[str]
    _evenly_spaced: bool
    target: float
    reused: int  # how many of the runs were found in the folder

    @cached_property
    def runs(self) -> list[Result | AgentRun]:
        """The result of each run that did not fail, with its policies unless they are an agent's."""
        return [self._store.result(each.run.job) for each in self._numbers]

    @cached_property
    def summary(self) -> list[Row]:
        """A row for each case, algorithm and score."""
        return [
            self._names(tally, runs[0]) | {"score": name, "runs": len(runs)} | found._asdict()
            for tally in self._tallies
            for runs in tally.by_label().values()
            for name, found in tally.estimates(runs).items()
        ]

    @cached_property
    def scores(self) -> list[Row]:
        """A row for each run, as it ended. `run` is its place in `runs`."""
        return [
            self._run_names(tally, each)
            | {name: each.final.get(name) for name in (*self._measures, *TO_TARGET)}
            | {"evaluation": each.evaluation, "stopped": each.stopped, "error": each.error}
            | {"file": None if each.error or not each.run.job.has_policies else f"{FOLDER}/{each.run.job.file_name}"}
            for tally in self._tallies
            for each in tally.runs
        ]

    @cached_property
    def curves(self) -> list[Row]:
        """A row for each run and checkpoint."""
        return [
            self._run_names(tally, each) | {name: point.get(name) for name in self._measures}
            for tally in self._tallies
            for each in tally.runs
            for point in each.curve
        ]

    @cached_property
    def truths(self) -> list[Row]:
        """A row for each case: what its runs were scored against, in the spec's own signs."""
        return [self._case_names(tally) | _truth(tally) for tally in self._tallies]

    @property
    def failures(self) -> list[str]:
        return text.failures(self._tallies)

    def to_json(self) -> dict[str, Any]:
        """What `momdp compare --json` prints."""
        runs = [self._store.result_json(each.run.job) for each in self._numbers]
        return {"runs": runs} | {
            name: getattr(self, name) for name in (*TABLES, "truths", "failures", "target", "reused")
        }

    def figures(self) -> list["Figure"]:
        """The pages of curves.pdf, as matplotlib figures."""
        from momdp_dsl.views.curves import figure_of

        return [figure_of(page) for page in self._pages]

    def curve_figures(self) -> dict[str, "Figure"]:
        """Each panel of those pages as a figure of its own, by a name such as `inventory-hypervolume-by-steps`."""
        from momdp_dsl.comparison.pages import panels_by_name
        from momdp_dsl.views.curves import figure_of_panel

        return {name: figure_of_panel(panel) for name, panel in panels_by_name(self._pages).items()}

    def latex(self, scores: str | Iterable[str] | None = None) -> str:
        """The text of summary.tex. `scores` chooses the columns, by their names in `summary`."""
        return latex.tables(self._tallies, self.target, several(scores))

    def __repr__(self) -> str:
        return text.describe(self._tallies, self.target)

    @cached_property
    def _pages(self) -> list["Page"]:
        from momdp_dsl.comparison.pages import pages_of

        return pages_of(self._tallies, self._swept, self.target, logarithmic=not self._evenly_spaced)

    @cached_property
    def _numbers(self) -> dict[ScoredRun, int]:
        finished = (each for tally in self._tallies for each in tally.runs if each.error is None)
        return {each: number for number, each in enumerate(finished)}

    @cached_property
    def _measures(self) -> list[str]:
        used = {name for tally in self._tallies for name in tally.score_names}
        return [*COSTS, *(name for name in dict.fromkeys((*FRONT_SCORES, *UTILITY_SCORES)) if name in used)]

    @cached_property
    def _constants(self) -> list[str]:
        return list(dict.fromkeys(name for tally in self._tallies for name in tally.constants))

    def _case_names(self, tally: Tally) -> Row:
        values, shown = tally.case.problem.constants, tally.constants
        constants = {
            f"const_{name}": json.loads(shown[name]) if isinstance(values.get(name), float) else shown.get(name)
            for name in self._constants
        }
        return {"spec": tally.case.problem.name} | constants | {"utility": tally.case.utility, "truth": tally.truth}

    def _names(self, tally: Tally, each: ScoredRun) -> Row:
        return self._case_names(tally) | {"label": each.run.label, "algo": each.run.job.algo}

    def _run_names(self, tally: Tally, each: ScoredRun) -> Row:
        return self._names(tally, each) | {"seed": each.run.seed, "run": self._numbers.get(each)}


def _truth(tally: Tally) -> Row:
    yardstick, epsilon = tally.yardstick, tally.truth_fields.get("epsilon")
    row = dict.fromkeys(("points", "hypervolume", "reference", "epsilon", "optimum", "ranges"))
    if len(yardstick.best):
        row["ranges"] = yardstick.ranges.tolist()
        if yardstick.signs is None:
            row["optimum"] = yardstick.best.item()
        elif yardstick.reference is not None:
            row["points"], row["hypervolume"] = len(yardstick.best), yardstick.best_hypervolume
            row["reference"] = (yardstick.reference * yardstick.signs + 0.0).tolist()
            row["epsilon"] = None if epsilon is None else epsilon.tolist()
    return row | {"stopped": tally.truth_fields.get("stopped"), "error": tally.truth_fields.get("error")}


def write_files(comparison: Comparison, out: Path, figure_format: str | None) -> None:
    from momdp_dsl.views.curves import as_pdf
    from momdp_dsl.views.style import encoded

    for table in TABLES:
        rows = getattr(comparison, table)
        header = list(rows[0]) if rows else ["spec"]
        write_table(
            out / f"{table}.csv", header, ([("" if cell is None else cell) for cell in row.values()] for row in rows)
        )
    contents = {LATEX: comparison.latex().encode(), PICTURES: as_pdf(comparison.figures())}
    if figure_format is not None:
        for name, figure in comparison.curve_figures().items():
            contents[f"{FIGURES}/{name}.{figure_format}"] = encoded(figure, figure_format)
    for name, content in contents.items():
        with atomic_write(out / name) as file:
            file.write(content)
