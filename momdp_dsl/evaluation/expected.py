"""The expected return of a chain's policies, with a proof."""

from dataclasses import replace

import numpy as np

from momdp_dsl.base import limits, progress
from momdp_dsl.base.errors import LimitError, MomdpError
from momdp_dsl.compiler.program import Program
from momdp_dsl.evaluation.chains import Chain
from momdp_dsl.kernels.arrays import Floats, offsets
from momdp_dsl.planning.bellman import bellman_of
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.components import strong_components
from momdp_dsl.planning.ending import Routes
from momdp_dsl.planning.graph import Outcomes, graph_of, start_outcomes, state_edges, with_states
from momdp_dsl.planning.scalar import nothing_proved
from momdp_dsl.planning.values import Values, proved_values


class Unending(MomdpError):
    """With discount 1, the policy has no worth that can be given."""


class TooLong(Unending, LimitError):
    """The policy's episodes could not be followed to their ends."""


def overrun(program: Program) -> TooLong:
    return TooLong(
        f"the policy's episodes in {program.name} are too long to follow, and nothing shows whether they all end",
        "try --set horizon=N, or a discount below 1",
    )


def expected_returns(chain: Chain) -> Values:
    """A row for each policy, with every objective maximised. Each number is proved to 1e-10 of its size.

    With discount 1, the row of a policy that may never end is NaN. One that cannot be proved is infinite.
    """
    nodes, (policies, starts), objectives = len(chain.action), chain.starts.shape, chain.reward_rows.shape[1]
    outcomes = chain.outcome_start, chain.target, chain.probability, chain.reward_start, chain.reward_rows
    draws = np.arange(policies + 1) * starts, chain.starts.ravel(), np.tile(chain.start_probability, policies)
    parts = [Outcomes(*outcomes, chain.program.discount), start_outcomes(*draws, objectives)]
    graph = graph_of(np.arange(nodes + policies + 1), np.zeros(nodes + policies, np.int32), parts)
    ends = np.ones(nodes + policies, np.bool_)
    if chain.program.horizon is None and not graph.stop[:nodes].all():
        Routes(graph).trimmed(graph.may_stop, ends)
        graph = with_states(graph, ends)
    values, sizes = np.full((2, policies, objectives), np.nan)
    if len(sources := offsets(ends)[nodes:-1][ends[nodes:]]):
        bellman = bellman_of(graph, strong_components(*state_edges(graph), graph.target), sources)
        budget = Budget(limits.machine_memory() // 2, checkpoint=lambda _: progress.report("proving values"))
        proved = proved_values(bellman, graph.reward, budget)
        values[ends[nodes:]], sizes[ends[nodes:]] = proved.values[sources], proved.sizes[sources]
    return Values(values, sizes)


def expected_return(chain: Chain) -> Values:
    """That of a chain's only policy. Raises Unending, or LimitError if there is no proof."""
    (value,), (size,) = expected_returns(chain)
    if np.isnan(value).any():
        raise Unending(f"the policy may never end in {chain.program.name}, so with discount 1 it has no value")
    if not np.isfinite(value).all():
        raise nothing_proved("value of this policy", None)
    return Values(value, size)


def absolute(chain: Chain) -> Chain:
    """The chain whose returns are this one's sizes, counted outcome by outcome."""
    return replace(chain, reward_rows=np.abs(chain.reward_rows))


def expected_length(chain: Chain) -> float:
    """Raises as `expected_return` does."""
    ones: Floats = np.ones((len(chain.action), 1))
    return float(expected_return(replace(chain, reward_start=chain.choice_start, reward_rows=ones)).values[0])
