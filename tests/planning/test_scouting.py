"""The learners' quick hull, held to the proved one."""

from types import SimpleNamespace

import pytest

import momdp_dsl as md
from benchmarks.hard_fronts import worst_regret
from momdp_dsl.model.compiled import compiled_spec
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.goal import spread_of
from momdp_dsl.planning.scouting import ScoutedHull
from momdp_dsl.solvers.fronts import posed

SITES = """
    maximize a, b, c, d; {length}
    var at: 0..3 = 0
    var stock[4]: 0..1 = 0
    rule grow() {{ for i in 0..3 {{ chance 0.1 + 0.1 * i {{ stock[i] = 1 }} }} }}
    action harvest {{ reward [stock[at] * (at == i) for i in 0..3]; stock[at] = 0; grow() }}
    action move(by: 1..3) when by != 2 {{ at = (at + by) % 4; grow() }}
"""


@pytest.mark.parametrize("length", ["discount 0.97", "horizon 12"])
def test_scouting_misses_no_vertex_and_spares_most_solves(length):
    spec, budget = md.loads(SITES.format(length=length)), Budget(1 << 30)
    hull = ScoutedHull(*posed(compiled_spec(spec).model, budget))
    hull.refine(lambda hull: 0.015 * spread_of(hull.points, hull.sizes), budget)
    truth = md.solve(spec, "convex", epsilon="1%")
    assert worst_regret(SimpleNamespace(front=hull.points, senses=truth.senses), truth) <= 0.015
    assert len(hull.planes()[1]) < len(hull._scouted) / 2
