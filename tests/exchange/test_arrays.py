"""pymdptoolbox's arrays in and out, and the networkx graph."""

import re

import numpy as np
import pytest
import scipy
from hypothesis import given
from scipy.sparse import coo_array, csr_matrix

import momdp_dsl as md
from momdp_dsl.testing import specs
from tests.oracles import same_points

# Older releases of SciPy have no sparse arrays of three dimensions.
coo_in_3d = coo_array if np.lib.NumpyVersion(scipy.__version__) >= "1.15.0" else np.asarray

# pymdptoolbox's forest: wait or cut a stand of three ages, which may burn. Its reward is split into two objectives.
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0], [1, 0, 0], [1, 0, 0]]])
R = np.array([[[0, 0], [0, 0]], [[0, 0], [0, 1]], [[4, 0], [0, 2]]])
PER_TRANSITION = np.repeat(R.transpose(1, 0, 2)[:, :, None], 3, axis=2)


def test_the_weighted_optimum_is_that_of_value_iteration():
    values = np.zeros(3)
    for _ in range(400):
        values = (R.sum(axis=2) + 0.9 * (P @ values).T).max(axis=1)
    front = md.solve(md.from_arrays(P, R, discount=0.9), "convex").front
    assert front.sum(axis=1).max() == pytest.approx(values[0])


@pytest.mark.parametrize(
    ("transitions", "rewards"),
    [
        (P.tolist(), R.tolist()),
        ([csr_matrix(each) for each in P], PER_TRANSITION),
        (coo_in_3d(P), [[csr_matrix(each[..., objective]) for objective in range(2)] for each in PER_TRANSITION]),
    ],
)
def test_every_form_gives_the_same_spec(transitions, rewards):
    assert md.from_arrays(transitions, rewards) == md.from_arrays(P, R)


def test_rewards_may_belong_to_states():
    by_state = md.from_arrays(P, R[:, 0], objectives=["wild life", "end"], minimize="end")
    assert [(each.name, each.sense) for each in by_state.objectives] == [
        ("wild_life", "maximize"),
        ("end_", "minimize"),
    ]
    assert by_state.table == md.from_arrays(P, R[:, [0, 0]]).table


def boxed(items):
    array = np.empty(len(items), object)
    for place, item in enumerate(items):
        array[place] = item
    return array


SUMMED = PER_TRANSITION.sum(axis=3)
SPARSE = [csr_matrix(each) for each in SUMMED]


@pytest.mark.parametrize(
    "rewards",
    [
        R.sum(axis=2),
        csr_matrix(R.sum(axis=2)),
        SUMMED,
        coo_in_3d(SUMMED),
        boxed(SUMMED),
        SPARSE,
        boxed(SPARSE),
        [SUMMED[0], SPARSE[1]],
    ],
)
def test_one_named_objective_needs_no_axis(rewards):
    wanted = md.from_arrays(P, R.sum(axis=2, keepdims=True), objectives=["gain"])
    assert md.from_arrays(boxed(P), rewards, objectives="gain") == wanted


def test_the_number_of_names_tells_what_a_shape_means():
    def earned(rewards, *names):
        return md.build_model(md.from_arrays(P, rewards, objectives=iter(names))).to_arrays()["R"].tolist()

    by_state = [[[1], [1]], [[2], [2]], [[3], [3]]]
    assert earned([1, 2, 3], "a") == earned([[1], [2], [3]], "a") == by_state
    assert earned([[1, 2]] * 3, "a") == [[[1], [2]]] * 3
    assert earned([[1, 2]] * 3, "a", "b") == [[[1, 2], [1, 2]]] * 3


def test_a_long_row_may_be_normalised_in_single_precision():
    weights = np.full(1000, 0.1, np.float32)
    row = weights / weights.cumsum()[-1]
    assert abs(row.sum(dtype=float) - 1) > 5e-6
    transitions = np.zeros((1, 1000, 1000), np.float32)
    transitions[0, 0] = row
    spec = md.from_arrays(transitions, np.ones(1000), start=row, objectives="gain")
    assert spec.meaning.table.rows[0, 0].probabilities == pytest.approx([0.001] * 1000, rel=1e-12)
    transitions[0, 0, 5] = 0
    with pytest.raises(md.MomdpError, match=r"P\[0\]\[0\] sum to 0.999"):
        md.from_arrays(transitions, np.ones(1000), objectives="gain")


