"""Answers that were computed by separate programs, most of them in exact fractions."""

import numpy as np
import pytest

import momdp_dsl as md
from tests.episodes import mean_return
from tests.oracles import same_points

TREASURES = [(1, 1), (2, 3), (3, 5), (5, 7), (8, 8), (16, 9), (24, 13), (50, 14), (74, 17), (124, 19)]
WEIGHTS = [1, 0.75, 0.5, 0.25, 0]

FRONTS = [
    ("stamps_figure", {}, [(-3, 2), (-2.5, 1.5)]),
    ("deep_sea_treasure", {}, TREASURES),
    ("resource_gathering", {"discount": 1}, [(0, 1, 1)]),
    ("space_traders", {}, [(1, 22), (0.9, 14.5), (0.85, 8.5), (0.765, 5.5), (0.7225, 0)]),
    ("fair_lottery", {}, [(0.5, 0.5)]),
    ("make_amends", {}, [(0.5, 1.5), (1.5, 0.5)]),
    ("last_step", {}, [(0.5, 1.25)]),
    ("balanced_utility", {}, [(3, 1)]),
    ("doomed_jackpot", {}, [(1, 1)]),
    ("doomed_jackpot", {"discount": 0.5}, [(1, 1), (9.1, 0)]),
    ("fair_gamble", {}, [(0, 1)]),
    ("retry_or_wait", {}, [(1, 2)]),
]
SIZES_AND_ENDS = [
    ("fishwood", {}, 13, (0, 8.45), (3, 0.65)),
    ("inventory", {}, 343, (0, 4.5), (13.4609375, 0)),
    ("orchard", {}, 35, (1.34375, 0), (5.28125, 2.4375)),
    ("terrain", {}, 8, (45, 59), (58, 39)),
    ("terrain", {"size": 60}, 107, None, None),
    ("terrain", {"size": 100}, 220, (569, 917), (953, 571)),
    ("terrain", {"size": 300}, 681, (1690, 2864), (2884, 1683)),
    ("fruit_tree", {}, 64, None, None),
    ("resource_gathering", {}, 9, None, None),
]
DRIFTING = [
    (1, 24),
    (2, 41.76),
    (6, 57.904512),
    (56, 88.937112),
    (3294, 134.490508),
    (31288, 252.566776),
    (19090, 349.674623),
]
WEIGHTED_OPTIMA = [
    ("workshop", {}, [18.730865, 13.422540, 8.114214, 3.619100, 0]),
    ("terrain", {"size": 4, "slip": 0.1}, [-23.345026, -23.257714, -23.149801, -22.881946, -21.641182]),
    ("terrain", {"size": 8, "slip": 0.1}, [-52.549182, -54.946685, -53.819139, -50.692785, -45.739308]),
    ("terrain", {"size": 16, "slip": 0.1}, [-104.591353, -109.506343, -108.990208, -104.275244, -97.805444]),
    ("terrain", {"size": 30, "slip": 0.1}, [-208.299935, -222.445671, -228.199623, -222.257163, -211.084168]),
    ("terrain", {"size": 100, "slip": 0.1}, [-691.049148, -769.893436, -801.434677, -776.005349, -698.723216]),
]


def some_points(result, count=10):
    return np.unique(np.linspace(0, len(result.front) - 1, count).astype(int))


def assert_evaluated_and_simulated(spec, result):
    env = md.make_env(spec)
    for point in some_points(result):
        assert md.evaluate(spec, result.policies[point]) == pytest.approx(result.front[point], abs=1e-9)
    for point in some_points(result, 4):
        mean, error = mean_return(env, result.policies[point], 400)
        assert (np.abs(mean - result.front[point]) <= 5 * error + 1e-6).all()


def maximised(result):
    return result.front * [1 if sense == "maximize" else -1 for sense in result.senses]


