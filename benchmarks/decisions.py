"""Saving, loading and choosing on a large front; and simulating beside a Python loop over MO-Gymnasium."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import momdp_dsl as md
from benchmarks.timing import show, timed

EPISODES, PEER_EPISODES = 1_000_000, 10_000


def warm_timed(job):
    job()
    return timed(job)


def large_front(folder):
    result, path = md.solve("drifting_treasure", constants={"columns": 6}), folder / "front.result"
    size, limit = f"{len(result.front):,} points", f"time <= {np.median(result.front[:, 1])}"
    show(f"save {size}", warm_timed(lambda: result.save(path))[0], f"{path.stat().st_size / 1e6:.2f} MB")
    seconds, loaded = warm_timed(lambda: md.load_result(path))
    show(f"load {size}", seconds)
    for name, criteria in [
        ("by weights", {"weights": [1, 1]}),
        ("under a constraint", {"maximize": "treasure", "subject_to": limit}),
        ("a lottery under a constraint", {"maximize": "treasure", "subject_to": limit, "mix": True}),
        ("a lottery by a utility", {"utility": "min(treasure, 12 - time)", "mix": True}),
    ]:
        show(f"pick {name}", warm_timed(lambda criteria=criteria: loaded.pick(**criteria))[0])


def peer_loop(actions):
    """The policy costs the peer nothing: its actions are known beforehand."""
    import mo_gymnasium

    env, total = mo_gymnasium.make("deep-sea-treasure-concave-v0"), np.zeros(2)
    for _ in range(PEER_EPISODES):
        env.reset()
        for action in actions:
            total += env.step(action)[1]
    return total / PEER_EPISODES


def simulation():
    result = md.solve("deep_sea_treasure")
    for point in (0, len(result.front) - 1):
        seconds, run = warm_timed(lambda point=point: result.simulate(point, episodes=EPISODES))
        steps, peer = result.simulate(point, episodes=1, trace=True).trace, None
        if find_spec("mo_gymnasium"):
            actions = [("up", "down", "left", "right").index(step["action"]) for step in steps]
            theirs, mean = timed(lambda actions=actions: peer_loop(actions), 3)
            assert np.allclose(mean * [1, -1], run.mean)
            peer = "MO-Gymnasium", theirs * EPISODES / PEER_EPISODES
        note = f"the peer's time is scaled from {PEER_EPISODES:,} episodes" if peer else ""
        show(f"{EPISODES:,} episodes of length {len(steps)}", seconds, note, peer)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        large_front(Path(scratch))
    simulation()
