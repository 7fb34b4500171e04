import numpy as np
import pytest

from momdp_dsl.base import progress
from momdp_dsl.base.errors import LimitError
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.kernels.arrays import owners
from momdp_dsl.language.loading import bundled, load
from momdp_dsl.model.build import build_model
from tests.compiler.steps import model_of, outcomes_of

STATES = {
    "stamps_figure": 4,
    "deep_sea_treasure": 51,
    "resource_gathering": 93,
    "space_traders": 2,
    "fair_lottery": 1,
    "make_amends": 2,
    "fishwood": 2,
    "fruit_tree": 63,
    "inventory": 5,
    "orchard": 14,
    "workshop": 9,
    "last_step": 2,
}


def built(name, **constants):
    return build_model(compile_spec(load(name, constants)))


@pytest.mark.parametrize(("name", "states"), STATES.items())
def test_state_counts(name, states):
    assert built(name).states == states


@pytest.mark.parametrize(
    ("name", "constants"),
    [*((name, {}) for name in bundled()), ("terrain", {"size": 150, "slip": 0.1}), ("workshop", {"machines": 6})],
)
def test_a_model_keeps_its_promises(name, constants):
    model = built(name, **constants)
    choice, state = owners(model.outcome_start), owners(model.choice_start)
    assert len(np.unique(model.observations, axis=0)) == len(model.observations) == len(model.choice_start) - 1
    assert (model.observations >= 0).all()
    assert (model.observations < model.program.observation_sizes).all()
    assert (model.probability > 0).all()
    assert np.bincount(choice, model.probability) == pytest.approx(1, abs=1e-14)
    assert (np.diff(model.action)[np.diff(state) == 0] > 0).all()
    rewards = model.rewards_of(np.arange(len(choice)))
    first_rewards = rewards[model.outcome_start[choice]]
    differ = np.bincount(choice, (rewards != first_rewards).any(axis=1)) > 0
    assert np.array_equal(np.diff(model.reward_start), np.where(differ, np.diff(model.outcome_start), 1))
    assert (model.reward_start[0], model.reward_start[-1]) == (0, len(model.reward_rows))
    outcomes = np.column_stack([choice, model.target, rewards])
    assert np.array_equal(np.unique(outcomes, axis=0), outcomes)  # sorted, and distinct
    plain = [tuple(row[: None if model.program.horizon is None else -1]) for row in model.observations.tolist()]
    triples = zip(state[choice], model.action[choice], model.target, strict=True)
    assert model.transitions == len({(plain[s], a, plain[t] if t >= 0 else None) for s, a, t in triples})


def test_the_last_step():
    model = built("last_step")
    assert outcomes_of(model, 0) == {(None, (1, 1)): 0.5, ((1, 1), (0, 0)): 0.5}
    assert outcomes_of(model, 1) == {(None, (0, 3)): 1}


def test_outcomes_merge_only_where_target_and_reward_agree():
    model = model_of(
        "minimize r; states s, t, u; actions go; start s; terminal t, u\n"
        "s, go -> 1/8: t reward (1) | 1/8: s | 1/4: u reward (1) | 0: s reward (9) | 1/4: s reward (2) | _: s"
    )
    assert outcomes_of(model, 0) == {(None, (-1,)): 0.375, ((0,), (0,)): 0.375, ((0,), (-2,)): 0.25}
    assert model.transitions == 2


def test_a_reward_is_stored_once_where_a_choices_outcomes_agree():
    model = model_of(
        "maximize a, b; var x: 0..2 = 0\n"
        "action same when x == 0 { reward (1, 2); x ~ uniform(0, 2) }\n"
        "action own when x == 0 { let n ~ uniform(0, 2); x = 2 - n; reward (7, n) }\n"
        "action stop when x > 0 { reward (x, 0); end }"
    )
    assert model.outcome_start.tolist() == [0, 3, 6, 7, 8]
    assert model.reward_start.tolist() == [0, 1, 4, 5, 6]
    assert model.reward_rows.tolist() == [[1, 2], [7, 2], [7, 1], [7, 0], [1, 0], [2, 0]]
    assert model.rewards_of(np.array([7, 2, 0, 5, 3])).tolist() == [[2, 0], [1, 2], [1, 2], [7, 0], [7, 2]]
    assert model.rewards_of(4).tolist() == [7, 1]
    assert model.rewards_of(np.arange(0)).shape == (0, 2)


def test_states_wider_than_one_word():
    model = model_of(
        "maximize r; var v[5]: -10 ** 15..10 ** 15 = 0; var n: 0..999 = 0\n"
        "action go { v[n % 5] = (n - 500) * 10 ** 12; n += 1; if n == 999 { end } }"
    )
    assert model.states == 999
    assert model.program.named_state(model.observations[-1]) == {
        "v": [n * 10**12 for n in (495, 496, 497, 493, 494)],
        "n": 998,
    }


def test_a_model_whose_every_start_is_terminal_has_no_states():
    model = model_of("maximize r; horizon 3; terminal when true; action go { r += 1 }")
    assert (model.states, model.transitions, model.start_target.tolist()) == (0, 0, [-1])
    assert (model.choice_start.tolist(), model.outcome_start.tolist()) == ([0], [0])


def test_a_long_table_with_an_action_for_each_state():
    count = 5000
    text = f"maximize r\nstates {', '.join(map(str, range(count + 1)))}\nstart 0\nterminal {count}\n"
    text += f"actions {', '.join(f'a{n}' for n in range(count))}, quit\n"
    text += "".join(f"{n}, quit -> {count}\n{n}, a{n} -> {n + 1} reward [{n}]\n" for n in range(count))
    model = model_of(text)
    assert model.action.tolist() == [action for n in range(count) for action in (n, count)]
    assert model.reward_rows[::2, 0].tolist() == list(range(count))


def test_a_caller_can_ask_for_fewer_states():
    program = compile_spec(load("terrain"))
    assert build_model(program, max_states=63).states == 63
    with pytest.raises(LimitError, match="more than 62 states"):
        build_model(program, max_states=62)


def test_a_hopeless_model_is_refused_long_before_it_fills_the_memory(monkeypatch):
    monkeypatch.setenv("MOMDP_MAX_MEMORY_MB", "8000")
    with pytest.raises(LimitError, match="outcomes to each"):
        built("workshop", machines=13)


def test_a_long_build_reports_progress_and_can_be_interrupted():
    def interrupt(message, done):
        raise KeyboardInterrupt(message)

    with progress.watched_by(interrupt), pytest.raises(KeyboardInterrupt, match="building the model"):
        built("terrain", size=10**6)
