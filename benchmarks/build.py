"""Times building `terrain` beside Storm, each in a process of its own, and loading a long table.

python benchmarks/build.py [--size 1000] [--slip 0.1] [--rows 100000] [--repeats 3]
"""

import argparse
import random
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import perf_counter

Measure = tuple[float, int, int]  # seconds, states, transitions
QUERY = 'multi(R{"fuel"}min=? [F "goal"], R{"risk"}min=? [F "goal"])'


def ours(text: str, constants: dict[str, float]) -> Measure:
    from momdp_dsl.compiler.lowering import compile_spec
    from momdp_dsl.language.loading import load, loads
    from momdp_dsl.model.build import build_model

    build_model(compile_spec(load("orchard")))  # start-up is left out for both tools
    began = perf_counter()
    model = build_model(compile_spec(loads(text, constants)))
    return perf_counter() - began, model.states, model.transitions


def storm(size: int, slip: float) -> Measure:
    import stormpy

    began = perf_counter()
    program = stormpy.parse_prism_program(str(Path(__file__).with_name("terrain.prism")))
    properties = stormpy.parse_properties(QUERY, program)
    program, properties = stormpy.instantiate_constants(program, f"size={size},slip={slip}", properties)
    model = stormpy.build_model[float](program, properties)
    return perf_counter() - began, model.nr_states, model.nr_transitions


def long_table(rows: int) -> str:
    """Two actions per state and two outcomes per row, with probabilities and rewards that seldom repeat."""
    draw, count = random.Random(0), rows // 2
    lines = ["maximize a, b", "actions left, right", "start s0", "states " + ", ".join(f"s{n}" for n in range(count))]
    for state in range(count):
        for action in ("left", "right"):
            first = f"{draw.random():.6f}: s{(state + 1) % count} reward ({draw.random():.6f}, 1)"
            lines.append(f"s{state}, {action} -> {first} | _: s{draw.randrange(count)} reward (0, {draw.random():.6f})")
    return "\n".join(lines)


def with_peak(job: Callable[..., Measure], *arguments: object) -> tuple[float, int, int, float]:
    measure = job(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return *measure, peak / 1e6


def report(name: str, repeats: int, job: Callable[..., Measure], *arguments: object) -> float:
    runs = []
    for _ in range(repeats):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            runs.append(pool.submit(with_peak, job, *arguments).result())
    seconds, (_, states, transitions, peak) = median(run[0] for run in runs), runs[-1]
    print(f"{name:16} {seconds:6.2f} s {peak:6.0f} MB {states:11,} states {transitions:12,} transitions")
    return seconds


def main() -> None:
    from momdp_dsl.language.loading import bundled

    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("size", 1000), ("slip", 0.1), ("rows", 100_000), ("repeats", 3)):
        parser.add_argument(f"--{flag}", type=type(default), default=default)
    options = parser.parse_args()
    terrain = bundled()["terrain"].read_text(encoding="utf-8")
    seconds = report("terrain, momdp", options.repeats, ours, terrain, {"size": options.size, "slip": options.slip})
    if find_spec("stormpy"):
        theirs = report("terrain, Storm", options.repeats, storm, options.size, options.slip)
        print(f"momdp builds {theirs / seconds:.1f} times as fast")
    else:
        print("Storm is not installed; it comes with the extra `bench`")
    report("table, momdp", options.repeats, ours, long_table(options.rows), {})


if __name__ == "__main__":
    main()
