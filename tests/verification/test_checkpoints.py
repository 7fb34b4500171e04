"""Agents that yield, and agents that ask for a second environment."""

import random
from functools import partial

import pytest

import momdp_dsl as md
from momdp_dsl.base.foreign import AgentFailure
from momdp_dsl.evaluation import sampling
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.verification import agent_envs, agents

FORK = md.loads("maximize a, b; action left { a += 1; end }; action right { b += 1; end }; utility u = a + 2 * b")
LEFT, RIGHT = (lambda observation: 0), (lambda observation: 1)


def trained(agent, spec=FORK, utility=None, time_limit=None):
    return agents.train(
        agent, agents.Task(CompiledSpec(spec), partial(md.make_env, spec), utility, 0, None, time_limit)
    )


def play(env):
    env.reset()
    env.step(0)


@pytest.mark.parametrize(
    ("yields", "utility", "points"),
    [
        ([[LEFT], [RIGHT]], None, [[[1, 0]], [[0, 1]]]),
        ([LEFT, ((0, 1), RIGHT)], None, [[[1, 0]], [[1, 0], [0, 1]]]),
        ([(1, 0), (0, 1)], None, [[[1, 0]], [[1, 0], [0, 1]]]),
        ([LEFT, {(0, 1): RIGHT}], None, [[[1, 0]], [[0, 1]]]),
        ([LEFT, RIGHT], "u", [[[1]], [[2]]]),
        ([], None, [[]]),
    ],
)
def test_a_collection_replaces_what_was_yielded_and_one_policy_of_a_front_joins_it(yields, utility, points):
    def agent(env):
        for each in yields:
            play(env)
            yield each

    assert [each.answer.points.tolist() for each in trained(agent, utility=utility).checkpoints] == points


def test_a_policy_is_scored_as_it_was_when_yielded_and_the_last_answer_is_graded():
    def agent(env):
        chosen = [0]
        yield [RIGHT]
        yield [lambda observation: chosen[0]]  # no step later, so it is the same checkpoint
        chosen[0] = 1
        play(env)
        play(env)
        return [LEFT, RIGHT]

    found = [(each.steps, each.episodes, each.answer.points.tolist()) for each in trained(agent).checkpoints]
    assert found == [(0, 0, [[1, 0]]), (2, 2, [[1, 0], [0, 1]])]
    assert md.verify(FORK, agent=agent).passed


def test_scoring_leaves_the_learners_random_numbers_and_seconds_alone(monkeypatch):
    monkeypatch.setattr(sampling, "FOREIGN", sampling.FOREIGN._replace(most=200))
    now, draws = [0], []
    monkeypatch.setattr(agents, "clock", lambda: now[0])

    def slow_and_random(observation):
        now[0] += 100
        return random.randrange(2)

    def agent(env):
        for _ in range(2):
            play(env)
            draws.append(random.random())
            now[0] += 1
            yield [slow_and_random]

    assert [each.seconds for each in trained(agent).checkpoints] == [1, 2]
    undisturbed = random.Random(0)
    assert draws == [undisturbed.random(), undisturbed.random()]


def test_a_time_limit_keeps_the_last_checkpoint_or_fails_an_agent_without_one(monkeypatch):
    now = [0]
    for module in (agents, agent_envs):
        monkeypatch.setattr(module, "clock", lambda: now[0])

    def endless(env):
        while True:
            play(env)
            now[0] += 2
            yield [LEFT]

    checkpoints, stopped = trained(endless, time_limit=5)
    assert ([each.steps for each in checkpoints], stopped) == ([1, 2, 3], "reached the time limit of 5 s")
    with pytest.raises(AgentFailure, match="time limit of 5 s before it gave a policy"):
        trained(lambda env: list(endless(env)), time_limit=5)


def test_an_agent_that_yields_for_ever_fails(monkeypatch):
    monkeypatch.setattr(agents, "MOST_CHECKPOINTS", 3)

    def agent(env):
        yield from iter(list, None)

    assert "yielded more than 3 times" in md.verify(FORK, agent=agent).checks[0].summary


def test_the_eval_env_is_outside_the_budget_has_its_own_chance_and_cuts_endless_episodes():
    spec, seen = md.loads("maximize r; discount 0.5; action go { chance 0.5 { r += 1 } }"), {}

    def agent(env, eval_env):
        for name, each, steps in (("learning", env, 30), ("trial", eval_env, 1000)):
            each.reset()
            seen[name] = [each.step(0) for _ in range(steps)]
        assert eval_env.reward_dim == 1
        return LEFT

    assert md.verify(spec, agent=agent, steps=30).passed
    assert [step[3] for step in seen["trial"]] == [False] * 999 + [True]
    assert [step[1][0] for step in seen["learning"]] != [step[1][0] for step in seen["trial"][:30]]
