"""What the projections keep, and how the atoms are chosen."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from momdp_dsl.base.errors import LimitError
from momdp_dsl.learners.cdqn.supports import Backup, Grid, Seen, new_support

seeds = st.integers(0, 2**32)
objective_counts = st.integers(1, 4)


def backup_on(support, rewards, discounts, probabilities, utility=lambda returns: returns.sum(axis=-1)):
    """The backup, and where it moves each atom."""
    moved = rewards[:, None] + discounts[:, None, None] * support.atoms
    before = np.tile(utility(support.atoms), (len(rewards), 1))
    return Backup(rewards, discounts, probabilities, utility(moved), before), moved


def fitted(kind, atoms, returns, extremes=0):
    return new_support(kind, atoms, returns.shape[1]).covering(returns, returns[:extremes])


@given(seeds, objective_counts, st.integers(2, 5), st.sampled_from([0.0, 0.5, 0.9]))
def test_the_grid_keeps_mass_and_mean(seed, objectives, count, discount):
    random = np.random.default_rng(seed)
    low, high = -random.uniform(1, 100, objectives), random.uniform(0, 1e-3, objectives)
    grid = Grid(count, low, high)
    rewards = (1 - discount) * random.uniform(low, high, (3, objectives))  # so nothing leaves the grid
    probabilities = random.dirichlet(np.ones(len(grid.atoms)), 3)
    projected = grid.project(backup_on(grid, rewards, np.full(3, discount), probabilities)[0])
    assert projected.min() >= 0
    np.testing.assert_allclose(projected.sum(axis=1), 1)
    np.testing.assert_allclose(projected @ grid.atoms, rewards + discount * probabilities @ grid.atoms, atol=1e-9)


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        ((0.25, 1.5), {(0, 1): 0.375, (0, 2): 0.375, (1, 1): 0.125, (1, 2): 0.125}),
        ((7.0, -7.0), {(2, 0): 1.0}),
    ],
)
def test_the_grid_shares_a_return_among_its_corners(reward, expected):
    grid = Grid(3, np.zeros(2), np.full(2, 2.0))
    (projected,) = grid.project(backup_on(grid, np.array([reward]), np.zeros(1), np.full((1, 9), 1 / 9))[0])
    assert {tuple(atom): p for atom, p in zip(grid.atoms, projected, strict=True) if p} == pytest.approx(expected)


def test_an_objective_that_never_varies_takes_one_atom_of_the_grid():
    assert fitted("grid", 3, np.array([[0.0, 5], [4, 5]])).atoms.tolist() == [[0, 5], [2, 5], [4, 5]]


def test_too_large_a_grid_is_refused_with_its_size():
    with pytest.raises(LimitError, match=r"11\^6 = 1,771,561 atoms is past the limit of 5,000"):
        new_support("grid", None, 6)


@given(
    seeds,
    objective_counts,
    st.integers(2, 20),
    st.sampled_from([lambda r: r.min(axis=-1), lambda r: -np.square(r).sum(axis=-1), lambda r: 1.0 * (r[..., 0] > 0)]),
)
def test_seen_atoms_keep_mass_and_expected_utility(seed, objectives, count, utility):
    random = np.random.default_rng(seed)
    seen = Seen(count, random.normal(size=(count, objectives)))
    probabilities, rewards = random.dirichlet(np.ones(count), 3), random.normal(0, 0.3, (3, objectives))
    backup, moved = backup_on(seen, rewards, np.array([0.0, 0.9, 1.0]), probabilities, utility)
    projected, scores = seen.project(backup), utility(seen.atoms)
    assert projected.min() >= 0
    np.testing.assert_allclose(projected.sum(axis=1), 1)
    reachable = utility(moved).clip(scores.min(), scores.max())
    np.testing.assert_allclose(projected @ scores, np.vecdot(probabilities, reachable), atol=1e-5)


def test_a_return_that_is_an_atom_is_not_split():
    seen = Seen(4, np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]]))
    backup, _ = backup_on(seen, np.array([[1.0, 0]]), np.ones(1), np.array([[0.25, 0, 0.75, 0]]))
    assert seen.project(backup).tolist() == [[0, 0.25, 0, 0.75]]


def test_few_returns_all_become_atoms_whatever_their_rounding():
    returns = np.array([[0.1 + 0.2, 1e6], [0.3, 1e6], [0.3, 0], [0.31, 0]])
    seen = fitted("seen", None, returns)
    np.testing.assert_allclose(sorted(seen.atoms.tolist()), [[0.3, 0], [0.3, 1e6], [0.31, 0]])
    assert seen.covering(returns[::-1], returns[:1]) is seen


def test_continuous_returns_in_many_objectives_take_no_more_atoms():
    returns = np.random.default_rng(0).normal(size=(3_000, 40))
    seen = fitted("seen", None, returns, extremes=8)
    atoms = set(map(tuple, seen.atoms))
    assert len(atoms) == 64
    assert set(map(tuple, returns[:8])) <= atoms <= set(map(tuple, returns))


def test_atoms_spread_over_every_objective_whatever_its_scale():
    returns = np.random.default_rng(0).random((2_000, 2))
    scales = np.array([1e-6, 1e6])
    atoms = fitted("seen", 100, returns * scales).atoms / scales
    # A 10 x 10 lattice leaves no point further than 0.071; choosing farthest first is at most twice as bad.
    assert np.linalg.norm(returns[:, None] - atoms, axis=2).min(axis=1).max() < 0.142
