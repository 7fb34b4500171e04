"""What has been seen, as a model to plan on."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts, offsets, owners
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.learners.experience import (
    START,
    Experience,
    choice_count,
    live_states,
    observations,
    outcomes_by_choice,
)
from momdp_dsl.learners.pq.eras import sum_by
from momdp_dsl.planning.graph import Graph, Outcomes, rooted_graph

END = -1
_FEW_ACTIONS, _MANY_ACTIONS = 8, 64  # in a state: caution grows from none to full between these


class Counts(NamedTuple):
    """Only the choices that have an estimate are here. The start is a choice of its own, as in a `Graph`, and last."""

    observations: Ints  # per state
    choice_start: Ints  # states + 2
    action: SmallInts
    reward: Floats  # choices x objectives: the mean
    error: Floats  # its standard error; NaN after a single visit
    outcome_start: Ints
    target: SmallInts  # a state or END; within a choice, the states ascend
    times: Floats  # how often each outcome was seen
    unknown: int  # offered choices that have no estimate of their own

    @property
    def visits(self) -> Floats:
        """Per choice but the start: the steps that its shares rest on."""
        return np.add.reduceat(self.times, self.outcome_start[:-1])[:-1]


@np.errstate(over="ignore")
def reward_moments(experience: Experience) -> tuple[Floats, Floats]:
    """Per choice: its mean reward, and the sum of squared distances from that."""
    links, choices = int(experience.links.size[0]), choice_count(experience)
    choice, count = experience.links.rows[:links, 0], experience.outcomes["count"][:links, None]
    share, reward = count / experience.choices["visits"][choice, None], experience.reward[:links]
    # Measured from one of its own outcomes, a reward that never varies comes out without rounding.
    mean = reward[experience.choices["newest"][:choices]]
    mean += sum_by(choice, share * (reward - mean[choice]), choices)
    return mean, experience.scatter[:choices] + sum_by(choice, count * (reward - mean[choice]) ** 2, choices)


def standard_errors(scatter: Floats, visits: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.sqrt(scatter / (visits * (visits - 1))[:, None] + np.where(visits > 1, 0.0, np.nan)[:, None])


def counts_of(experience: Experience) -> Counts:
    is_live, choices = live_states(experience), experience.choices[: choice_count(experience)]
    tried = np.roll(np.flatnonzero(choices["visits"]), -1)  # the start goes last
    outcomes = np.roll(outcomes_by_choice(experience)[1], -choices["fan"][START])
    target = np.where(is_live, offsets(is_live)[:-1], END)[experience.outcomes["target"][outcomes]]
    mean, scatter = reward_moments(experience)
    return Counts(
        observations=observations(experience, is_live),
        choice_start=offsets(np.append(np.bincount(choices["state"][tried], minlength=len(is_live))[is_live], 1)),
        action=choices["action"][tried],
        reward=mean[tried],
        error=standard_errors(scatter[tried], choices["visits"][tried].astype(float)),
        outcome_start=offsets(choices["fan"][tried]),
        target=target.astype(np.int32),
        times=experience.outcomes["count"][outcomes].astype(float),
        unknown=len(choices) - len(tried),
    )


def with_caution(counts: Counts) -> Counts:
    """Among many actions, the best on few tries is mostly a lucky one. So up to a standard error comes off each reward.

    A choice that was tried once gets the typical deviation of the others.
    """
    offered = np.diff(counts.choice_start)
    share = (np.log(offered.repeat(offered) / _FEW_ACTIONS) / np.log(_MANY_ACTIONS / _FEW_ACTIONS)).clip(0, 1)
    if not share.any():
        return counts
    is_known = np.isfinite(counts.error)
    with np.errstate(over="ignore"):
        variances = np.where(is_known, counts.error, 0.0)[:-1] ** 2 * counts.visits[:, None]
        typical = np.sqrt(variances.sum(axis=0) / is_known[:-1].sum(axis=0).clip(1))
    error = np.where(is_known, counts.error, np.nan_to_num(typical, posinf=0.0))
    return counts._replace(reward=counts.reward - share[:, None] * error)


def valued_states(counts: Counts, must_end: bool) -> Bools:
    """The states from which choices lead to an ending or, unless `must_end`, to a cycle. The last is the root."""
    valued = np.full(len(counts.choice_start) - 1, not must_end)
    _settle(counts.outcome_start[counts.choice_start], counts.target, valued)
    return valued


@kernel
def _settle(outcome_start: Ints, target: SmallInts, valued: Bools) -> None:
    """Until nothing changes: a state is valued just if one of its outcomes ends or is valued."""
    changed = True
    while changed:
        changed = False
        for state in range(len(valued) - 1, -1, -1):
            leads_on, outcome = False, outcome_start[state]
            while outcome < outcome_start[state + 1] and not leads_on:
                leads_on, outcome = target[outcome] == END or valued[target[outcome]], outcome + 1
            changed |= leads_on != valued[state]
            valued[state] = leads_on


def graph_of_counts(counts: Counts, valued: Bools, discount: float) -> Graph:
    """Over the valued states, among which the root must be.

    Steps into states of unknown value are left out of the shares. Any made-up value would draw policies to the edge of
    what is known, or bar every choice that once led there.
    """
    is_kept = valued[counts.target]  # END finds the root's entry
    fan = np.add.reduceat(is_kept, counts.outcome_start[:-1], dtype=np.int64)
    outcome_start, is_left = offsets(fan[fan > 0]), fan > 0
    target = np.append(offsets(valued)[:-2], END).astype(np.int32)[counts.target[is_kept]]
    share = counts.times[is_kept]
    share /= np.add.reduceat(share, outcome_start[:-1]).repeat(fan[is_left])

    choice_start = offsets(np.bincount(owners(counts.choice_start)[is_left], minlength=len(valued))[valued])
    starts, reward = slice(outcome_start[-2], None), counts.reward[is_left]
    steps = Outcomes(outcome_start[:-1], target, share, np.arange(len(reward)), reward, float(discount))
    return rooted_graph(choice_start[:-1], counts.action[is_left][:-1], steps, target[starts], share[starts])
