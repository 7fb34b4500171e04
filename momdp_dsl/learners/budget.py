"""The default budget of a tabular learner, and its doubts about a smaller one."""

import numpy as np

from momdp_dsl.base.text import counted
from momdp_dsl.learners.experience import ROOT, START, Experience, choice_count, live_states
from momdp_dsl.learners.exploration import Explorer
from momdp_dsl.results.learned import UNSETTLED

# While no choice has given two results, the visits serve only to catch rare events.
_PLAIN_VISITS = 400
_PLAIN_STEPS = 100_000
_AMPLE_STEPS = 4_000_000  # after these, one visit to each choice will do
# Once one has, the visits must pin down probabilities. The choices that vary get more than this.
_RANDOM_VISITS = 2_000
_RANDOM_STEPS = 2_000_000
_SHARE_AT_EACH_STEP = 0.05  # of those visits, to show what happens at one step alone
# Among more actions than the first number, most are near another, and each needs fewer visits, down to the second.
_USUAL_ACTIONS, _FEWEST_VISITS = 16, 250
# Under chance, estimates have not settled while over this share of the choices has had fewer visits than this.
_THIN_SHARE, _FEW_VISITS = 0.05, 10


def well_estimated(experience: Experience, explorer: Explorer) -> bool:
    choices, steps = experience.choices[: choice_count(experience)], experience.walk[0].steps
    if finds_new_states(experience):
        return False
    if choices["varies"].any():
        # The root's appeal is the greatest doubt, weighted by the chance of getting there: rare states need few visits.
        return bool(steps >= _RANDOM_STEPS and explorer.appeal[ROOT] <= 1 / _wanted_visits(experience))
    return bool(steps >= _PLAIN_STEPS and choices["visits"].min() >= (1 if steps >= _AMPLE_STEPS else _PLAIN_VISITS))


def has_ample_visits(timeless: Experience, timed: Experience) -> bool:
    """As `well_estimated` under chance, but on average, for a problem in which the step seems to change nothing."""
    choices = max(choice_count(timeless), _SHARE_AT_EACH_STEP * choice_count(timed))
    return timed.walk[0].steps >= max(_RANDOM_STEPS, _wanted_visits(timeless) * choices) and not finds_new_states(
        timeless
    )


def has_chance(experience: Experience) -> bool:
    return bool(experience.choices["varies"][START + 1 :].any())


def unsettled(untried: int, visits: np.ndarray, by_chance: bool, where: str = "") -> tuple[str, ...]:
    """A doubt, if the choices that have an estimate rest on too few `visits`, or some have none."""
    thin, causes = np.count_nonzero(visits < _FEW_VISITS), []
    if untried:
        causes.append(f"{counted(untried, 'action')} on offer in the states seen went untried")
    if by_chance and thin > _THIN_SHARE * len(visits):
        causes.append(f"{thin / len(visits):.0%} of the actions that were tried had fewer than {_FEW_VISITS} tries")
    return (f"{UNSETTLED}: {where}{', and '.join(causes)}. More steps may find better policies.",) if causes else ()


def unsettled_in(experience: Experience, where: str = "") -> tuple[str, ...]:
    visits = experience.choices["visits"][START + 1 : choice_count(experience)]
    return unsettled(int((visits == 0).sum()), visits[visits > 0], has_chance(experience), where)


def _wanted_visits(experience: Experience) -> float:
    offered = choice_count(experience) / max(int(live_states(experience).sum()), 1)
    return float(np.clip(_RANDOM_VISITS * _USUAL_ACTIONS / offered, _FEWEST_VISITS, _RANDOM_VISITS))


def finds_new_states(experience: Experience) -> bool:
    return bool(experience.walk[0].steps < 2 * experience.walk[0].found_at)
