"""The choices after which an episode can be made to end, against the textbook's nested fixpoint."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from momdp_dsl.planning.ending import NoEnding, Routes, ending_problem
from tests.planning.models import choice, graph_of


def may_end(choices_of):
    """The states with a path to an ending."""
    found = set()
    while more := {
        state
        for state, choices in choices_of.items()
        if state not in found and any(one.stop or found.intersection(one.onward) for one in choices)
    }:
        found |= more
    return found


def safe_states(model):
    safe = set(range(len(model)))
    while True:
        left = may_end({state: [one for one in model[state] if safe.issuperset(one.onward)] for state in safe})
        if left == safe:
            return safe
        safe = left


def perilous(seed, states, reach):
    rng = np.random.default_rng(seed)

    def drawn(state):
        targets = (state + rng.integers(-reach, reach + 1, rng.integers(1, 4))) % states
        return choice((0,), 0.5 * (rng.random() < 0.08), targets)

    return [[drawn(state) for _ in range(rng.choice(4, p=[0.03, 0.17, 0.4, 0.4]))] for state in range(states)]


@given(st.integers(0, 2**32), st.integers(20, 200), st.sampled_from([2, 5, 200]))
def test_trimming_keeps_just_the_safe_choices_and_a_policy_that_ends(seed, states, reach):
    model = perilous(seed, states, reach)
    model[0].append(choice((0,), 0.0, [1]))
    graph, safe = graph_of(model), safe_states(model)
    keep, choices = np.ones(len(graph.action), bool), [one for state in model for one in state]
    policy = Routes(graph).trimmed(graph.may_stop, keep)
    assert set(np.flatnonzero(policy[:-1] >= 0)) == safe
    assert keep[:-1].tolist() == [safe.issuperset(one.onward) for one in choices]
    assert keep[policy[list(safe)]].all()
    assert may_end({state: [model[state][graph.action[policy[state]]]] for state in safe}) == safe


def dominoes(states):
    """Each state may wait, or end at the risk of going on. The last is a trap, which dooms one after another."""
    return [
        *([choice((0,), 0.0, [state]), choice((0,), 0.5, [state + 1])] for state in range(states)),
        [choice((0,), 0.0, [states])],
    ]


def test_doom_runs_back_along_a_chain_until_a_state_has_a_way_out():
    model = dominoes(5000)
    model[100].append(choice((0,), 1.0))
    problem = ending_problem(graph_of(model))
    assert problem.origin[:-1].tolist() == list(range(101))
    assert problem.graph.action[problem.ending_policy[:-1]].tolist() == [1] * 100 + [2]


def test_doom_that_reaches_the_start_names_the_trap():
    with pytest.raises(NoEnding) as refusal:
        ending_problem(graph_of(dominoes(5000)))
    assert refusal.value.states.tolist() == [5000]
