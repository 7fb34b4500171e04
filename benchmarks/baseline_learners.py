"""The five baselines: their speed beside MORL-Baselines, their accuracy over ten seeds, and how they were tuned.

Run `python -m benchmarks.baseline_learners [speed] [accuracy] [tuning]`. The first needs the `bench` extra. The last
takes some minutes, and runs only if it is named.
"""

import itertools
import os
import sys
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np

import momdp_dsl as md
from momdp_dsl.pareto.indicators import additive_epsilon

SEEDS, TUNING_SEEDS = range(10), range(100, 102)
FRONT_LEARNERS, UTILITY_LEARNERS = ("linear-q", "lexicographic-q"), ("nsw-q", "eupg", "mocac")
FRONT_SPECS = [
    *("deep_sea_treasure", "deep_sea_treasure_convex", "drifting_treasure", "resource_gathering", "space_traders"),
    *("breakable_bottles", "fruit_tree_5", "fair_taxi", "fishwood"),
]
UTILITY_SPECS = [
    *("fair_lottery", "fair_taxi", "fishwood", "fruit_tree", "home_battery", "inventory", "make_amends", "orchard"),
    *("reservoir", "server_queue", "treatment"),
]
TABLE_GRID = [
    {"exploration": exploration, "exploration_rate": rate, "step_size": step_size}
    for exploration, rate in (("directed", None), ("greedy", 0.1), ("greedy", 0.4))
    for step_size in (None, 0.1, 0.5)
]
ACTOR_GRID = [
    {"learning_rate": rate, "entropy": bonus} for rate, bonus in itertools.product((3e-3, 1e-2, 3e-2), (0, 0.1, 0.3, 1))
]
CRITIC_GRID = [*ACTOR_GRID, {"lookahead": 1}, {"lookahead": 16}]
PEER_STEPS = 20_000

load = cache(md.load)


@cache
def truth(spec: str, algo: str) -> Any:
    return md.solve(load(spec), algo)


def front_gap(spec: str, learned: Any, solver: str = "exact") -> float:
    """The share of the true front's range that the learned points must gain to cover it, up to 1."""
    front, signs = truth(spec, solver).front, np.where(np.array(learned.senses) == "maximize", 1, -1)
    ranges = np.where(np.ptp(front, axis=0) > 0, np.ptp(front, axis=0), 1.0)
    return float(np.clip(additive_epsilon(learned.front * signs, front * signs, ranges), 0, 1))


def shortfall(spec: str, learned: Any) -> float:
    """As a share of the optimum's size, up to 1."""
    best = truth(spec, "esr").utility
    return float(np.clip((best - learned.utility) / abs(best), 0, 1))


def losses(algo: str, spec: str, seeds: Iterable[int], **options: Any) -> list[float]:
    loss = front_gap if algo in FRONT_LEARNERS else shortfall
    return [loss(spec, md.solve(load(spec), algo, seed=seed, **options)) for seed in seeds]


def accuracy() -> None:
    for algos, specs in ((FRONT_LEARNERS, FRONT_SPECS), (UTILITY_LEARNERS, UTILITY_SPECS)):
        print(f"\n| Mean loss (worst) | {' | '.join(algos)} |\n|---|{'---|' * len(algos)}")
        for spec in specs:
            cells = [f"{np.mean(each):.1%} ({max(each):.1%})" for each in (losses(a, spec, SEEDS) for a in algos)]
            print(f"| `{spec}` | {' | '.join(cells)} |", flush=True)


def tuning() -> None:
    for algo in (*FRONT_LEARNERS, *UTILITY_LEARNERS):
        specs = FRONT_SPECS if algo in FRONT_LEARNERS else UTILITY_SPECS
        for options in {"eupg": ACTOR_GRID, "mocac": CRITIC_GRID}.get(algo, TABLE_GRID):
            mean = np.mean([losses(algo, spec, TUNING_SEEDS, **options) for spec in specs])
            print(f"{algo:16} {mean:6.1%}  {options}", flush=True)


def rate(job: Callable[[], Any], steps: int) -> float:
    """Steps per second of processor time."""
    began = time.process_time()
    job()
    return steps / (time.process_time() - began)


def peer_q_learning(spec: str) -> float:
    """One weight. MPMOQLearning runs this for each weight in turn, and evaluates between them."""
    from morl_baselines.single_policy.ser.mo_q_learning import MOQLearning

    env = md.make_env(spec)
    objectives = env.unwrapped.reward_dim
    agent = MOQLearning(env, weights=np.ones(objectives) / objectives, gamma=1.0, log=False, seed=0)
    return rate(partial(agent.train, time.time(), total_timesteps=5 * PEER_STEPS), 5 * PEER_STEPS)


def peer_eupg(spec: str) -> float:
    import torch
    from morl_baselines.single_policy.esr.eupg import EUPG

    def least(returns: Any, _: Any = None) -> Any:
        return torch.as_tensor(returns).amin(dim=-1).squeeze()

    torch.set_num_threads(1)
    agent = EUPG(md.make_env(spec), scalarization=least, gamma=1.0, log=False, device="cpu", seed=0)
    agent.train(100)
    return rate(partial(agent.train, PEER_STEPS), PEER_STEPS)


def speed() -> None:
    """Ours are timed with their set-up and scoring. Each peer is the nearest that MORL-Baselines has."""
    os.environ["WANDB_MODE"] = "disabled"
    races = [
        ("deep_sea_treasure", FRONT_LEARNERS, "MOQLearning", peer_q_learning),
        ("fruit_tree", (*FRONT_LEARNERS, "nsw-q"), "MOQLearning", peer_q_learning),
        ("fruit_tree", ("eupg", "mocac"), "EUPG", peer_eupg),
        ("fishwood", ("eupg", "mocac"), "EUPG", peer_eupg),
    ]
    print("| Learner | Spec | Steps per second | Peer | Its steps per second | Ratio |\n|---|---|---|---|---|---|")
    for spec, algos, name, peer in races:
        theirs = peer(spec)
        for algo in algos:
            md.solve(load(spec), algo, steps=1000)  # loads the kernels
            ours = rate(partial(md.solve, load(spec), algo, steps=1_000_000), 1_000_000)
            print(f"| {algo} | `{spec}` | {ours:,.0f} | {name} | {theirs:,.0f} | {ours / theirs:.0f}x |", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "accuracy"]:
        {"speed": speed, "accuracy": accuracy, "tuning": tuning}[part]()
