"""The envelope's corners, against brute force and linear programs."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import linprog

from momdp_dsl.pareto.envelope import Envelope

NEAR = 1e-9


def sphere(rng, objectives, count=14):
    points = abs(rng.normal(size=(count, objectives)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def lattice(rng, objectives):
    """With repeats, and many ties at each corner."""
    points = np.array([point for point in product(range(3), repeat=objectives) if sum(point) <= objectives], float)
    return rng.choice(points, 30)


def plane(rng, objectives, noise=0.0):
    return rng.dirichlet(np.ones(objectives), 30) + noise * rng.normal(size=(30, objectives))


KINDS = {
    "sphere": sphere,
    "cloud": lambda rng, objectives: rng.normal(size=(30, objectives)),
    "lattice": lattice,
    "plane": plane,
    "plane and rounding": lambda rng, objectives: plane(rng, objectives, 1e-15),
    "nearly a plane": lambda rng, objectives: plane(rng, objectives, 1e-11),
    "near twins": lambda rng, objectives: (
        np.tile(sphere(rng, objectives, 6), (4, 1)) + 1e-14 * rng.normal(size=(24, objectives))
    ),
}


def envelope_of(points, heights=None):
    envelope = Envelope(points[0], abs(points[0]), 0.0, points.max(axis=0) if heights is None else heights)
    for point in points[1:]:
        envelope.add(point, abs(point))
    return envelope


def largest_lead(point, points):
    """The most by which the point beats all the others, for any weights."""
    objectives = len(point)
    above = np.column_stack([points, -np.ones(len(points))])
    bounds = [(0, None)] * objectives + [(None, None)]
    return -linprog([*-point, 1], above, np.zeros(len(points)), [[1] * objectives + [0]], [1], bounds).fun


@pytest.mark.parametrize("objectives", [2, 3, 4, 6])
@pytest.mark.parametrize("kind", KINDS)
def test_corners_lie_on_the_envelope_and_show_any_points_largest_lead(kind, objectives):
    rng = np.random.default_rng(objectives)
    points = KINDS[kind](rng, objectives)
    envelope = envelope_of(points)
    corners, alive = envelope.corners, envelope.alive
    weights, scores = corners.weights[alive], corners.score[alive]
    assert (weights >= 0).all()
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=NEAR)
    np.testing.assert_allclose(scores, (weights @ points.T).max(axis=1), atol=NEAR)
    for rival in rng.choice(points, 8) + 0.2 * rng.normal(size=(8, objectives)):
        assert (weights @ rival - scores).max() == pytest.approx(largest_lead(rival, points), abs=1e-6)
    for corner, place in product(alive, range(objectives)):
        if neighbour := corners.neighbours[corner, place]:
            assert corners.is_alive[neighbour]
            assert corner in corners.neighbours[neighbour]
            # Where points tie to rounding, the neighbour may have the label in that place too.
            assert set(np.delete(corners.labels[corner], place)) <= set(corners.labels[neighbour])


@pytest.mark.parametrize("objectives", [2, 3, 4])
def test_the_corners_are_those_that_brute_force_finds(objectives):
    points, expected = sphere(np.random.default_rng(0), objectives), {}
    for labels in combinations(range(-objectives, len(points)), objectives):
        if labels[-1] >= 0:
            ties = [np.eye(objectives)[-1 - k] if k < 0 else points[k] - points[labels[-1]] for k in labels[:-1]]
            weights = np.linalg.solve([np.ones(objectives), *ties], np.eye(objectives)[0])
            if weights.min() > -NEAR and weights @ points[labels[-1]] > (points @ weights).max() - NEAR:
                expected[labels] = weights
    envelope = envelope_of(points)
    found = [tuple(sorted(labels)) for labels in envelope.corners.labels[envelope.alive].tolist()]
    assert sorted(found) == sorted(expected)
    np.testing.assert_allclose(envelope.corners.weights[envelope.alive], [expected[key] for key in found], atol=NEAR)


def test_heights_stay_above_a_convex_function_as_the_corners_grow():
    envelope = envelope_of(sphere(np.random.default_rng(0), 4, 300), np.ones(4))
    weights, heights = envelope.corners.weights[envelope.alive], envelope.corners.height[envelope.alive]
    assert len(weights) > 1000
    assert (heights >= np.linalg.norm(weights, axis=1)).all()
    assert heights.max() <= 1 + NEAR


def test_a_point_that_is_best_nowhere_changes_nothing():
    envelope = envelope_of(np.eye(3))
    before = envelope.alive
    assert not envelope.add(np.full(3, 0.3), np.ones(3))
    assert not envelope.add(np.eye(3)[0], np.ones(3))
    np.testing.assert_array_equal(envelope.alive, before)
    assert envelope.add(np.full(3, 0.34), np.ones(3))


def test_a_tiny_weight_keeps_its_digits():
    envelope = envelope_of(np.array([[1.0, 0.0], [0.0, 1e30]]))
    assert sorted(envelope.corners.weights[envelope.alive, 1]) == pytest.approx([0, 1e-30, 1], rel=NEAR, abs=0)
