"""Our environments beside MO-Gymnasium's, and `pq` on theirs beside MORL-Baselines' PQL. Needs the `bench` extra."""

from statistics import median
from time import perf_counter
from typing import Any

import gymnasium
import mo_gymnasium
import numpy as np
from mo_gymnasium.wrappers.vector import MOSyncVectorEnv

import momdp_dsl as md
from benchmarks.pq import SEEDS, pql_until_complete
from benchmarks.timing import show, timed

TWINS = {
    "deep_sea_treasure_concave": "deep-sea-treasure-concave-v0",
    "resource_gathering": "resource-gathering-v0",
    "fruit_tree": "fruit-tree-v0",
    "breakable_bottles": "breakable-bottles-v0",
    "four_room": "four-room-v0",
}
STEPS, COPIES, ROUNDS, PQ_STEPS = 100_000, 1_024, 100, 4_000
OURS, THEIRS = next(iter(TWINS.items()))


def single(name: str, twin: str) -> None:
    """Random actions, with a reset after each episode. Theirs is unwrapped, which is its fastest."""
    ours, theirs = md.make_env(name), mo_gymnasium.make(twin).unwrapped
    actions = np.random.default_rng(0).integers(theirs.action_space.n, size=STEPS).tolist()

    def seconds(env: Any) -> float:
        env.reset(seed=0)
        began = perf_counter()
        for action in actions:
            if env.step(action)[2]:
                env.reset()
        return perf_counter() - began

    # In turns, so that a noisy machine slows both alike.
    own, peer = np.median([[seconds(ours), seconds(theirs)] for _ in range(5)], axis=0)
    show(f"{name}, {STEPS:,} steps", own, f"{STEPS / own:,.0f} steps/s", ("MO-Gymnasium", peer))


def copies() -> None:
    """Both reset and truncate by themselves."""
    actions = np.random.default_rng(0).integers(4, size=(ROUNDS, COPIES))

    def seconds(env: Any) -> float:
        env.reset(seed=0)
        return timed(lambda: [env.step(row) for row in actions])[0]

    own = seconds(md.make_vector_env(OURS, COPIES, max_episode_steps=gymnasium.spec(THEIRS).max_episode_steps))
    peer = seconds(MOSyncVectorEnv([lambda: mo_gymnasium.make(THEIRS)] * COPIES))
    show(
        f"{COPIES:,} copies, {ROUNDS} steps each", own, f"{actions.size / own:,.0f} steps/s", ("MOSyncVectorEnv", peer)
    )


def learning() -> None:
    """Both learn all of the front on their environment. Neither time includes looking at the policies."""
    truth = np.array(mo_gymnasium.make(THEIRS).unwrapped.pareto_front(1.0))
    results = [md.solve(env=THEIRS, algo="pq", steps=PQ_STEPS, seed=seed) for seed in SEEDS]
    if not all(np.array_equal(result.front, truth) for result in results):
        raise RuntimeError("pq did not find the whole front with every seed")
    steps, peer = map(median, zip(*(pql_until_complete(seed, truth) for seed in SEEDS), strict=True))
    own = median(result.seconds for result in results)
    show(f"pq on {THEIRS}", own, f"{PQ_STEPS:,} steps; PQL needs {steps:,.0f}", ("PQL", peer))


if __name__ == "__main__":
    for pair in TWINS.items():
        single(*pair)
    copies()
    learning()
