"""Choosing the next move: directed exploration, or ε-greedy.

Directed exploration is greedy on an appeal that ignores rewards, since a front needs every objective at once:

    appeal(choice) = max(doubt(choice), fade * mean over its outcomes of appeal(next state))
    appeal(state)  = the greatest appeal of its choices

Doubt is 1 for an untried choice and falls with its visits. Starting a new episode is one more choice, open in every
state, which is how the learner leaves traps and problems that never end.

The greatest doubt is sure to be chased down, however hard it is to reach. An explorer that `adds` makes more of a small
budget: its appeal is (1 - fade) * doubt + fade * the mean appeal after, so it spreads its steps where they come cheap.
"""

import math
from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.simulator import ENDED
from momdp_dsl.envs.world import PAUSE, RESET, Senses, World
from momdp_dsl.kernels.arrays import Floats, Ints, grown
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.kernels.random import RandomState, below, new_random, uniform
from momdp_dsl.learners.experience import (
    NO_OUTCOME,
    ROOT,
    START,
    Experience,
    Records,
    choice_count,
    has_room,
    record,
    records,
)

_MOST_WEIGHT = 16.0  # a choice with random results gets up to this many times the visits of one that has shown none
_SHORTEST_REACH = 20.0  # in steps; appeal fades by 1 / reach per step


class Explorer(NamedTuple):
    settings: Records  # one
    appeal: Floats  # per state; 0 where terminal
    onward: Floats  # per choice: the mean appeal of its next states, when last looked at
    favour: Ints  # per choice, for ε-greedy: its vectors in the front of its state
    trail: Ints  # the choices since the last backward pass
    random: RandomState


def new_explorer(seed: int, greedy: bool, rate: float) -> Explorer:
    settings = records(
        1,
        greedy=bool,
        rate=float,
        fade=float,
        weight=float,
        trail=int,
        cuts=int,
        episode_steps=int,
        last_step=int,
        last_episode=int,
        patient=bool,  # episodes are not cut short for the start's appeal
        first_ending=int,  # the length of the first episode that ended
        ends_variously=bool,
        adds=bool,  # appeal is a mean of the doubts along the way, and not their greatest
    )
    settings["greedy"], settings["rate"] = greedy, rate
    trail = np.zeros(1 << 16, np.int64)
    return Explorer(settings, np.zeros(0), np.zeros(0), np.zeros(0, np.int64), trail, new_random(seed, stream=1))


def roomy_explorer(explorer: Explorer, experience: Experience) -> Explorer:
    return explorer._replace(
        appeal=grown(explorer.appeal, len(experience.states.rows)),
        onward=grown(explorer.onward, len(experience.choices)),
        favour=grown(explorer.favour, len(experience.choices)),
    )


def retune(explorer: Explorer, experience: Experience, discount: float) -> None:
    """Fit the exploration to what has been seen. Call it before the first move, and now and then after."""
    # Where few choices have varied, those deserve the visits. Where most have, the others were probably just lucky.
    choices = experience.choices[: choice_count(experience)]
    varying, retried = np.count_nonzero(choices["varies"]), np.count_nonzero(choices["visits"] > 1)
    explorer.settings[0].weight = min(retried / varying, _MOST_WEIGHT) if varying else 1.0

    # Appeal carries further as the visits per state grow, so that the far end of a long corridor still draws. That is
    # not free: the learner chases stale appeal for about `reach` steps per state. Nor is it of use beyond the length
    # of a path, or the distance at which the discount makes rewards count for little.
    states, steps = int(experience.states.size[0]), experience.walk[0].steps
    useful = 2 * states if discount == 1 else min(2 * states, 2 / (1 - discount))
    explorer.settings[0].fade = 1 - 1 / max(_SHORTEST_REACH, min(steps / (4 * states), useful))
    _refresh_all(explorer, experience)


def awaits_an_ending(explorer: Explorer, experience: Experience) -> bool:
    """Whether to let episodes run their course. An environment may end them by a clock that it does not show.

    That is so if all ended at one length, too great to be walked without repeating a state. While none has ended,
    every second call says so.
    """
    settings = explorer.settings[0]
    if settings.first_ending == 0:
        return experience.walk[0].steps > 0 and not settings.patient
    return bool(not settings.ends_variously and settings.first_ending >= experience.states.size[0])


def ample_episode_steps(world: World, experience: Experience) -> int:
    """Ample to cross all the states seen, but no longer than rewards still count."""
    if world.horizon is not None:
        return world.horizon
    ample = 1000 + 10 * int(experience.states.size[0])
    return ample if world.discount == 1 else min(ample, math.ceil(math.log(1e-12) / math.log(world.discount)))


