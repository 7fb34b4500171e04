"""Fitting the atoms and the network's inputs to what has been seen."""

from dataclasses import replace

import numpy as np

from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.learners.cdqn.network import Network
from momdp_dsl.learners.cdqn.replay import Replay
from momdp_dsl.learners.cdqn.supports import Support
from momdp_dsl.learners.cdqn.targets import standardised
from momdp_dsl.learners.features import Encoder, fit_encoder
from momdp_dsl.learners.memo import bits
from momdp_dsl.learners.scores import Scorer

_EXTREME_STEPS = 3  # the returns to come at this many steps of the best and worst episodes become atoms
_HEADROOM = 0.3  # of the way from the usual return to the best
_USUAL_PER_ATOM = 4  # from so small a sample, even the farthest returns are common ones
_USUAL_SITUATIONS, _SCOUTED_SHARE = 4_000, 0.1  # for the knots
_PROBES, _SAME_SHAPE = 512, 1e-5


def fitted_support(
    support: Support, replay: Replay, guided: Floats, scouted: Floats, capped: bool, random: np.random.Generator
) -> tuple[Support, int]:
    """For these returns to come. Also gives how many distinct ones there are."""
    ends = [episode.to_come for episode in (replay.best, replay.worst) if len(episode.to_come)]
    extremes = [end[np.linspace(0, len(end) - 1, _EXTREME_STEPS).astype(np.int64)] for end in ends]
    returns = number_rows(bits(np.vstack([guided, scouted, *ends])))[0].view(np.float64)
    if not capped and ends and len(guided) and len(returns) > support.most:
        # No mixture is worth more than its best atom, so a policy better than any episode so far needs some beyond.
        best = ends[0][[0, -1]]
        extremes.insert(0, best + _HEADROOM * (best - guided.mean(axis=0)))
    usual = guided[random.permutation(len(guided))[: _USUAL_PER_ATOM * support.most]]
    return support.covering(returns, np.vstack([returns[:0], *extremes]), usual), len(returns)


def fitted_encoder(world: World, replay: Replay, network: Network, idle: list[int]) -> Encoder:
    """The network's own if that is the same. The `idle` columns are left out."""
    situations = replay.situations
    situations[:, idle] = 0.0
    encoder = fit_encoder(situations, world.objectives, replay.draw(_USUAL_SITUATIONS, _SCOUTED_SHARE))
    return network.encoder if all(map(np.array_equal, encoder, network.encoder)) else encoder


def idle_columns(world: World, replay: Replay, network: Network, atoms: Floats) -> list[int]:
    """Those of a situation that can change no choice, so that the network would only fit noise to them."""
    probes, step = replay.draw(_PROBES, 0.5), -world.objectives - 1
    judge = replace(network, atoms=atoms, scorer=Scorer(network.scorer.utility, atoms))
    # A horizon makes the step matter, and repeats it in the observation.
    repeated, first = ([], step) if world.horizon is None else ([step - 1], step + 1)
    return repeated + [column for column in range(first, 0) if not _changes_preferences(judge, probes, column)]


def _changes_preferences(network: Network, situations: Floats, column: int) -> bool:
    """Whether another situation's value in this column does more to the scores than shift and scale them."""
    swapped = situations.copy()
    swapped[:, column] = np.roll(situations[:, column], 1)
    before, after = (standardised(network.scores(each))[0] for each in (situations, swapped))
    return bool(np.abs(before - after).max() > _SAME_SHAPE)
