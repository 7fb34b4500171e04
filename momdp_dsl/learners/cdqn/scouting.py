"""Episodes that head for what has hardly been tried, by the appeal of `pq`'s exploration.

Softmax alone is a random walk until it finds a reward, and seldom gets to the far end of a corridor. The explorer's
states are observations by their bits, with their masks and without the step, which makes no place new.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.simulator import mask_words, pack_mask
from momdp_dsl.envs.world import Senses, World
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import inline
from momdp_dsl.learners.experience import ROOT, Experience, choice_count, new_experience, roomy_experience, too_large
from momdp_dsl.learners.exploration import Explorer, decide, new_explorer, observe, retune, roomy_explorer
from momdp_dsl.learners.learner import UNLIMITED

_MOST_STATES, _MOST_KEY_ENTRIES = 100_000, 1 << 23


class Scout(NamedTuple):
    experience: Experience
    explorer: Explorer
    senses: Senses  # the world's, with a key as the observation
    mask_key: Ints  # the end of that key


def place_entries(world: World) -> int:
    """How many leading entries of an observation are not the step."""
    return len(world.senses.observation) - (world.horizon is not None)


def new_scout(world: World, seed: int) -> Scout:
    width = place_entries(world) + mask_words(world.actions)
    senses = world.senses._replace(observation=np.zeros(width, np.int64))
    most_states = max(1, min(_MOST_STATES, _MOST_KEY_ENTRIES // width))
    experience = new_experience(replace(world, senses=senses, horizon=None), most_states)
    explorer = new_explorer(seed, greedy=False, rate=0.0)
    settings = explorer.settings[0]
    settings.last_step = settings.last_episode = settings.episode_steps = UNLIMITED
    settings.patient = True  # the atoms need the returns of whole episodes
    return retuned_scout(
        Scout(experience, explorer, senses, senses.observation[place_entries(world) :]), world.discount
    )


def roomy_scout(scout: Scout) -> Scout:
    experience = scout.experience if is_retired(scout) else roomy_experience(scout.experience)
    return scout._replace(experience=experience, explorer=roomy_explorer(scout.explorer, experience))


def retuned_scout(scout: Scout, discount: float) -> Scout:
    scout = roomy_scout(scout)
    if not is_retired(scout):
        retune(scout.explorer, scout.experience, discount)
    return scout


def untried_share(scout: Scout) -> float:
    """Of the actions offered in the states seen."""
    return float(np.mean(scout.experience.choices["visits"][: choice_count(scout.experience)] == 0))


@inline
def is_retired(scout: Scout) -> bool:
    """Its table is full. There are then too many states for counts to say much."""
    return too_large(scout.experience)


@inline
def arrive(scout: Scout, observation: Floats, mask: Bools, event: int, live: bool) -> None:
    """Count what the last move led to."""
    key = scout.senses.observation
    entries = len(key) - len(scout.mask_key)
    for entry in range(entries):
        key[entry] = np.float64(observation[entry]).view(np.int64)
    pack_mask(mask, scout.mask_key)
    observe(scout.explorer, scout.experience, scout.senses, event)
    if not live:
        scout.experience.walk[0].state = ROOT


@inline
def suggest(scout: Scout) -> int:
    """The move of greatest appeal, or PAUSE for more room."""
    return decide(scout.explorer, scout.experience)


@inline
def is_in_new_state(scout: Scout) -> bool:
    walk = scout.experience.walk[0]
    return walk.found_at == walk.steps


@inline
def overrule(scout: Scout, action: int) -> None:
    """The next step takes `action`, and not the one suggested."""
    experience, walk = scout.experience, scout.experience.walk[0]
    walk.choice = experience.choice_start[walk.state]
    while experience.choices[walk.choice].action != action:
        walk.choice += 1