@inline
def observe(explorer: Explorer, experience: Experience, senses: Senses, event: int) -> int:
    """Take in what the last move led to, and return the outcome's number."""
    settings, choice = explorer.settings[0], experience.walk[0].choice
    outcome = notice(explorer, experience, senses, event)
    _refresh(explorer, experience, choice, False)
    explorer.trail[settings.trail] = choice
    settings.trail += 1
    return outcome


@inline
def notice(explorer: Explorer, experience: Experience, senses: Senses, event: int) -> int:
    """As `observe`, but the appeal of known states is left stale until `retune`."""
    settings, known = explorer.settings[0], experience.states.size[0]
    outcome = record(experience, senses, event)
    if experience.states.size[0] > known and experience.choice_start[known + 1] > experience.choice_start[known]:
        explorer.appeal[known] = 1.0
    length = experience.walk[0].episode_steps
    if event == ENDED and settings.first_ending == 0:
        settings.first_ending = length
    elif event == ENDED and length != settings.first_ending:
        settings.ends_variously = True
    return outcome


@inline
def decide(explorer: Explorer, experience: Experience) -> int:
    """The next move. Pausing changes nothing, so a result does not depend on where a run paused."""
    settings, walk = explorer.settings[0], experience.walk[0]
    if walk.steps >= settings.last_step or not has_room(experience):
        return PAUSE

    if walk.state != ROOT and walk.episode_steps > 0:
        may_restart = not (settings.greedy or settings.patient)
        better_to_restart = may_restart and explorer.appeal[walk.state] < settings.fade * explorer.appeal[ROOT]
        if better_to_restart or walk.episode_steps >= settings.episode_steps:
            walk.state = ROOT
            settings.cuts += 1
    if walk.state == ROOT or settings.trail == len(explorer.trail):
        while settings.trail > 0:  # backwards, so that news from the end of an episode reaches its start
            settings.trail -= 1
            _refresh(explorer, experience, explorer.trail[settings.trail], False)

    if walk.state == ROOT:
        walk.choice = START
        return RESET if walk.episodes < settings.last_episode else PAUSE
    first, end = experience.choice_start[walk.state], experience.choice_start[walk.state + 1]
    walk.choice = _greedy(explorer, first, end) if settings.greedy else _directed(explorer, experience, first, end)
    return experience.choices[walk.choice].action


@inline
def _directed(explorer: Explorer, experience: Experience, first: int, end: int) -> int:
    choice = best = first + below(explorer.random, end - first)  # ties go to whichever comes first from here
    most = -1.0
    for _ in range(end - first):
        appeal = _appeal(explorer, experience, choice)
        if appeal > most:
            best, most = choice, appeal
        choice = choice + 1 if choice + 1 < end else first
    return best


@inline
def _greedy(explorer: Explorer, first: int, end: int) -> int:
    """The paper's choice: at random with the exploration rate, else in proportion to vectors in the state's front."""
    total = 0
    for choice in range(first, end):
        total += explorer.favour[choice]
    if total == 0 or uniform(explorer.random) < explorer.settings[0].rate:
        return first + below(explorer.random, end - first)
    choice, ticket = first, below(explorer.random, total)
    while ticket >= explorer.favour[choice]:
        ticket -= explorer.favour[choice]
        choice += 1
    return choice


@inline
def _appeal(explorer: Explorer, experience: Experience, number: int) -> float:
    choice = experience.choices[number]
    weight = explorer.settings[0].weight if choice.varies else 1.0
    doubt, onward = weight / (weight + choice.visits), explorer.settings[0].fade * explorer.onward[number]
    if explorer.settings[0].adds and choice.visits > 0:
        return (1 - explorer.settings[0].fade) * doubt + onward
    return doubt if doubt > onward else onward


@inline
def _refresh(explorer: Explorer, experience: Experience, number: int, always: bool) -> None:
    """Back up the appeal of one choice, and of its state."""
    choice = experience.choices[number]
    # A choice with many outcomes is summed only now and then, so that a step takes constant time on average.
    if always or choice.fan < 16 or choice.visits % (choice.fan >> 3) == 0:
        total, index = 0.0, choice.newest
        least = explorer.appeal[ROOT] if explorer.settings[0].adds and number != START else 0.0
        while index != NO_OUTCOME:
            outcome = experience.outcomes[index]
            total += outcome.count * max(explorer.appeal[outcome.target], least)
            index = outcome.previous
        explorer.onward[number] = total / choice.visits
    most = 0.0
    for other in range(experience.choice_start[choice.state], experience.choice_start[choice.state + 1]):
        appeal = _appeal(explorer, experience, other)
        most = appeal if appeal > most else most
    explorer.appeal[choice.state] = most


@kernel
def _refresh_all(explorer: Explorer, experience: Experience) -> None:
    """Newest states first: they tend to lie furthest from the start."""
    for choice in range(choice_count(experience) - 1, -1, -1):
        if experience.choices[choice].visits > 0:
            _refresh(explorer, experience, choice, True)
