"""Random tables, as raw numbers and as text."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from hypothesis import strategies as st

from momdp_dsl.language.loading import loads
from momdp_dsl.language.spec import Spec
from momdp_dsl.testing.switches import Rewards, Switches, heading

END = None
Outcome = tuple[Fraction, int | None, tuple[int, ...]]


@dataclass(frozen=True, repr=False)
class Table:
    """`rows[state][action]` lists (probability, next state or END, reward); rewards are in the user's signs."""

    signs: tuple[int, ...]
    rows: tuple[dict[int, tuple[Outcome, ...]], ...]
    starts: tuple[tuple[Fraction, int | None], ...]
    discount: Fraction = Fraction(1)
    horizon: int | None = None

    @property
    def text(self) -> str:
        def arm(probability: Fraction, state: int | None) -> str:
            return ("" if probability == 1 else f"{probability}: ") + ("done" if state is END else f"s{state}")

        lines = heading(self.signs, self.discount, self.horizon)
        lines.append(f"states {', '.join(f's{state}' for state in range(len(self.rows)))}, done")
        lines.append(f"actions {', '.join(f'a{action}' for action in range(1 + max(map(max, self.rows))))}")
        lines += [f"start {' | '.join(arm(*start) for start in self.starts)}", "terminal done"]
        for state, row in enumerate(self.rows):
            for action, outcomes in row.items():
                arms = (arm(p, to) + (f" reward {list(gain)}" if any(gain) else "") for p, to, gain in outcomes)
                lines.append(f"s{state}, a{action} -> {' | '.join(arms)}")
        return "\n".join(lines) + "\n"

    @property
    def spec(self) -> Spec:
        return loads(self.text)

    def without_the_unreachable(self) -> "Table":
        """Only the states that can be reached and the actions that they offer, numbered anew."""
        reached = [state for _, state in self.starts if state is not None]
        for state in reached:
            targets = (to for outcomes in self.rows[state].values() for _, to, _ in outcomes if to is not None)
            reached += [to for to in dict.fromkeys(targets) if to not in reached]
        states: dict[int | None, int] = {old: new for new, old in enumerate(sorted(reached))}
        actions = sorted({action for state in reached for action in self.rows[state]})
        rows = tuple(
            {
                actions.index(action): tuple((p, states.get(to), reward) for p, to, reward in outcomes)
                for action, outcomes in self.rows[state].items()
            }
            for state in sorted(reached)
        )
        return replace(self, rows=rows, starts=tuple((p, states.get(state)) for p, state in self.starts))

    def __repr__(self) -> str:
        return "\n" + self.text

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def draw_table(draw: st.DrawFn, switches: Switches, *, must_end: bool) -> Table:
    """It has `max_states` states, of which some may be out of reach.

    With `must_end`, every state has an action that may move on and no cycle gains, so discount 1 has a front.
    """
    count, signs = switches.max_states, tuple(draw(switches.signs()))
    rewards = Rewards(draw, signs, switches)
    actions = range(switches.max_actions if switches.guards else draw(st.integers(1, switches.max_actions)))

    def outcomes(state: int, must_progress: bool) -> tuple[Outcome, ...]:
        arms = []
        for arm, probability in enumerate(draw(switches.probabilities())):
            is_forward = not switches.cycles or (must_progress and arm == 0)
            # The order makes a target shrink to the shortest cycle or the longest skip. Listing the states twice makes
            # END rarer, and so episodes longer.
            onward = [*(() if is_forward else range(state, -1, -1)), *range(count - 1, state, -1)]
            to = draw(st.sampled_from([END, *onward, *onward]))
            arms.append((probability, to, rewards.vector(is_cost=must_end and to is not END)))
        return tuple(arms)

    rows = []
    for state in range(count):
        # Every action is drawn before some are dropped, so that dropping one shifts no other draw.
        certain = draw(st.sampled_from(actions))
        row = {action: outcomes(state, must_end and action == certain) for action in actions}
        is_offered = [not switches.guards or draw(st.booleans()) for _ in actions]
        rows.append({action: row[action] for action in actions if is_offered[action] or action == certain})
    split = draw(switches.probabilities()) if draw(st.booleans()) else [Fraction(1)]
    starts = tuple(zip(split, [0, *range(count - 1, 0, -1), END], strict=False))
    total = sum(share for share, _ in starts)
    return Table(signs, tuple(rows), tuple((share / total, state) for share, state in starts))
