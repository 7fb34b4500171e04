"""`pq` on problems of real size: long horizons, hundreds of actions, five objectives, a long way to a reward.

Run `python -m benchmarks.hard_fronts [--seeds N] [CASE...]`. Each run has a process of its own, for its peak memory.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linprog

import momdp_dsl as md
from benchmarks.pq import signs_of

SPECS = Path(__file__).parent / "specs"


def worst_regret(learned: Any, truth: Any) -> float:
    """The greatest loss in any weighted sum, with objectives in their ranges and weights that sum to 1.

    By duality it is how far the worst vertex lies above the best mixture of the learned points.
    """
    spread = np.ptp(truth.front, axis=0)
    points, vertices = (each.front * signs_of(each) / np.where(spread > 0, spread, 1.0) for each in (learned, truth))
    count, objectives = points.shape
    gap, mixes = np.append(np.zeros(count), 1), [np.append(np.ones(count), 0)]
    covers = -np.column_stack([points.T, np.ones(objectives)])
    return max(linprog(gap, covers, -vertex, mixes, [1]).fun for vertex in vertices)


class Case(NamedTuple):
    spec: str
    constants: dict[str, float] = {}  # noqa: RUF012
    steps: int | None = None
    epsilon: str = "0.05%"  # of the ground truth

    def solved(self, algo: str, **options: Any) -> Any:
        return md.solve(SPECS / f"{self.spec}.momdp", algo, constants=self.constants, **options)


CASES = {
    "long_inventory": Case("long_inventory"),
    "long_inventory-100000": Case("long_inventory", steps=100_000),
    "horizon_30": Case("long_inventory", {"horizon": 30}),
    "horizon_30-100000": Case("long_inventory", {"horizon": 30}, 100_000),
    "late_inventory": Case("late_inventory"),
    "many_actions": Case("many_actions"),
    "corridor": Case("corridor", {"slip": 0.1}),
    "five": Case("five", epsilon="1%"),
    **{
        name: Case(name, epsilon="0.3%")
        for name in ("blood_bank", "campaign", "wards", "synthesis", "crossing", "heating")
    },
}


class Front(NamedTuple):
    front: np.ndarray
    senses: list[str]


def _truth(case: Case) -> Front:
    truth = case.solved("convex", epsilon=case.epsilon)
    return Front(truth.front, truth.senses)


def _run(case: Case, seed: int, truth: Front) -> tuple[float, float, float, int, bool]:
    began = time.perf_counter()
    learned = case.solved("pq", steps=case.steps, seed=seed)
    seconds, megabytes = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return worst_regret(learned, truth), seconds, megabytes, learned.steps, bool(learned.doubts)


def main(*arguments: str) -> None:
    seeds, names = (int(arguments[1]), arguments[2:]) if arguments[:1] == ("--seeds",) else (10, arguments)
    print("| Case | Median steps | Regret: median, worst | Seconds: median, most | Most MB | Runs with doubts |")
    print("|---|---|---|---|---|---|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name in names or CASES:
            truth = pool.submit(_truth, CASES[name]).result()
            runs = [pool.submit(_run, CASES[name], seed, truth).result() for seed in range(seeds)]
            (regret, seconds, _, steps, _), (worst, longest, megabytes, _, _) = np.median(runs, 0), np.max(runs, 0)
            cells = f"{steps:,.0f} | {regret:.2%}, {worst:.2%} | {seconds:.1f}, {longest:.1f} | {megabytes:.0f}"
            print(f"| {name} | {cells} | {sum(run[-1] for run in runs)} of {seeds} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
