"""The default budget of a tabular learner: steps until every choice is well estimated."""

from momdp_dsl.learners.experience import ROOT, Experience, choice_count
from momdp_dsl.learners.exploration import Explorer

# While no choice has given two results, the visits serve only to catch rare events.
_PLAIN_VISITS = 400
_PLAIN_STEPS = (100_000, 4_000_000)  # at least; and enough, however few the visits, once all has been tried
# Otherwise they must pin down probabilities. Choices that vary get more than this.
_RANDOM_VISITS = 2_000
_RANDOM_STEPS = 2_000_000  # at least


def well_estimated(experience: Experience, explorer: Explorer) -> bool:
    choices, steps = experience.choices[: choice_count(experience)], experience.walk[0].steps
    if steps < 2 * experience.walk[0].found_at:
        return False  # new states still turn up
    if choices["varies"].any():
        # The root's appeal is the greatest doubt, weighted by the chance of getting there: rare states need few visits.
        return bool(steps >= _RANDOM_STEPS and explorer.appeal[ROOT] <= 1 / _RANDOM_VISITS)
    least, enough = _PLAIN_STEPS
    return bool(steps >= least and choices["visits"].min() >= (1 if steps >= enough else _PLAIN_VISITS))
