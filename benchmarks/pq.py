"""PQ-learning: its accuracy over ten seeds, and its speed beside MORL-Baselines' PQL.

Run `python benchmarks/pq.py [accuracy] [speed]`. The second needs the `bench` extra.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import momdp_dsl as md
from momdp_dsl.pareto.indicators import additive_epsilon

SEEDS = range(10)
NEW_SPECS = sorted((Path(__file__).parents[1] / "tests" / "learners" / "specs").glob("*.momdp"))
WEIGHTS = np.array([[w, 1 - w] for w in (1, 0.75, 0.5, 0.25, 0)])


def signs_of(result: Any) -> np.ndarray:
    return np.where(np.array(result.senses) == "maximize", 1.0, -1.0)


def error(learned: Any, truth: Any) -> float:
    """The additive epsilon of the policies' true values against the true front, as a share of each range."""
    signs = signs_of(truth)
    spread = np.ptp(truth.front, axis=0)
    return additive_epsilon(learned.front * signs, truth.front * signs, np.where(spread > 0, spread, 1.0))


def missing_points(learned: Any, truth: Any) -> float:
    return sum(not np.isclose(learned.front, point, atol=1e-9).all(axis=1).any() for point in truth.front)


def weighted_loss(learned: Any, truth: Any) -> float:
    """The greatest loss in a weighted sum, as a share of that sum of the ranges."""
    signs = signs_of(truth)
    best, found = ((result.front * signs @ WEIGHTS.T).max(axis=0) for result in (truth, learned))
    return float(((best - found) / (WEIGHTS @ np.ptp(truth.front, axis=0))).max())


def hypervolume(learned: Any, _: Any) -> float:
    return float(learned.hypervolume)


class Case(NamedTuple):
    spec: str | Path
    steps: int | None  # None for the default budget
    score: Callable[[Any, Any], float]
    target: float  # a floor for the hypervolume, else a ceiling
    constants: tuple[tuple[str, float], ...] = ()

    @property
    def name(self) -> str:
        return f"{Path(self.spec).stem}-{self.steps or 'default'}"

    def run(self, seed: int) -> tuple[float, Any]:
        learned = md.solve(self.spec, "pq", constants=dict(self.constants), steps=self.steps, seed=seed)
        return self.score(learned, _truth(self)), learned

    def met_by(self, score: float) -> bool:
        return score >= self.target if self.score is hypervolume else score <= self.target


@cache
def _truth(case: Case) -> Any:
    return md.solve(case.spec, "convex" if case.score is weighted_loss else "exact", constants=dict(case.constants))


CASES = [
    Case("deep_sea_treasure", 2_000, missing_points, 0),
    Case("space_traders", 5_000, missing_points, 0),
    Case("drifting_treasure", 30_000, error, 0.01),
    Case("inventory", 30_000, error, 0.01),
    Case("orchard", 10_000, error, 0.02),
    Case("resource_gathering", 60_000, hypervolume, 1.829),
    Case("resource_gathering", None, hypervolume, 1.8298),
    Case("workshop", 30_000, weighted_loss, 0.015),
    Case("terrain", 30_000, weighted_loss, 0.015, (("size", 4), ("slip", 0.1))),
    *(Case(path, None, error, 0.02) for path in NEW_SPECS),
]


def accuracy() -> None:
    print("| Case | Measure | Target | Worst seed | Seeds that meet it | Median steps | Median seconds |")
    print("|---|---|---|---|---|---|---|")
    for case in CASES:
        scores, results = zip(*map(case.run, SEEDS), strict=True)
        worst = min(scores) if case.score is hypervolume else max(scores)
        steps = statistics.median(result.steps for result in results)
        seconds = statistics.median(result.seconds for result in results)
        met = f"{sum(map(case.met_by, scores))} of {len(scores)}"
        cells = [case.name, case.score.__name__, case.target, f"{worst:.6g}", met, f"{steps:,.0f}", f"{seconds:.3f}"]
        print("|", " | ".join(map(str, cells)), "|")


def pql_until_complete(seed: int, truth: np.ndarray) -> tuple[int, float]:
    """The steps and seconds until PQL's front is complete. Looking at the front is not timed."""
    os.environ["WANDB_MODE"] = "disabled"
    import mo_gymnasium
    from morl_baselines.multi_policy.pareto_q_learning.pql import PQL

    env = mo_gymnasium.make("deep-sea-treasure-concave-v0")
    settings = {"gamma": 1, "initial_epsilon": 1.0, "epsilon_decay_steps": 50_000, "final_epsilon": 0.2}
    agent, seconds = PQL(env, np.array([0, -25]), seed=seed, log=False, **settings), 0.0
    env.action_space.seed(seed)
    for steps in range(500, 200_000, 500):
        began = time.perf_counter()
        front = agent.train(steps, env, action_eval="hypervolume")  # it counts steps across calls
        seconds += time.perf_counter() - began
        if set(map(tuple, truth.tolist())) <= {tuple(map(float, point)) for point in front}:
            return steps, seconds
    raise RuntimeError(f"PQL did not find the whole front with seed {seed}")


def _ours(seed: int, truth: np.ndarray, steps: int | None) -> tuple[int, float]:
    result = md.solve("deep_sea_treasure", "pq", steps=steps, seed=seed)
    if sorted((result.front * signs_of(result)).tolist()) != sorted(truth.tolist()):
        raise RuntimeError(f"pq did not find the whole front with seed {seed}")
    return result.steps, result.seconds


def speed() -> None:
    exact = md.solve("deep_sea_treasure")
    truth = exact.front * signs_of(exact)
    learners: dict[str, Callable[[int], tuple[int, float]]] = {
        "PQL, stopped as soon as it is complete": lambda seed: pql_until_complete(seed, truth),
        "pq --steps 2000": lambda seed: _ours(seed, truth, 2_000),
        "pq, default budget": lambda seed: _ours(seed, truth, None),
    }
    print("| All of Deep Sea Treasure | Median steps | Median seconds | Times faster than PQL |\n|---|---|---|---|")
    baseline = None
    for name, learner in learners.items():
        learner(0)  # imports and compiles
        steps, seconds = map(statistics.median, zip(*map(learner, SEEDS), strict=True))
        baseline = baseline or seconds
        print(f"| {name} | {steps:,.0f} | {seconds:.4f} | {baseline / seconds:.0f} |")


if __name__ == "__main__":
    parts = {"accuracy": accuracy, "speed": speed}
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
