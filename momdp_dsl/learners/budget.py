"""The default budget of a tabular learner: steps until every choice is well estimated."""

from momdp_dsl.learners.experience import ROOT, Experience, choice_count
from momdp_dsl.learners.exploration import Explorer

# While no choice has given two results, the visits serve only to catch rare events.
_PLAIN_VISITS = 400
_PLAIN_STEPS = 100_000
_AMPLE_STEPS = 4_000_000  # after these, one visit to each choice will do
# Once one has, the visits must pin down probabilities. The choices that vary get more than this.
_RANDOM_VISITS = 2_000
_RANDOM_STEPS = 2_000_000


def well_estimated(experience: Experience, explorer: Explorer) -> bool:
    choices, steps = experience.choices[: choice_count(experience)], experience.walk[0].steps
    if steps < 2 * experience.walk[0].found_at:
        return False  # new states still turn up
    if choices["varies"].any():
        # The root's appeal is the greatest doubt, weighted by the chance of getting there: rare states need few visits.
        return bool(steps >= _RANDOM_STEPS and explorer.appeal[ROOT] <= 1 / _RANDOM_VISITS)
    return bool(steps >= _PLAIN_STEPS and choices["visits"].min() >= (1 if steps >= _AMPLE_STEPS else _PLAIN_VISITS))
