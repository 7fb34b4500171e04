import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.pareto.indicators import hypervolume, hypervolume_if_quick


def test_one_objective_gives_a_length():
    assert hypervolume(np.array([[2.0], [5.0], [-3.0]]), np.array([1.0])) == 4


@pytest.mark.parametrize("objectives", [31, 32, 300])
def test_objectives_on_which_all_points_agree_only_scale_the_volume(objectives):
    points = np.random.default_rng(0).random((9, 4))
    padded = np.column_stack([np.full(9, 3.0), np.ones((9, objectives - 5)), points])
    assert hypervolume(padded, np.zeros(objectives)) == pytest.approx(3 * hypervolume(points, np.zeros(4)))
    assert hypervolume(padded, np.ones(objectives)) == 0


def test_many_points_in_many_objectives_have_no_quick_volume():
    assert hypervolume_if_quick(1 + np.eye(32), np.zeros(32), patience=4) is None


def test_a_spec_may_have_a_reference_for_32_objectives():
    names, reference = ", ".join(f"r{n}" for n in range(32)), ", ".join(["-1"] * 32)
    actions = "action a { r0 += 1; end }; action b { r31 += 2; end }"
    assert md.solve(md.loads(f"maximize {names}; reference ({reference}); {actions}")).hypervolume == 2 + 3 - 1