@pytest.mark.parametrize(("name", "constants", "front"), FRONTS)
def test_listed_fronts(name, constants, front):
    spec = md.load(name, constants)
    result = md.solve(spec)
    assert result.exact
    assert not result.epsilon.any()
    assert same_points(result.front, front)
    assert_evaluated_and_simulated(spec, result)


@pytest.mark.parametrize(("name", "constants", "size", "first", "last"), SIZES_AND_ENDS)
def test_sizes_and_ends(name, constants, size, first, last):
    spec = md.load(name, constants)
    result = md.solve(spec)
    assert result.exact
    assert len(result.front) == size
    assert first is None or same_points(result.front[[0, -1]], [first, last])
    assert_evaluated_and_simulated(spec, result)


@pytest.mark.parametrize("columns", range(1, 8))
def test_drifting_treasure(columns):
    spec = md.load("drifting_treasure", {"columns": columns})
    result = md.solve(spec)
    assert result.exact
    assert (len(result.front), result.hypervolume) == pytest.approx(DRIFTING[columns - 1], abs=1e-6)
    assert_evaluated_and_simulated(spec, result)


def test_drifting_treasure_with_ten_columns_is_bounded():
    result = md.solve("drifting_treasure", constants={"columns": 10})
    assert not result.exact
    assert (result.epsilon <= 1e-3 * np.ptp(result.front, axis=0)).all()
    assert result.hypervolume == pytest.approx(1513.9, rel=2e-3)


@pytest.mark.parametrize(
    ("name", "volume", "vertices"), [("deep_sea_treasure", 535, 2), ("resource_gathering", 1.829947, 6)]
)
def test_hypervolumes_and_convex_vertices(name, volume, vertices):
    assert md.solve(name).hypervolume == pytest.approx(volume, abs=1e-6)
    assert len(md.solve(name, "convex").front) == vertices


@pytest.mark.parametrize(("name", "constants", "optima"), WEIGHTED_OPTIMA)
def test_weighted_optima(name, constants, optima):
    spec = md.load(name, constants)
    epsilon = 0.05 if constants.get("size") == 100 else None
    result = md.solve(spec, "convex", epsilon=epsilon)
    assert result.exact or epsilon
    for w, optimum in zip(WEIGHTS, optima, strict=True):
        best = (maximised(result) @ [w, 1 - w]).max()
        assert best - 1e-6 <= optimum <= best + result.epsilon.max() + 1e-6
    assert md.evaluate(spec, result.policies[1]) == pytest.approx(result.front[1], abs=1e-9)


def test_workshop_has_a_bounded_front_of_real_policies():
    spec = md.load("workshop")
    result = md.solve(spec, epsilon="1%")
    assert not result.exact
    assert (result.epsilon <= 0.01 * np.ptp(result.front, axis=0)).all()
    for w, optimum in zip(WEIGHTS, WEIGHTED_OPTIMA[0][2], strict=True):
        assert 1e-6 >= (maximised(result) @ [w, 1 - w]).max() - optimum >= -result.epsilon.max()
    assert_evaluated_and_simulated(spec, result)


@pytest.mark.parametrize(("name", "total", "floor"), [("endless_segment", 2, 1.0), ("free_coin", 1, 0.5)])
def test_segments_are_never_exact(name, total, floor):
    spec = md.load(name)
    result = md.solve(spec)
    assert not result.exact
    assert result.front.sum(axis=1) == pytest.approx(total, abs=1e-12)
    assert (result.epsilon >= np.diff(result.front[:, 0]).max() / 2 - 1e-11).all()
    assert (floor / len(result.front) <= result.epsilon).all()
    assert (result.epsilon <= 1e-3 * total).all()
    assert_evaluated_and_simulated(spec, result)


def test_the_convex_front_of_a_free_coin_is_its_ends():
    result = md.solve("free_coin", "convex")
    assert result.exact
    assert result.front.tolist() == [[0, 1], [1, 0]]
    assert [sorted(corners[:, 0]) for corners in result.weights] == [[0, 0.5], [0.5, 1]]
