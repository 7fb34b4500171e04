"""The one sampler: the returns of a policy in simulated episodes."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.copies import RESTART, WAIT, Copies
from momdp_dsl.compiler.program import Program
from momdp_dsl.evaluation.chains import Chain, chain_of
from momdp_dsl.evaluation.compiled_loops import OVERRUN, Cut, Loop, chain_loop, controller_loop
from momdp_dsl.evaluation.expected import TooLong, expected_length, overrun
from momdp_dsl.evaluation.foreign import ForeignPolicy
from momdp_dsl.evaluation.outside import OutsideEnv, OutsideEpisode
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import clock
from momdp_dsl.model.analysis import has_cycle
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.policies.accruing import accrue
from momdp_dsl.policies.controller import ControllerPolicy
from momdp_dsl.policies.policy import BatchPolicy, Situations

Source = CompiledSpec | OutsideEnv


class EpisodeLimits(NamedTuple):
    fewest: int  # episodes, as is `most`
    most: int
    steps: int  # in all; it decides between those two
    longest: int  # at discount 1, so many steps without an ending are an overrun
    faded: float = 1e-6  # an episode is cut once its discount has fallen this low
    seed: int = 2**61  # far from a learner's, so that scoring does not replay the episodes it learned from
    deadline: float = math.inf  # on `clock`; after it, two episodes are enough


# By what a step costs: compiled, in a batch of NumPy, in a user's own Python, or in someone else's environment.
COMPILED = EpisodeLimits(50, 20_000, 5_000_000, 1_000_000)
BATCHED = EpisodeLimits(2_000, 20_000, 500_000, 100_000)
FOREIGN = EpisodeLimits(200, 50_000, 500_000, 100_000, faded=1e-12)
OUTSIDE = EpisodeLimits(30, 10_000, 300_000, 100_000, seed=2**31 - 1)  # a seed that any environment takes
OUTSIDE_NETWORK = OUTSIDE._replace(steps=30_000)
# After an overrun, a policy that is proved to end gets this many steps in one episode, and this many in all.
LONGEST_THAT_ENDS, MOST_STEPS = 200_000_000, 2_000_000_000
# However many episodes run side by side, they get this many steps for one of them to end.
PATIENCE = 2_000
# When so many episodes have had one return and left the environment as the first did, that is the only return.
ALIKE_EPISODES = 200
# Enumerating the model pays for itself from this many episodes, and so many per state.
EPISODES_FOR_A_MODEL, EPISODES_PER_STATE, MAX_MODEL_STATES = 50_000, 20, 200_000
_USUAL_ACTIONS = 8  # with more, a policy that weighs each of them gets fewer steps
_STEPS_PER_SLICE, _BATCH_CELLS = 1_000_000, 1 << 23


class Sample(NamedTuple):
    returns: Floats  # episodes x objectives, maximised
    is_certain: bool = False  # no episode could have gone otherwise


def limits_for(source: Source, policy: BatchPolicy) -> EpisodeLimits:
    """What a few seconds allow."""
    if isinstance(source, OutsideEnv):
        return OUTSIDE_NETWORK if policy.sees_accrued else OUTSIDE
    if policy.weighs_each_action:
        share = min(_USUAL_ACTIONS / len(source.program.actions), 1.0)
        return BATCHED._replace(fewest=math.ceil(share * BATCHED.fewest), steps=math.ceil(share * BATCHED.steps))
    return COMPILED if isinstance(policy, ControllerPolicy) else FOREIGN if policy.plays_alone else BATCHED


def sample(source: Source, policy: BatchPolicy, limits: EpisodeLimits) -> Sample:
    """Raises Unending if the policy is proved to have a way never to end, and otherwise TooLong for an overrun."""
    program = source.program
    if isinstance(source, OutsideEnv):
        found = _outside_sample(source, policy, limits)
    else:
        found = _run(_loop(source, policy, limits), limits, program) or _after_overrun(source, policy, limits)
    if found is None:
        raise overrun(program)
    return found


def finite_chain(source: Source, policy: BatchPolicy) -> Chain | None:
    """None if there is no model, or the policy's memory is not known to be finite."""
    if (model := source.model_if_small) is None or policy.sees_accrued:
        return None
    return policy.unrolled(model) if isinstance(policy, ForeignPolicy) else chain_of(model, policy)


def play(episodes: Copies | OutsideEpisode, policy: BatchPolicy, discount: float) -> Iterator[tuple[Ints, Floats]]:
    """Restart the episodes, and step them until all have ended. Yields the moves and the returns after each."""
    count = len(episodes.ended)
    moves, memory = np.full(count, RESTART), np.full(count, policy.first_memory)
    episodes.move(moves)
    returns, steps = np.zeros_like(episodes.rewards), np.zeros(count, np.int64)
    rows: slice | Ints = slice(None)  # those that go on; a slice copies nothing
    for taken in itertools.count():
        yield moves, returns
        rewards = (returns if policy.sees_accrued else episodes.rewards)[rows]
        seen = Situations(episodes.observations[rows], episodes.masks[rows], steps[rows] + taken, rewards)
        moves[rows], memory[rows] = policy.step(memory[rows], seen)
        if count == 1 and not seen.masks[0, moves[0]]:  # a trace names, and an environment gets, the action that runs
            moves[0] = seen.masks.argmax()
        episodes.move(moves)
        returns = accrue(returns, discount**taken * episodes.rewards)
        if (ended := np.count_nonzero(episodes.ended)) == count:
            break
        if ended:
            rows, moves[episodes.ended] = np.flatnonzero(~episodes.ended), WAIT
    yield moves, returns


