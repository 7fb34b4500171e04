"""The shape of a model's graph."""

import numpy as np

from momdp_dsl.kernels.arrays import Ints, SmallInts
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.model.model import END, Model

UNSEEN, ON_PATH, FINISHED = range(3)


def has_chance(model: Model) -> bool:
    return len(model.target) > len(model.action) or len(model.start_target) > 1


def has_cycle(model: Model) -> bool:
    """Whether some episode can come back to a state. A horizon rules that out, since the step count is in the state."""
    if model.program.horizon is not None:
        return False
    scratch = np.zeros((3, len(model.choice_start)), np.int64)
    return _finds_cycle(model.choice_start, model.outcome_start, model.target, scratch)


@kernel
def _finds_cycle(choice_start: Ints, outcome_start: Ints, target: SmallInts, scratch: Ints) -> bool:
    """A depth-first search that stops at the first cycle, which in most large models is at once."""
    status, path, cursor = scratch[0], scratch[1], scratch[2]
    for source in range(len(choice_start) - 1):
        path[0], length = source, int(status[source] == UNSEEN)
        while length > 0:
            state = path[length - 1]
            if status[state] == UNSEEN:
                status[state], cursor[state] = ON_PATH, outcome_start[choice_start[state]]
            if cursor[state] == outcome_start[choice_start[state + 1]]:
                status[state] = FINISHED
                length -= 1
                continue
            successor = target[cursor[state]]
            cursor[state] += 1
            if successor != END and status[successor] == ON_PATH:
                return True
            if successor != END and status[successor] == UNSEEN:
                path[length] = successor
                length += 1
    return False
