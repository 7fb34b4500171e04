"""`exact` beside a NumPy White and a Numba BOA*. Our times are all of `md.solve`: model and policies included."""

import numpy as np

import momdp_dsl as md
from benchmarks.baselines import boa_star, numpy_white
from benchmarks.timing import show, timed
from momdp_dsl.model.compiled import CompiledSpec


def random_spec(objectives, states, horizon, seed):
    """Three actions per state (two in the largest models), each with two next states."""
    actions = 2 if objectives > 3 and horizon > 3 else 3
    random = np.random.default_rng(seed)
    lines = [
        f"maximize {', '.join(f'r{i}' for i in range(objectives))}",
        f"horizon {horizon}",
        "actions " + ", ".join(f"a{i}" for i in range(actions)),
    ]
    lines += [f"states {', '.join(f's{i}' for i in range(states))}", "start s0"]
    for state in range(states):
        for action in range(actions):
            reward = f"reward {random.random(objectives).round(3).tolist()}"
            one, other = random.choice(states, 2, replace=False)
            lines.append(
                f"s{state}, a{action} -> {random.uniform(0.1, 0.9):.2f}: s{one} {reward} | _: s{other} {reward}"
            )
    return md.loads("\n".join(lines))


def beside(work, spec, name, baseline):
    seconds, result = timed(lambda: md.solve(spec))
    model = CompiledSpec(spec).model
    theirs, front = timed(lambda: baseline(model))
    assert result.exact
    assert abs(len(front) - len(result.front)) <= 0.001 * len(front)  # the baseline's ties are cruder
    show(work, seconds, f"{len(result.front):,} points", (name, theirs))


def bounded(work, spec, **options):
    seconds, result = timed(lambda: md.solve(spec, **options), 3)
    share = (result.epsilon / np.ptp(result.front, axis=0)).max()
    show(work, seconds, f"{len(result.front):,} points, bound {share:.3%}, stopped by {result.stopped}")


def main():
    for warm_up in (md.load("terrain", {"size": 40}), md.load("fruit_tree"), md.load("workshop")):
        md.solve(warm_up, epsilon="5%")
    boa_star(CompiledSpec(md.load("terrain")).model)
    for columns in (6, 7):
        beside(
            f"drifting_treasure, {columns} columns",
            md.load("drifting_treasure", {"columns": columns}),
            "NumPy",
            numpy_white,
        )
    for size in (100, 300):
        beside(f"terrain, size {size}", md.load("terrain", {"size": size}), "BOA*", boa_star)
    for objectives, horizon, seed in ((3, 4, 0), (3, 4, 1), (4, 3, 0), (4, 4, 0), (6, 3, 0), (6, 4, 0)):
        spec = random_spec(objectives, 10, horizon, seed)
        beside(f"random, {objectives} objectives, horizon {horizon}, seed {seed}", spec, "NumPy", numpy_white)
    bounded("drifting_treasure, 10 columns, to 0.1%", md.load("drifting_treasure", {"columns": 10}), epsilon="0.1%")
    for machines in range(2, 6):
        bounded(f"workshop, {machines} machines, to 1%", md.load("workshop", {"machines": machines}), epsilon="1%")
    bounded("workshop, default", md.load("workshop"))
    for size in (16, 50):
        bounded(f"terrain, size {size}, slip 0.1, to 1%", md.load("terrain", {"size": size, "slip": 0.1}), epsilon="1%")


if __name__ == "__main__":
    main()
