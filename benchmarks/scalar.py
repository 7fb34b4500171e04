"""One weighted optimum beside QuantEcon's modified policy iteration, and convex fronts, on large models.

No time includes the build. Name rows to run only those: python -m benchmarks.scalar dam ring
"""

import json
import sys
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import csr_matrix

import momdp_dsl as md
from benchmarks.sweep import momdp
from benchmarks.timing import LONG_SECONDS, show, timed

SPECS = Path(__file__).resolve().with_name("specs")
PEER_EPSILON, PEER_ROUNDS = 1e-6, 10**7
# Constants that make each spec small, for the run that loads the kernels.
SMALL = {
    "dam": {},
    "doomed_chain": {"N": 1000},
    "field": {"N": 30},
    "five": {"cap": 1},
    "fleet": {"n": 4, "need": 3},
    "ice": {"size": 30},
    "ring": {"N": 1000},
    "rover": {"horizon": 10},
    "storage": {"fatal": 3},
    "tandem": {"K": 3},
    "warehouse": {"horizon": 2},
}


def path_of(name):
    return str(SPECS / f"{name}.momdp")


def solved(name, constants=None, **options):
    """The median seconds without the build, of up to five runs, and the result."""
    md.solve(path_of(name), constants=SMALL[name], **options | {"time_limit": 2})
    spec, results = md.load(path_of(name), constants), []
    while len(results) < 5 and sum(result.seconds for result in results) < LONG_SECONDS:
        results.append(md.solve(spec, **options))
    return median(result.seconds - result.build_seconds for result in results), results[-1]


def quantecon_problem(spec, weights):
    """In sparse state-action pairs, with the start distribution. The model must be discounted and never end."""
    from quantecon.markov import DiscreteDP

    model = md.build_model(spec)
    states = len(model.observations)
    assert model.target.min() >= 0
    moves = csr_matrix((model.probability, model.target, model.outcome_start), (len(model.action), states), copy=True)
    moves.sum_duplicates()
    weighted = np.add.reduceat(
        model.probability * (model.rewards_of(np.arange(len(model.target))) @ weights), model.outcome_start[:-1]
    )
    owner = np.repeat(np.arange(states), np.diff(model.choice_start))
    start = np.bincount(model.start_target, model.start_probability, states)
    return DiscreteDP(weighted, moves, model.program.discount, owner, model.action.astype(np.int64)), start


def quantecon_seconds(name, weights, value):
    problem, start = quantecon_problem(md.load(path_of(name)), np.array(weights, float))
    problem.solve("mpi", max_iter=2)
    seconds, found = timed(lambda: problem.solve("mpi", epsilon=PEER_EPSILON, max_iter=PEER_ROUNDS))
    assert found.num_iter < PEER_ROUNDS, "QuantEcon has not converged"
    assert abs(start @ found.v - value) <= PEER_EPSILON + 1e-9 * abs(value), f"QuantEcon has {start @ found.v}"
    return seconds


def proof_of(result):
    """From a result's JSON."""
    if result["exact"]:
        return f"{result['value']:.12g}, proved"
    return f"{result['value']:.12g}, NOT PROVED: the bound is {result['bound']}, stopped by {result['stopped']}"


def optimum(name, weights, answer=None, *, constants=None, beside_quantecon=False):
    seconds, result = solved(name, constants, weights=weights)
    if answer is not None:
        slack = 1e-9 * (result.weights @ abs(result.front[0]))
        ceiling = result.value if result.exact else np.inf if result.bound is None else result.bound
        assert result.value - slack <= answer <= ceiling + slack, f"{name} is worth {answer}, not {result.value}"
    peer = ("QuantEcon", quantecon_seconds(name, weights, answer)) if beside_quantecon else None
    show(f"{name}, {result.states:,} states, one weighting", seconds, proof_of(result.to_json()), peer)


def doomed_chain():
    for length in (100_000, 200_000, 400_000, 800_000):
        optimum("doomed_chain", [1], -100, constants={"N": length})


def convex(name, share):
    seconds, result = solved(name, algo="convex", epsilon=f"{share:%}")
    reached = (result.epsilon / np.ptp(result.front, axis=0)).max()
    note = f"{len(result.front):,} vertices, {100 * reached:.2g}% of the range"
    stop = f"; STOPPED by {result.stopped}" if result.stopped else ""
    show(f"{name}, convex to {100 * share:g}%", seconds, note + stop)


def larger_fleet():
    """The command with its default limits, in a process of its own so that the peak memory is its own."""
    md.solve(path_of("fleet"), constants=SMALL["fleet"], weights=[1, 42, 0.9])
    with TemporaryDirectory() as folder, chdir(folder):
        _, peak, printed = momdp("solve", path_of("fleet"), "--set=n=8", "--set=need=7", "--weights=1,42,0.9", "--json")
    result = json.loads(printed)
    note = f"{proof_of(result)}; {result['build_seconds']:.3g} s more to build, {peak / 1000:.2g} GB at the peak"
    show(f"fleet, {result['states']:,} states, one weighting", result["seconds"] - result["build_seconds"], note)


ROWS = {
    "fleet": partial(optimum, "fleet", [1, 42, 0.9], -4494.533207287, beside_quantecon=True),
    "dam": partial(optimum, "dam", [1, 1, 1], 711.34901089, beside_quantecon=True),
    "tandem": partial(optimum, "tandem", [1, 3], -239984.0455255, beside_quantecon=True),
    "ring": partial(optimum, "ring", [1], 4949.347673),
    "field": partial(optimum, "field", [1], -5619.0503205),
    "doomed_chain": doomed_chain,
    "fleet_convex": partial(convex, "fleet", 0.01),
    "five_convex": partial(convex, "five", 0.01),
    "dam_convex": partial(convex, "dam", 0.001),
    "rover_convex": partial(convex, "rover", 0.001),
    "fleet_8": larger_fleet,
    "ice": partial(optimum, "ice", [1]),
    "storage": partial(optimum, "storage", [1, 5]),
    "warehouse": partial(optimum, "warehouse", [1, 6]),
}


def main(*names):
    if unknown := set(names) - set(ROWS):
        sys.exit(f"no row is called {', '.join(sorted(unknown))}; there are {', '.join(ROWS)}")
    for name in names or ROWS:
        ROWS[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])
