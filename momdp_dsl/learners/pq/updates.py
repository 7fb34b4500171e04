"""The paper's two ways to update Q(s, a) with U = r + discount * NDU(s'). Line numbers are those of its Cuadro 3."""

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import inline, inner
from momdp_dsl.learners.experience import Experience
from momdp_dsl.learners.pq.sets import (
    MERGE,
    NO_ROW,
    NO_STAMP,
    Sets,
    blank,
    commit,
    copy_vector,
    gather_front,
    keep_draft,
    move_towards,
)

_LINKED = 1  # in `sets.marks`: the vector is in U_ligados


@inner
def update(sets: Sets, experience: Experience, outcome: int, reward: Floats, discount: float, from_zero: bool) -> None:
    """Update the set of the outcome's choice. With `from_zero`, a next state that has no vector yet counts as zero."""
    status = sets.status[0]
    choice, target = experience.links.rows[outcome, 0], experience.links.rows[outcome, 1]
    terminal = experience.choice_start[target] == experience.choice_start[target + 1]
    successors = gather_front(sets, experience, target, MERGE)
    if successors == 0:
        if not (terminal or from_zero):
            return  # lines 1-2
        if sets.states[target].zero == 0:  # the zero vector is kept, as it holds the stamps of the steps to here
            sets.states[target].zero = status.rows
            blank(sets, status.rows)
            status.rows += 1
        sets.front[0], successors = sets.states[target].zero, 1

    if status.stamped:
        count = _stamped(sets, choice, outcome, reward, discount, successors, terminal)
    else:
        count = _exhaustive(sets, choice, reward, discount, successors)
    if not status.overflow:
        commit(sets, choice, count)


@inline
def give_columns(sets: Sets, experience: Experience, outcome: int) -> None:
    """Give an outcome that has just been seen for the first time its place in the two stamp maps."""
    status, columns = sets.status[0], sets.columns[outcome]
    choice, target = experience.links.rows[outcome, 0], experience.links.rows[outcome, 1]
    columns.back, columns.forward = experience.choices[choice].fan - 1, sets.states[target].arrivals
    sets.states[target].arrivals += 1
    status.back += columns.back == status.back
    status.forward += columns.forward == status.forward


@inline
def _exhaustive(sets: Sets, choice: int, reward: Floats, discount: float, successors: int) -> int:
    """ND{(1 - step size) q + step size * u}, over every pair; or U itself while Q is empty."""
    span, count = sets.spans[choice], 0
    for old in range(span.first, span.first + (span.length or 1)):
        for index in range(successors):
            row = sets.draft[count]
            if span.length:
                copy_vector(sets, row, old)
            else:
                blank(sets, row)
            move_towards(
                sets, row, sets.status[0].step_size if span.length else 1.0, reward, discount, sets.front[index]
            )
            count = keep_draft(sets, count)
    return count


@inline
def _stamped(
    sets: Sets, choice: int, outcome: int, reward: Floats, discount: float, successors: int, terminal: bool
) -> int:
    status, span, count = sets.status[0], sets.spans[choice], 0
    back, forward = sets.columns[outcome].back, sets.columns[outcome].forward
    for index in range(successors):
        sets.marks[index] = 0

    # Phase 1 (lines 7-12): a vector follows the one that it is stamped to, and is dropped if that one is gone.
    for old in range(span.first, span.first + span.length):
        stamp = sets.back[old, back]
        for index in range(successors):
            if stamp != NO_STAMP and sets.forward[sets.front[index], forward] == stamp:
                row = sets.draft[count]
                copy_vector(sets, row, old)
                move_towards(sets, row, status.step_size, reward, discount, sets.front[index])
                count = keep_draft(sets, count)
                sets.marks[index] = _LINKED
                _trust(sets, stamp)
                break

    # Phase 2 (lines 13-25): a vector that has not yet come this way pairs with every vector of U.
    for old in range(span.first, span.first + span.length):
        if sets.back[old, back] == NO_STAMP:
            for index in range(successors):
                successor, row = sets.front[index], sets.draft[count]
                if sets.forward[successor, forward] == NO_STAMP:
                    _stamp(sets, successor, forward, count)
                else:
                    _trust(sets, sets.forward[successor, forward])
                copy_vector(sets, row, old)
                sets.vectors[row].born, sets.vectors[row].origin = status.births, NO_ROW
                status.births += 1
                move_towards(sets, row, status.step_size, reward, discount, successor)
                sets.back[row, back] = sets.forward[successor, forward]
                count = keep_draft(sets, count)

    # Phase 3 (lines 26-36): a vector of U that no vector followed in phase 1 is copied.
    for index in range(successors):
        successor, row = sets.front[index], sets.draft[count]
        if sets.forward[successor, forward] == NO_STAMP:
            _stamp(sets, successor, forward, count)
        elif sets.marks[index] == _LINKED or terminal:
            continue
        blank(sets, row)
        move_towards(sets, row, 1.0, reward, discount, successor)
        sets.back[row, back] = sets.forward[successor, forward]
        count = keep_draft(sets, count)
    return count


@inner
def _stamp(sets: Sets, successor: int, column: int, drafted: int) -> None:
    """Give a vector of U a new stamp, of confidence 0."""
    stamp = sets.status[0].stamps
    sets.status[0].stamps += 1
    sets.theta[stamp] = 0.0
    sets.forward[successor, column] = stamp
    for index in range(drafted):  # where s' is s, the vector may live on in the draft
        if sets.vectors[sets.draft[index]].origin == successor:
            sets.forward[sets.draft[index], column] = stamp


@inline
def _trust(sets: Sets, stamp: int) -> None:
    """The paper leaves open how confidence grows. This is the weight that the stamp's updates have had."""
    sets.theta[stamp] += sets.status[0].step_size * (1 - sets.theta[stamp])
