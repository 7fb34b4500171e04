"""`esr` beside a memoised recursion in plain Python."""

import momdp_dsl as md
from benchmarks.baselines import memoised_fishwood
from benchmarks.timing import show, timed


def main():
    md.solve("fishwood", "esr")
    constants = {"horizon": 200, "p_fish": 0.1, "p_wood": 0.9}
    spec = md.load("fishwood", constants)
    seconds, result = timed(lambda: md.solve(spec, "esr"))
    theirs, optimum = timed(lambda: memoised_fishwood(**constants), 1)
    assert abs(optimum - result.utility) < 1e-9
    show("fishwood, horizon 200", seconds, f"utility {result.utility:.6f}", ("recursion", theirs))
    seconds, result = timed(lambda: md.solve(spec, "esr", constants={"horizon": 430}), 1)
    show("fishwood, horizon 430 (ten times the work)", seconds, f"utility {result.utility:.6f}")


if __name__ == "__main__":
    main()
