"""The instruction set, and the layout of the memory that it works on.

An instruction is five numbers: the opcode, OUT, and the addresses A, B and C of its operands, whose contents are
called a, b and c below. Opcodes below ITEM are the language's operations, which put their result at address OUT.
Memory is one array of floats. A list's handle is the address of its first item; a constant list keeps its length
just before that, and its items are numbers or handles.
"""

from typing import Any

from numpy.typing import NDArray

from momdp_dsl.language.operators import OPERATION_COUNT

Code = NDArray[Any]  # instructions x 5, unsigned 32 bits
OPCODE, OUT, A, B, C = range(5)

(
    ITEM,  # OUT gets item b of the list a, whose length is c
    STORE,  # that item gets the contents of OUT
    LENGTH,  # OUT gets the length of the constant list a
    FIND,  # OUT gets the index of b in the ascending list a, whose length is c
    JUMP,  # to instruction OUT
    JUMP_IF,  # a
    JUMP_UNLESS,  # a
    SWITCH,  # follow the a-th of the jumps that come next
    LOOP,  # if a < b, add 1 at A and jump back to OUT
    OFFER,  # the b actions from a on
    SETTLE,  # check that each variable is whole and in its domain
    FAIL,
    # The interpreter hands back control at each of the rest.
    GO_ON,  # the routine is done, and the episode is not
    FINISH,  # the episode is over
    CATEGORICAL,  # OUT gets an index into the b probabilities of the list a
    UNIFORM,  # over a..b
    BINOMIAL,  # a trials, each with probability b
    POISSON,  # rate a, at most b
) = range(OPERATION_COUNT, OPERATION_COUNT + 18)

JUMPS = (JUMP, JUMP_IF, JUMP_UNLESS, LOOP)

# Code begins with one jump per routine. An action's routine is its number plus FIRST_ACTION.
START, GUARDS, FIRST_ACTION = range(3)

# Memory begins with these cells. From FIRST_ENTRY on come the state's entries (the variables, then any step count),
# the step's rewards, each entry's lowest value, each entry's highest value, and the offered actions.
(
    ZERO,
    ROUTINE,  # that is running
    WORK_LEFT,
    WORK_LIMIT,
    ENTRY_COUNT,
    OBJECTIVE_COUNT,
    OFFERED_COUNT,
    FAILED_AT,  # the instruction
    FIRST_ENTRY,
) = range(9)
