"""Section 3 of Ruiz-Montiel, Mandow and Pérez-de-la-Cruz (2013)."""

from typing import Any, NamedTuple

import numpy as np

import momdp_dsl as md
from benchmarks.reproduce.study import Study, curves_of, mean_curve, settled_at, spread, table
from momdp_dsl.envs.world import world_of_program
from momdp_dsl.learners.pq import PqLearner, PqOptions
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.pareto.indicators import hypervolume
from momdp_dsl.views.curves import Page, Panel, Series, figure_of


class Published(NamedTuple):
    spec: str
    title: str
    points: int
    hypervolume: str
    episodes: int
    minutes: int
    exhaustive_episodes: int  # all that an hour allowed
    exhaustive_vectors: int
    form: str  # of a hypervolume
    every: int  # our steps between checkpoints


PROBLEMS = (
    Published("deep_sea_treasure", "Deep Sea Treasure", 10, "535", 70_000, 25, 9_000, 50, ".0f", 2_000),
    Published("resource_gathering", "Resource Gathering", 8, "1.8299", 3_000, 2, 500, 70, ".5f", 500),
)
PAPER, OURS = "the paper's settings", "our defaults"


def learning(study: Study) -> dict[str, str]:
    parts, panels = {}, []
    for problem in PROBLEMS:
        paper = {"algo": "pq", "label": PAPER, "preset": "paper", "episodes": study.budget(problem.episodes)}
        ours = {"algo": "pq", "label": OURS, "steps": None if study.scale == 1 else study.budget(100_000)}
        found = {
            PAPER: study.compare(f"{problem.spec}-paper", problem.spec, [paper], every=problem.every),
            OURS: study.compare(f"{problem.spec}-ours", problem.spec, [ours]),
        }
        (truth,) = found[OURS].truths
        exact = f"{truth['hypervolume']:{problem.form}}"
        published = {
            "Episodes": f"{problem.episodes:,}",
            "Seconds": f"about {60 * problem.minutes:,}",
            "Points": f"{problem.points} on the true front",
            "Hypervolume, true worth": f"{problem.hypervolume} for the true front",
        }
        columns = [_column(problem, label, each) for label, each in found.items()]
        rows = [[name, published.get(name, ""), *(column[name] for column in columns)] for name in columns[0]]
        parts[problem.spec] = table([problem.title, "Published", "The paper's settings", "Our defaults"], rows)
        parts[f"{problem.spec}_exact"] = f"{truth['points']} points and hypervolume {exact}"
        series = [mean_curve(label, curves_of(each, label), "episodes", "hypervolume") for label, each in found.items()]
        series.append(Series("exact front", None, *np.full((3, 1), truth["hypervolume"])))
        panels.append(Panel("episodes", f"hypervolume on\n{problem.title}", series, logarithmic=True))
    study.save("pq_learning", figure_of(Page(["True hypervolume of the learned policies"], panels)))
    return parts


def _column(problem: Published, label: str, found: Any) -> dict[str, str]:
    curves = curves_of(found, label)
    return {
        "Episodes": spread(run.episodes for run in found.runs),
        "Steps": spread(run.steps for run in found.runs),
        "Seconds": spread((run.seconds for run in found.runs), ".2g"),
        "Points": spread((len(run.front) for run in found.runs), "g"),
        "Hypervolume, true worth": spread((run.hypervolume for run in found.runs), problem.form),
        "Hypervolume of the estimates": spread(map(_believed_hypervolume, found.runs), problem.form),
        "Episodes until the front is whole, and stays so": spread(settled_at(each, "episodes") for each in curves),
        "Steps until then": spread(settled_at(each, "steps") for each in curves),
    }


def _believed_hypervolume(run: Any) -> float:
    signs = np.where(np.array(run.senses) == "maximize", 1.0, -1.0)
    return hypervolume(np.vstack([run.estimates, run.other_estimates]) * signs, run.reference * signs)


def blow_up(study: Study) -> dict[str, str]:
    rows, panels = [], []
    for problem in PROBLEMS:
        episodes, series = study.budget(problem.exhaustive_episodes), []
        rows.append(
            [
                problem.title,
                "exhaustive, as published",
                f"{problem.exhaustive_episodes:,}",
                "",
                f"about {problem.exhaustive_vectors}",
            ]
        )
        for update in ("exhaustive", "stamps"):
            runs = [_set_sizes(problem.spec, update, episodes, seed) for seed in range(study.seeds)]
            ends = [run[-1] for run in runs]
            overflowed = sum(end["overflowed"] for end in ends)
            largest = (
                f"over {ends[0]['limit']:,}" if overflowed == len(ends) else spread(end["largest"] for end in ends)
            )
            largest += f"; {overflowed} passed the limit" if 0 < overflowed < len(ends) else ""
            at_start = spread(end["at_start"] for end in ends)
            rows.append(["", f"`{update}`", spread(end["episodes"] for end in ends), largest, at_start])
            series.append(mean_curve(update, runs, "episodes", "largest"))
        panels.append(Panel("episodes", f"vectors on\n{problem.title}", series, logarithmic=True, nears_zero=True))
    study.save("pq_sets", figure_of(Page(["The largest set Q(s, a)"], panels)))
    return {"blow_up": table(["Problem", "Update", "Episodes", "Largest set", "Vectors at the start"], rows)}


def _set_sizes(spec: str, update: str, episodes: int, seed: int) -> list[dict[str, Any]]:
    """A result does not tell the sizes of the sets behind it, so this drives the learner itself."""
    options = PqOptions(preset="paper", update=update, episodes=episodes, seed=seed)
    learner = PqLearner(world_of_program(CompiledSpec(md.load(spec)).program, seed), options)
    sizes = []
    while not learner.finished:
        learner.advance(learner.steps + 1 + learner.steps // 50)
        largest = learner.set_size if learner.stopped else int(learner.sets.spans["length"].max())
        sizes.append({"episodes": learner.episodes, "largest": largest})
    sizes[-1] |= {"overflowed": bool(learner.stopped), "limit": learner.set_size}
    sizes[-1]["at_start"] = len(learner.snapshot().estimates)
    return sizes
