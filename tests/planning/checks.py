"""What the scalar solver promises, held against the oracles."""

import numpy as np

from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.ending import ending_problem
from momdp_dsl.planning.scalar import extremes
from tests.planning import oracles
from tests.planning.models import graph_of
from tests.planning.oracles import EXACT

MEMORY = 1 << 30
# What an oracle's own rounding may take, as a share of the size.
ORACLE_ERROR = 1e-11


def assert_solved(model, weights, *, worth=oracles.worth, optimum=None):
    """Every state's value is its policy's, and its ceiling holds. At the start, the two meet."""
    weights, problem = np.array(weights, float), ending_problem(graph_of(model))
    found = extremes(problem, Budget(MEMORY), weights[None])
    (best,) = found.solutions
    values, sizes = worth(model, problem.graph.action[best.policy[:-1]])
    if optimum is None:
        optimum = values @ weights if max(map(len, model)) == 1 else oracles.optimum(model, weights)
    assert found.stopped is None
    assert (abs(best.values[:-1] - values) <= EXACT * sizes).all()
    np.testing.assert_allclose(best.sizes[:-1], sizes, rtol=EXACT)
    assert (found.ideal[:-1, 0] >= optimum - ORACLE_ERROR * sizes @ weights).all()
    assert found.ideal[-1, 0] >= optimum[0] - ORACLE_ERROR * sizes[0] @ weights
    assert found.ideal[-1, 0] <= (values[0] + EXACT * sizes[0]) @ weights
    return found
