"""The explicit model: every reachable state with its choices and their outcomes."""

from dataclasses import dataclass

from momdp_dsl.compiler.expansion import END as END
from momdp_dsl.compiler.program import Program
from momdp_dsl.kernels.arrays import Floats, Indices, Ints, SmallInts, rows_of
from momdp_dsl.language.diagnostics import Diagnostic


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """States are those in which a policy can have to choose. With a horizon, a state includes its step count.

    A state's choices are its offered actions, in declaration order. A choice's outcomes have positive probability,
    are sorted by target, and differ in target or in reward. The target of an outcome that ends the episode is END.
    A choice has one row of `reward_rows` if its outcomes all earn the same, and otherwise one for each, in order.
    """

    program: Program
    observations: Ints  # states x entries, as the environment shows them
    choice_start: Ints  # states + 1
    action: SmallInts  # per choice
    outcome_start: Ints  # choices + 1
    target: SmallInts  # per outcome
    probability: Floats  # per outcome
    reward_start: Ints  # choices + 1
    reward_rows: Floats  # rows x objectives, every objective maximised, not discounted
    start_target: SmallInts  # distinct and sorted; END stands for the starts that are terminal
    start_probability: Floats
    states: int  # for reports: distinct states without the step count
    transitions: int  # for reports: distinct (state, action, target) without the step count
    warnings: tuple[Diagnostic, ...] = ()  # what is never reached or rewarded; `program.warnings` has the others

    def rewards_of(self, outcomes: Indices) -> Floats:
        """The reward of one outcome, or a row for each of an array of them."""
        return self.reward_rows.take(rows_of(outcomes, self.outcome_start, self.reward_start), axis=0)

    def __repr__(self) -> str:
        return f"<Model of {self.program.name}: {self.states:,} states, {self.transitions:,} transitions>"
