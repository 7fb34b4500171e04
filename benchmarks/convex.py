"""`convex` beside Storm on `terrain` with slip 0.1. Both times include building the model."""

from multiprocessing import TimeoutError, get_context
from pathlib import Path

import momdp_dsl as md
from benchmarks.build import QUERY
from benchmarks.timing import show, timed

PATIENCE = 60


def storm_front(size, precision):
    import stormpy

    program = stormpy.parse_prism_program(str(Path(__file__).with_name("terrain.prism")))
    properties = stormpy.parse_properties(QUERY, program)
    program, properties = stormpy.instantiate_constants(program, f"size={size},slip=0.1", properties)
    model = stormpy.build_model[float](program, properties)
    environment = stormpy.environments.default(model)
    environment.modelchecker().multi().precision = stormpy.Rational(precision)
    found = stormpy.model_checking(model, properties[0], environment=environment)
    return [[float(number) for number in vertex] for vertex in found.get_under_approximation().vertices]


def storm_seconds(size, precision):
    storm_front(2, precision)
    return timed(lambda: storm_front(size, precision), 1)[0]


def main():
    md.solve("terrain", "convex", constants={"slip": 0.1})
    for size, epsilon in ((8, 1e-4), (16, 1e-4), (30, 1e-4), (100, 1e-2)):
        spec = md.load("terrain", {"size": size, "slip": 0.1})
        seconds, result = timed(lambda: md.solve(spec, "convex", epsilon=epsilon))  # noqa: B023
        assert (result.epsilon <= epsilon).all()
        note, peer = f"{len(result.front)} vertices", None
        with get_context("spawn").Pool(1) as pool:
            try:
                peer = "Storm", pool.apply_async(storm_seconds, (size, epsilon)).get(PATIENCE)
            except TimeoutError:
                note += f"; Storm was stopped after {PATIENCE} s"
        show(f"terrain, size {size}, to {epsilon:g}", seconds, note, peer)
    seconds, result = timed(lambda: md.solve("fruit_tree", "convex"))
    show("fruit_tree, 6 objectives, exact", seconds, f"{len(result.front)} vertices")


if __name__ == "__main__":
    main()
