"""Program to Model."""

import numpy as np

from momdp_dsl.compiler.expansion import TRANSITIONS, Graph
from momdp_dsl.compiler.explorer import Explorer
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.states import observations
from momdp_dsl.kernels.arrays import Ints, owners
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.model.coverage import never_reached
from momdp_dsl.model.model import Model


def build_model(program: Program, max_states: int | None = None) -> Model:
    """Every reachable state, numbered breadth first. With a horizon, a state includes its step count.

    Raises SpecError for a step that fails, and LimitError past `max_states` or a stated limit. A caller that gives
    `max_states` can do without the model, so the build is held to the lower limit on memory.
    """
    explorer = Explorer(program, max_states)
    graph = explorer.run()
    observed = observations(explorer.states, slice(None))
    states, transitions = explorer.found, int(explorer.counters[TRANSITIONS])
    if program.horizon is not None:
        states, transitions = _count_without_steps(graph, observed)
    return Model(
        program=program,
        observations=observed,
        **graph._asdict(),
        start_target=explorer.start_target,
        start_probability=explorer.start_probability,
        states=states,
        transitions=transitions,
        warnings=tuple(never_reached(program, graph, observed, explorer.memory)),
    )


def _count_without_steps(graph: Graph, observed: Ints) -> tuple[int, int]:
    if not len(observed):
        return 0, 0
    distinct, plain = number_rows(observed[:, :-1])
    _, pair = number_rows(np.column_stack([plain[owners(graph.choice_start)], graph.action]))
    targets = np.append(plain, len(distinct))  # END indexes the last place
    keys = np.repeat(pair * (len(distinct) + 1), np.diff(graph.outcome_start))
    keys += targets[graph.target]
    keys.sort()
    return len(distinct), 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))