def test_single_precision_is_accepted():
    ours, single = (md.solve(md.from_arrays(each, R, horizon=3)).front for each in (P, P.astype(np.float32)))
    assert single == pytest.approx(ours, rel=1e-6)


def test_an_absorbing_state_ends_the_episode_and_a_zero_row_is_not_offered():
    spec = md.from_arrays([[[0, 1], [0, 1]], [[0, 0], [0, 1]]], [[[5], [9]], [[0], [0]]])
    assert (spec.table.terminal, len(spec.table.rows)) == (("s1",), 1)
    assert md.solve(spec).front.tolist() == [[5]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"P": P.transpose(1, 0, 2)}, "P[0] has shape (2, 3)"),
        ({"P": None}, "P is not a list of matrices"),
        ({"P": P * 0.9}, "the probabilities in P[0][0] sum to 0.9"),
        ({"P": P * np.nan}, "P[0][0][0] is nan"),
        ({"R": R.sum(axis=2)}, "may or may not end in an axis of objectives"),
        ({"R": R.transpose(1, 0, 2)}, "R has shape (2, 3, 2), but P has 3 states and 2 actions"),
        ({"R": SUMMED}, "name the objectives, even if there is only one"),
        ({"R": SPARSE[:1]}, "for each of 2 actions"),
        ({"R": [[1], [2, 3]]}, "R is not an array of real numbers"),
        ({"R": R - np.inf}, "the reward of action 0 in state 0"),
        ({"start": 3}, "`start` has the unknown `3`"),
        ({"start": [0.5, 0.2, 0]}, "`start` sum to 0.7"),
        ({"start": [2, -1, 0]}, "start[1] is -1"),
        ({"terminal": [True]}, "`terminal`, as a mask, has shape (1,)"),
        ({"terminal": [], "offered": [[1, 1], [0, 0], [1, 1]]}, "state 1 offers no action"),
        ({"states": ["a", "b", "a"]}, "`states` has `a` twice"),
        ({"actions": ["wait"]}, "the arrays have 2 actions, but `actions` names 1"),
        ({"minimize": ["r2"]}, "`minimize` has the unknown `r2`"),
        ({"discount": 1.5}, "the discount is 1.5"),
    ],
)
def test_bad_arrays_are_refused(changes, message):
    with pytest.raises(md.MomdpError, match=re.escape(message)):
        md.from_arrays(**{"P": P, "R": R} | changes)


@given(specs(cycles=False))
def test_to_arrays_and_back_keeps_the_front(spec):
    model = md.build_model(spec)
    dense, sparse = model.to_arrays(), model.to_arrays(sparse=True)
    assert dense["P"].sum(axis=2) == pytest.approx(1)
    assert md.from_arrays(**dense) == md.from_arrays(**sparse)
    assert same_points(md.solve(md.from_arrays(**dense)).front, md.solve(spec).front)


def test_dense_arrays_respect_the_memory_limit(monkeypatch):
    model = md.build_model("terrain", constants={"size": 20})
    monkeypatch.setenv("MOMDP_MAX_MEMORY_MB", "1")
    with pytest.raises(md.LimitError, match="sparse=True"):
        model.to_arrays()
    assert model.to_arrays(sparse=True)["P"][0].shape == (400, 400)


def test_the_graph_has_an_edge_for_each_outcome():
    graph = md.build_model("space_traders").to_networkx()
    assert graph.number_of_edges() == 10
    assert (graph.nodes["home"], graph.nodes["lost"]) == (
        {"start": 1, "terminal": False},
        {"start": 0, "terminal": True},
    )
    assert graph["home"]["lost"][0] == {"action": "direct", "probability": 0.1, "reward": (0, 1)}
