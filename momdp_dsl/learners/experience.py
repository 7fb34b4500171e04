"""What a tabular learner has seen: states, the choices that they offer, and how often each outcome followed.

As in a `Graph`, the start distribution is one more choice. It belongs to state ROOT, where the learner stands between
episodes. States in which an episode ended are numbered too, apart from live ones that look the same, and offer nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from momdp_dsl.compiler.simulator import ENDED, RUNNING
from momdp_dsl.envs.world import Senses, World
from momdp_dsl.kernels.arrays import Bools, Floats, Ints, grown, offsets
from momdp_dsl.kernels.jit import inline
from momdp_dsl.kernels.rows import RowTable, add_row, find_rows, new_table, with_room

ROOT = 0  # a state
START = 0  # its choice
NO_OUTCOME = -1
ENTRIES_PER_STATE = 40  # the choices and outcomes that a limit on states allows, on average

_LIVE, _TERMINAL = 1, 2  # the last entry of a state's row; the root's row is all zeros

Records = NDArray[Any]


def records(length: int, /, **fields: type) -> Records:
    """Zeroed records whose fields are attributes, in kernels and in Python alike. Avoid NumPy's names, like `size`."""
    return np.zeros(length, np.dtype((np.record, np.dtype(list(fields.items()), align=True))))


class Experience(NamedTuple):
    walk: Records  # one: where the learner is, its totals, and the step at which it last found a state
    states: RowTable  # an observation, then _LIVE or _TERMINAL
    choice_start: Ints  # states + 1
    choices: Records
    links: RowTable  # per outcome: its choice and its target
    outcomes: Records
    reward: Floats  # outcomes x objectives: the mean
    scatter: Floats  # choices x objectives: the sum of each reward's squared distance from its outcome's mean
    state_key: Ints  # scratch
    link_key: Ints  # scratch


def new_experience(world: World, max_states: int) -> Experience:
    width = len(world.senses.observation) + 1
    experience = Experience(
        walk=records(
            1, state=int, choice=int, steps=int, episodes=int, episode_steps=int, found_at=int, actions=int, limit=int
        ),
        states=new_table(width),
        choice_start=np.array([0, 1], np.int64),
        # `fan` counts distinct outcomes. `varies` says that the choice has been seen to give two results.
        choices=records(1, state=np.int32, action=np.int32, visits=int, newest=np.int32, fan=np.int32, varies=bool),
        links=new_table(2),
        outcomes=records(0, count=int, target=np.int32, previous=np.int32),  # a choice's outcomes form a list
        reward=np.zeros((0, world.objectives)),
        scatter=np.zeros((0, world.objectives)),
        state_key=np.zeros(width, np.int64),
        link_key=np.zeros(2, np.int64),
    )
    experience.states.size[0] = 1  # the root, which is never looked up
    experience.choices[START].newest = NO_OUTCOME
    experience.walk[0].actions, experience.walk[0].limit = world.actions, max_states
    return roomy_experience(experience)


def roomy_experience(experience: Experience) -> Experience:
    """The same experience, with room for one more step at least."""
    states, links = with_room(experience.states, 1), with_room(experience.links, 1)
    choices = grown(experience.choices, choice_count(experience) + max(experience.walk[0].actions, 256))
    return experience._replace(
        states=states,
        choice_start=grown(experience.choice_start, len(states.rows) + 1),
        choices=choices,
        links=links,
        outcomes=grown(experience.outcomes, len(links.rows)),
        reward=grown(experience.reward, len(links.rows)),
        scatter=grown(experience.scatter, len(choices)),
    )


@inline
def choice_count(experience: Experience) -> int:
    return experience.choice_start[experience.states.size[0]]


@inline
def has_room(experience: Experience) -> bool:
    return (
        experience.states.size[0] < len(experience.states.rows)
        and experience.links.size[0] < len(experience.links.rows)
        and choice_count(experience) + experience.walk[0].actions <= len(experience.choices)
        and not too_large(experience)
    )


@inline
def too_large(experience: Experience) -> bool:
    limit, entries = experience.walk[0].limit, choice_count(experience) + experience.links.size[0]
    return experience.states.size[0] - 1 > limit or entries > ENTRIES_PER_STATE * limit


def excess(experience: Experience) -> str:
    """What there is too much of, once it is `too_large`."""
    limit = int(experience.walk[0].limit)
    many_states = experience.states.size[0] - 1 > limit
    return f"{limit:,} states" if many_states else f"{ENTRIES_PER_STATE * limit:,} transitions"


@inline
def record(experience: Experience, senses: Senses, event: int) -> int:
    """Count what followed the choice `walk.choice`, move there, and return the outcome's number."""
    walk = experience.walk[0]
    choice = experience.choices[walk.choice]
    target = _number_state(experience, senses, event == ENDED)

    number = choice.newest
    if number == NO_OUTCOME or experience.outcomes[number].target != target:
        experience.link_key[0], experience.link_key[1] = walk.choice, target
        number = add_row(experience.links, experience.link_key)
    outcome = experience.outcomes[number]
    if outcome.count == 0:
        outcome.target, outcome.previous = target, choice.newest
        choice.newest = number
        choice.fan += 1
        choice.varies |= choice.fan > 1
    outcome.count += 1
    choice.visits += 1

    if walk.choice == START:
        walk.episodes += 1
        walk.episode_steps = 0
    else:
        walk.steps += 1
        walk.episode_steps += 1
        for objective in range(len(senses.reward)):
            surprise = senses.reward[objective] - experience.reward[number, objective]
            if surprise != 0:
                experience.reward[number, objective] += surprise / outcome.count
                experience.scatter[walk.choice, objective] += surprise * (1 - 1 / outcome.count) * surprise
                choice.varies |= outcome.count > 1
    walk.state = target if event == RUNNING else ROOT
    return number


@inline
def _number_state(experience: Experience, senses: Senses, ended: bool) -> int:
    width = len(senses.observation)
    for entry in range(width):
        experience.state_key[entry] = senses.observation[entry]
    experience.state_key[width] = _TERMINAL if ended else _LIVE
    known = experience.states.size[0]
    state = add_row(experience.states, experience.state_key)
    if state == known:
        experience.walk[0].found_at = experience.walk[0].steps
        end = experience.choice_start[state]
        for action in range(len(senses.mask)):
            if senses.mask[action] and not ended:
                choice = experience.choices[end]
                choice.state, choice.action, choice.newest = state, action, NO_OUTCOME
                end += 1
        experience.choice_start[state + 1] = end
    return state


def live_states(experience: Experience) -> Bools:
    """Per state: it is neither the root nor terminal."""
    return experience.states.rows[: experience.states.size[0], -1] == _LIVE


def observations(experience: Experience, states: Bools) -> Ints:
    return experience.states.rows[np.flatnonzero(states), :-1]


def state_numbers(experience: Experience, seen: Ints) -> Ints:
    """The live states with these observations."""
    return find_rows(experience.states, np.column_stack([seen, np.full(len(seen), _LIVE)]))


def outcomes_by_choice(experience: Experience) -> tuple[Ints, Ints]:
    """Where each choice's run starts, and the outcomes' numbers, sorted by choice and then by target."""
    choice, target = experience.links.rows[: experience.links.size[0]].T
    return offsets(experience.choices["fan"][: choice_count(experience)]), np.lexsort((target, choice))
