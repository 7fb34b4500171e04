from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from momdp_dsl.kernels.jit import kernel
from momdp_dsl.pareto.dominance import nondominated, prune, sum_of_sets
from momdp_dsl.pareto.hulls import vertices
from momdp_dsl.pareto.index import new_index
from momdp_dsl.pareto.indicators import additive_epsilon, hypervolume, shortfalls
from momdp_dsl.pareto.polytopes import gap_to_polytope
from momdp_dsl.pareto.workspace import Precision, TwoSets, new_workspace
from tests.oracles import pareto, same_points, uncovered

SHAPES = {
    "cloud": lambda points: points,
    "ties": lambda points: np.round(6 * points),
    "flat": lambda points: points / points.sum(axis=1, keepdims=True),
    "bulging": lambda points: points / np.linalg.norm(points, axis=1, keepdims=True),
    "dented": lambda points: -points / np.linalg.norm(points, axis=1, keepdims=True),
}


@st.composite
def point_sets(draw, count=1, most=60):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    objectives = draw(st.sampled_from([2, 2, 3, 5]))
    shapes = [SHAPES[draw(st.sampled_from(list(SHAPES)))] for _ in range(count)]
    return [shape(random.random((draw(st.integers(1, most)), objectives))) for shape in shapes]


@kernel
def _sum_of_two(space, index, exactly, precision, a_count, b_count):
    top = a_count + b_count
    middle = prune(space, index, exactly, 1.0, 0, a_count, top)
    end = prune(space, index, exactly, 1.0, a_count, top, middle)
    return end, sum_of_sets(space, index, precision, 1.0, TwoSets(top, middle, middle, end), end, True)


def summed(a, b, grid=0.0, upward=False):
    """The sum's points, and for each the sum of the two rows that it names as its origin."""
    objectives = a.shape[1]
    space = new_workspace(200_000, objectives)
    space.points[: len(a) + len(b)] = np.vstack([a, b])
    exactly, precision = (
        Precision(1e-12, np.zeros(objectives), False),
        Precision(1e-12, np.full(objectives, grid), upward),
    )
    first, last = _sum_of_two(space, new_index(200_000, objectives), exactly, precision, len(a), len(b))
    return space.points[first:last], space.points[space.left[first:last]] + space.points[space.right[first:last]]


def all_pairs(a, b):
    return (a[:, None] + b[None]).reshape(-1, a.shape[1])


@given(point_sets(most=300))
def test_nondominated_is_the_pareto_set(sets):
    (points,) = sets
    assert same_points(points[nondominated(points)], pareto(points), 0)


@pytest.mark.parametrize("padding", [[], [1.0]])
def test_coordinates_tie_within_rounding(padding):
    points = np.array([[0.1 + 0.2, 1, *padding], [0.3, 2, *padding], [0.2, 2 + 4e-16, *padding]])
    assert nondominated(points).tolist() == [1]


@given(point_sets(2, most=25))
def test_a_pareto_sum_is_the_best_of_all_pairs(sets):
    points, origins = summed(*sets)
    assert same_points(points, pareto(all_pairs(*sets).round(11)), 1e-10)
    assert np.array_equal(points, origins)


@given(point_sets(2), st.sampled_from([0.003, 0.05, 0.4]))
def test_thinning_downward_keeps_real_points_near_all_others(sets, grid):
    points, origins = summed(*sets, grid)
    assert np.array_equal(points, origins)
    assert not uncovered(points, all_pairs(*sets), 1.5 * grid)


@given(point_sets(2), st.sampled_from([0.003, 0.05, 0.4]))
def test_thinning_upward_covers_every_pair_and_stays_near(sets, grid):
    points, _ = summed(*sets, grid, upward=True)
    assert not uncovered(points, all_pairs(*sets), 1e-11)
    assert not uncovered(all_pairs(*sets), points, grid + 1e-11)


@given(point_sets(2))
def test_additive_epsilon_matches_its_definition(sets):
    points, targets = sets
    scale = np.arange(1.0, points.shape[1] + 1)
    each = np.maximum(((targets[:, None] - points[None]) / scale).max(axis=2).min(axis=1), 0)
    assert shortfalls(points, targets, scale) == pytest.approx(each)
    assert additive_epsilon(points, targets, scale) == pytest.approx(each.max())


@given(point_sets(2, most=20))
def test_the_gap_to_a_polytope_covers_all_of_it(sets):
    points, corners = sets
    random = np.random.default_rng(0)
    objectives = points.shape[1]
    weights = np.vstack([np.eye(objectives), random.dirichlet(np.ones(objectives), 20)])
    gap = gap_to_polytope(points, weights, (weights @ corners.T).max(axis=1), np.ones(objectives))
    mixtures = random.dirichlet(np.full(len(corners), 0.2), 200) @ corners
    assert not uncovered(points, np.vstack([corners, mixtures]), gap + 1e-12)


def test_the_gap_to_a_polytope_is_tight():
    ends, weights = np.eye(2), np.array([[1, 0], [0, 1], [0.5, 0.5]])
    assert gap_to_polytope(ends, weights, np.array([1, 1, 0.5]), np.ones(2)) == pytest.approx(0.5)