def cut_of(program: Program, limits: EpisodeLimits) -> Cut:
    if program.horizon is None and program.discount < 1:
        return Cut(float(program.discount), math.ceil(math.log(limits.faded, program.discount)))
    return Cut(float(program.discount), program.horizon or limits.longest)


def _loop(compiled: CompiledSpec, policy: BatchPolicy, limits: EpisodeLimits) -> Loop:
    program, cut = compiled.program, cut_of(compiled.program, limits)
    if not isinstance(policy, ControllerPolicy):
        count = 1 if policy.plays_alone else min(limits.fewest, max(_BATCH_CELLS // (len(program.actions) + 256), 1))
        return _batch_loop(Copies(program, count, limits.seed), policy, program, limits)
    if limits.fewest >= EPISODES_FOR_A_MODEL:
        with suppress(MomdpError):  # the model has a fault that this policy may never meet
            if model := compiled.model_within(min(limits.fewest // EPISODES_PER_STATE, MAX_MODEL_STATES)):
                return chain_loop(chain_of(model, policy), cut, limits.seed)
    return controller_loop(program, policy, cut, limits.seed)


def _batch_loop(
    episodes: Copies | OutsideEpisode, policy: BatchPolicy, program: Program, limits: EpisodeLimits
) -> Loop:
    can_overrun, cut = program.discount == 1 and program.horizon is None, cut_of(program, limits)

    def loop(returns: Floats, _: int) -> tuple[int, int]:
        steps, running, last_ending = 0, len(episodes.ended), 0
        for taken, (_moves, so_far) in enumerate(play(episodes, policy, program.discount)):  # noqa: B007
            steps += running * (taken > 0)
            if (still := len(episodes.ended) - int(np.count_nonzero(episodes.ended))) < running:
                running, last_ending = still, taken
            # A step costs about as much as a hundred of its rows, so fewer rows get more steps.
            patience = max(limits.longest * 100 // (running + 99), PATIENCE, policy.planned_steps)
            if can_overrun and taken - last_ending > patience:
                return OVERRUN, steps
            if not can_overrun and taken == cut.length:
                break
            progress.report("simulating")
        returns[: len(so_far)] = so_far[: len(returns)]
        return min(len(so_far), len(returns)), steps

    return loop


def _run(loop: Loop, limits: EpisodeLimits, program: Program) -> Sample | None:
    """None after an overrun."""
    returns, done, steps = np.zeros((limits.most, len(program.objectives))), 0, 0
    while done < limits.most and (done < limits.fewest or steps < limits.steps):
        if done >= 2 and clock() > limits.deadline:
            break
        progress.report("simulating", done / limits.most)
        count, taken = loop(returns[done:], min(max(limits.steps // 4, 1), _STEPS_PER_SLICE))
        if count == OVERRUN:
            return None
        done, steps = done + count, steps + taken
    return Sample(returns[:done])


def _after_overrun(compiled: CompiledSpec, policy: BatchPolicy, limits: EpisodeLimits) -> Sample | None:
    """Too long is not endless: a policy that is proved to end is sampled again, with far more room."""
    program, model, roomy = compiled.program, compiled.model_if_small, limits._replace(longest=LONGEST_THAT_ENDS)
    chain = finite_chain(compiled, policy)
    if chain is None:
        return None if model is None or has_cycle(model) else _run(_loop(compiled, policy, roomy), roomy, program)
    length = expected_length(chain)
    affordable = int(MOST_STEPS / length) if 20 * length < LONGEST_THAT_ENDS else 0
    loop = chain_loop(chain, cut_of(program, roomy), limits.seed)
    if limits.fewest <= affordable and (found := _run(loop, roomy, program)):
        return found
    fewer = [f"simulate at most {affordable:,} episodes"] if 0 < affordable < limits.fewest else []
    raise TooLong(
        f"the policy is sure to end in {program.name}, but its episodes are too long to follow: "
        f"{length:.3g} steps on average",
        *fewer,
        "md.evaluate without a utility gives its expected return; for more, try --set horizon=N",
    )


def _outside_sample(outside: OutsideEnv, policy: BatchPolicy, limits: EpisodeLimits) -> Sample | None:
    episode = OutsideEpisode(outside, limits.seed, real=policy.sees_accrued)
    loop = _batch_loop(episode, policy, outside.program, limits)
    first = _run(loop, limits._replace(most=min(limits.most, ALIKE_EPISODES)), outside.program)
    if first is None or (not np.ptp(first.returns, axis=0).any() and episode.repeats_itself()):
        return first and first._replace(is_certain=True)
    rest = limits._replace(fewest=0, most=limits.most - len(first.returns), steps=limits.steps - episode.steps)
    more = _run(loop, rest, outside.program)
    return more and Sample(np.concatenate([first.returns, more.returns]))