@pytest.mark.parametrize("objectives", [2, 3, 4])
def test_points_inside_a_face_are_not_vertices(objectives):
    points = np.vstack([np.full(objectives, 1 / objectives), np.eye(objectives), np.full(objectives, 0.1)])
    kept, regions = vertices(points)
    assert sorted(kept) == list(range(1, objectives + 1))
    for vertex, corners in zip(kept, regions, strict=True):
        assert corners @ points[vertex] == pytest.approx((corners @ points.T).max(axis=1))


def test_hypervolume_ignores_points_behind_the_reference_and_leaves_its_input_alone():
    points = np.array([[1.0, 3], [2, 1], [9, -1]])
    assert hypervolume(points, np.zeros(2)) == 4
    assert points.tolist() == [[1, 3], [2, 1], [9, -1]]
    assert hypervolume(points, np.full(2, 10.0)) == 0


def test_a_sum_whose_points_crowd_into_one_column():
    random = np.random.default_rng(0)
    a, b = (np.column_stack([x, -x]) for x in (np.append(random.random(size), 1e6) for size in (170, 200)))
    points, origins = summed(a, b)
    assert np.sort(points[:, 0]) == pytest.approx(np.unique(all_pairs(a, b)[:, 0]), abs=1e-9)
    assert np.array_equal(points, origins)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("objectives", [3, 4, 24])
def test_a_sum_that_spans_tiles_and_outgrows_its_unsearched_candidates(shape, objectives):
    random = np.random.default_rng(0)
    a, b = (SHAPES[shape](random.random((size, objectives))) for size in ((150, 600) if objectives < 5 else (9, 30)))
    pairs, ones = all_pairs(a, b), np.ones(objectives)
    points, origins = summed(a, b)
    assert np.array_equal(np.unique(points, axis=0), np.unique(pairs[nondominated(pairs)], axis=0))
    assert np.array_equal(points, origins)
    for grid, upward in product([0.002, 0.05], [False, True]):
        thinned, _ = summed(a, b, grid, upward)
        above, below = additive_epsilon(thinned, points[::7], ones), additive_epsilon(points, thinned[::7], ones)
        assert above <= (1e-11 if upward else 1.5 * grid)
        assert below <= (1.5 * grid if upward else 1e-11)


@pytest.mark.parametrize("flat", [[0], [2], [0, 1], [0, 1, 2]])
@pytest.mark.parametrize("grid", [0.0, 0.05])
def test_a_sum_in_which_some_objectives_do_not_vary(flat, grid):
    a, b = np.random.default_rng(0).dirichlet(np.ones(3), (2, 80))
    a[:, flat], b[:, flat] = 1.0, 2.0
    points, _ = summed(a, b, grid)
    assert not uncovered(points, all_pairs(a, b), 1.5 * grid + 1e-11)
    assert len(pareto(points)) == len(points)


def test_a_gap_that_is_past_its_deadline_or_of_no_use_is_infinite():
    points = np.random.default_rng(0).dirichlet(np.ones(5), 2000)
    polytope = points, np.vstack([np.eye(5), np.ones(5)]), np.ones(6), np.ones(5)
    gap = gap_to_polytope(*polytope)
    assert gap == gap_to_polytope(*polytope, known=gap) < 1
    assert gap_to_polytope(*polytope, known=gap / 2) == gap_to_polytope(*polytope, deadline=-np.inf) == np.inf


def test_a_thinned_sum_of_single_points_stays_within_its_arrays():
    """Run as plain Python, which checks every index."""
    space = new_workspace(100, 2)
    space.points[:2] = [[1, 2], [3, 4]]
    assert sum_of_sets(space, None, Precision(1e-12, np.ones(2), False), 1.0, TwoSets(0, 1, 1, 2), 2, True) == 3
    assert space.points[2].tolist() == [4, 6]


@given(point_sets(2, most=40), st.integers(0, 2**32))
def test_sums_tell_small_points_apart_beside_huge_ones(sets, seed):
    random = np.random.default_rng(seed)
    a, b = (np.abs(points) * random.choice([1e-9, 1, 1e12], points.shape) * random.choice([-1, 1]) for points in sets)
    points, origins = summed(a, b)
    assert np.array_equal(points, origins)
    assert len(pareto(points)) == len(points)
    for pair, size in zip(all_pairs(a, b), all_pairs(np.abs(a), np.abs(b)), strict=True):
        assert (points >= pair - 4e-12 * size).all(axis=1).any()


@pytest.mark.parametrize("padding", [0, 1])
def test_a_chain_of_near_ties_does_not_drift(padding):
    steps = np.arange(1000)
    points = np.column_stack([1 - 6e-13 * steps, steps, np.ones((len(steps), padding))])
    kept = points[nondominated(points)]
    assert len(kept) < len(points)
    assert not uncovered(kept, points, 1e-12)


def test_what_is_left_of_a_cancellation_ties_with_zero():
    points = np.array([[0.1 + 0.2 - 0.3, 1], [0, 2], [1e-13, 0]])
    assert nondominated(points, np.array([[0.6, 1], [0, 2], [1e-13, 0]])).tolist() == [1, 2]
    assert nondominated(points, np.abs(points)).tolist() == [0, 1, 2]
